"""A client that writes HTTP/2 itself, and so can do what a gRPC library would not."""

import contextlib
import itertools
import socket
import ssl
import struct
from collections.abc import Callable
from dataclasses import dataclass

from server_process import PATIENCE_SECONDS

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_ACK, _END_STREAM, _END_HEADERS = 1, 1, 4
_CANCEL = 8
_INITIAL_WINDOW_SETTING = 4
_FIRST_WINDOW = 65_535
_FRAME_BYTES = 16_384


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def _literal(name: str, value: str) -> bytes:
    return b"\0%c%b%c%b" % (len(name), name.encode(), len(value), value.encode())


def message_header(size: int, compressed: bool = False) -> bytes:
    return struct.pack(">?I", compressed, size)


@dataclass
class RawCall:
    number: int
    window: int = 0  # Beyond the initial one.
    headers: bytes = b""  # Still packed, but gRPC leaves the text of an error readable.
    data: bytes = b""
    ended: bool = False


class RawClient:
    """One connection, which one thread uses. It reads only while it waits for something."""

    def __init__(
        self, address: str, tls: ssl.SSLContext | None = None, token: str | None = None
    ) -> None:
        host, _, port = address.rpartition(":")
        if host == "unix":
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(PATIENCE_SECONDS)
            self._socket.connect(port)
        else:
            self._socket = socket.create_connection((host, int(port)), PATIENCE_SECONDS)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls is not None:
            self._socket = tls.wrap_socket(self._socket, server_hostname=host)
        self._input = self._socket.makefile("rb")
        self._headers = {":method": "POST", ":scheme": "http", ":authority": "localhost"}
        self._more_headers = {"content-type": "application/grpc", "te": "trailers"}
        if token is not None:
            self._more_headers["authorization"] = f"Bearer {token}"
        self._numbers = itertools.count(1, 2)
        self._calls: dict[int, RawCall] = {}
        self._window = self._initial_window = _FIRST_WINDOW
        self._greeted = False
        self.closed = False
        self.send(_PREFACE + _frame(_SETTINGS, 0, 0))
        self.wait(lambda: self._greeted)

    def __enter__(self) -> "RawClient":
        return self

    def __exit__(self, *_: object) -> None:
        self._input.close()
        self._socket.close()

    def send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError, ssl.SSLError):  # There may be more to read.
            self._socket.sendall(data)

    def start(self, path: str, encoding: str = "identity") -> RawCall:
        call = RawCall(next(self._numbers))
        self._calls[call.number] = call
        headers = {**self._headers, ":path": path, **self._more_headers, "grpc-encoding": encoding}
        block = b"".join(itertools.starmap(_literal, headers.items()))
        self.send(_frame(_HEADERS, _END_HEADERS, call.number, block))
        return call

    def write(
        self,
        call: RawCall,
        data: bytes,
        last: bool = False,
        padding: int = 0,
        frame_bytes: int = _FRAME_BYTES,
    ) -> None:
        """As flow control allows, until the call ends. `padding` goes in a frame of no meaning."""

        def room() -> int:
            return min(self._window, self._initial_window + call.window, frame_bytes)

        rest = memoryview(data)
        while rest and self.wait(lambda: call.ended or room() > 0) and not call.ended:
            part, rest = rest[: room()], rest[room() :]
            self._window -= len(part)
            call.window -= len(part)
            flags = _END_STREAM if last and not rest else 0
            filler = _frame(0xF0, 0, 0, bytes(padding)) if padding else b""
            self.send(_frame(_DATA, flags, call.number, bytes(part)) + filler)

    def finish(self, call: RawCall) -> None:
        self.send(_frame(_DATA, _END_STREAM, call.number))

    def reset(self, call: RawCall) -> None:
        self.send(_frame(_RESET, 0, call.number, _CANCEL.to_bytes(4)))

    def stall(self, path: str, size: int) -> RawCall:
        """Starts a call, and sends all but the last byte of a message."""
        call = self.start(path)
        self.write(call, message_header(size + 1) + bytes(size))
        return call

    def wait(self, done: Callable[[], object]) -> bool:
        """False if the server closes the connection first."""
        while not done() and not self.closed:
            try:
                self._receive()
            except (ConnectionError, ssl.SSLError, struct.error):
                self.closed = True
        return bool(done())

    def _receive(self) -> None:
        size_and_kind, flags, number = struct.unpack(">IBI", self._input.read(9))
        kind, payload = size_and_kind & 0xFF, self._input.read(size_and_kind >> 8)
        call = self._calls.get(number)
        if kind == _SETTINGS and not flags & _ACK:
            settings = dict(struct.iter_unpack(">HI", payload))
            self._initial_window = settings.get(_INITIAL_WINDOW_SETTING, self._initial_window)
            self._greeted = True
            self.send(_frame(_SETTINGS, _ACK, 0))
        elif kind == _PING and not flags & _ACK:
            self.send(_frame(_PING, _ACK, 0, payload))
        elif call is None:
            self._window += int.from_bytes(payload) if kind == _WINDOW_UPDATE else 0
        elif kind == _WINDOW_UPDATE:
            call.window += int.from_bytes(payload)
        else:
            call.headers += payload if kind == _HEADERS else b""
            call.data += payload if kind == _DATA else b""
            call.ended |= kind == _RESET or bool(flags & _END_STREAM)
