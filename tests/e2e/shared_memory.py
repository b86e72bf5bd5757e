"""A client's side of shared memory, written from docs/api.md."""

import ctypes
import fcntl
import mmap
import os
import socket
from collections.abc import Sequence
from typing import Any

from api import pb
from server_process import PATIENCE_SECONDS

# A Python that was built against an old glibc, as conda's is, lacks these and os.memfd_create.
MFD_ALLOW_SEALING, MFD_HUGETLB = 2, 4
F_ADD_SEALS, F_SEAL_SHRINK, F_SEAL_GROW, F_SEAL_WRITE = 1033, 2, 4, 8
_LIBC = ctypes.CDLL(None, use_errno=True)


def memory_file(size: int, seals: int = F_SEAL_SHRINK, flags: int = 0) -> int:
    file: int = _LIBC.memfd_create(b"test", MFD_ALLOW_SEALING | flags)
    if file < 0:
        raise OSError(ctypes.get_errno(), "memfd_create")
    os.ftruncate(file, size)
    fcntl.fcntl(file, F_ADD_SEALS, seals)
    return file


def greet(path: str, files: Sequence[int], message: bytes = b"\x01") -> tuple[socket.socket, bytes]:
    """The connection and the server's reply, which is empty for a refusal."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE_SECONDS)
    connection.connect(path)
    socket.send_fds(connection, [message], files)
    try:
        return connection, connection.recv(100)
    except ConnectionResetError:
        return connection, b""


class Region:
    """Memory that was offered to a server. Use it in a `with` statement."""

    def __init__(self, path: str, size: int) -> None:
        self.file = memory_file(size)
        self.memory = mmap.mmap(self.file, size)
        self.connection, self.id = greet(path, [self.file])

    def __enter__(self) -> "Region":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self.memory.close()
        os.close(self.file)

    def span(self, offset: int, size: int) -> Any:
        return pb.SharedSpan(region=self.id, offset=offset, size=size)

    def put(self, offset: int, data: bytes) -> Any:
        self.memory[offset : offset + len(data)] = data
        return self.span(offset, len(data))

    def lines(self, data: bytes) -> Any:
        return pb.Rows(packed=pb.Packed(shared_data=self.put(0, data), lines=True))

    def read(self, span: Any) -> bytes:
        assert span.region == self.id
        return self.memory[span.offset : span.offset + span.size]
