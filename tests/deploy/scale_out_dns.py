"""A DNS server on loopback that knows one name, as Kubernetes serves a headless Service."""

import socket
import socketserver
import struct
import threading

NAME = "replicas.warpstring.test"

_WIRE_NAME = b"".join(bytes([len(label)]) + label.encode() for label in [*NAME.split("."), ""])
_HEADER_BYTES = 12
_TYPE_A = 1
_ANSWER_FLAGS = 0x8580
_NO_SUCH_NAME = 3


class Dns(socketserver.UDPServer):
    """Use it in a `with` statement. Assign to `hosts` at any time; with none, the name is gone."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hosts: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def target(self, port: int) -> str:
        return f"dns://127.0.0.1:{self.server_address[1]}/{NAME}:{port}"

    def answer(self, query: bytes) -> bytes:
        name_end = query.index(0, _HEADER_BYTES) + 1
        (kind,) = struct.unpack_from("!H", query, name_end)
        hosts = self.hosts if query[_HEADER_BYTES:name_end].lower() == _WIRE_NAME else []
        flags = _ANSWER_FLAGS if hosts else _ANSWER_FLAGS | _NO_SUCH_NAME
        # Each points back at the question's name, and has no time to live.
        record = struct.pack("!HHHIH", 0xC000 | _HEADER_BYTES, _TYPE_A, 1, 0, 4)
        records = [record + socket.inet_aton(host) for host in hosts if kind == _TYPE_A]
        header = query[:2] + struct.pack("!5H", flags, 1, len(records), 0, 0)
        return header + query[_HEADER_BYTES : name_end + 4] + b"".join(records)


class _Handler(socketserver.BaseRequestHandler):
    server: Dns

    def handle(self) -> None:
        query, channel = self.request
        channel.sendto(self.server.answer(query), self.client_address)
