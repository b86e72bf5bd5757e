"""A connection that breaks as a crashed client's does."""

import contextlib
import select
import socket
import struct
import threading


class Relay:
    """Passes one connection on to the server, until `limit` bytes have gone through in all.

    It then neither reads nor writes for `stall` seconds, and resets both sides. Use it in a `with`
    statement, whose end does the same at once.
    """

    def __init__(self, server: str, limit: int, stall: float) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(server, limit, stall))
        self._thread.start()

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def _run(self, server: str, limit: int, stall: float) -> None:
        host, _, port = server.rpartition(":")
        with contextlib.suppress(OSError), contextlib.ExitStack() as sockets:
            with self._listener:
                if not self._readable([self._listener]):
                    return
                near = sockets.enter_context(self._listener.accept()[0])
            far = sockets.enter_context(socket.create_connection((host, int(port))))
            for side in near, far:
                side.settimeout(10)
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                side.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            while limit > 0 and (source := self._readable([near, far])):
                if not (data := source.recv(min(limit, 1 << 18))):
                    return
                (far if source is near else near).sendall(data)
                limit -= len(data)
            self._ended.wait(stall)

    def _readable(self, sockets: list[socket.socket]) -> socket.socket | None:
        while not self._ended.is_set():
            if ready := select.select(sockets, [], [], 0.005)[0]:
                return ready[0]
        return None
