"""Memory that this process shares with a server on the same machine."""

import ctypes
import mmap
import os
import select
import socket
import weakref

import numpy as np

from . import _wire
from ._errors import UnavailableError, malformed_reply
from ._rows import Rows
from ._wire import Array, Message

_ID_BYTES = 16
# From Linux's headers. Pythons built for an old libc, such as some of conda's, lack them.
_MFD_CLOEXEC, _MFD_ALLOW_SEALING = 1, 2
_F_ADD_SEALS, _F_SEAL_SHRINK = 1033, 2


def _sealed_file(size: int) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    file: int = libc.memfd_create(b"warpstring", _MFD_CLOEXEC | _MFD_ALLOW_SEALING)
    if file < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    try:
        os.ftruncate(file, size)
        if libc.fcntl(file, _F_ADD_SEALS, _F_SEAL_SHRINK) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    except OSError:
        os.close(file)
        raise
    return file


def _aligned(size: int) -> int:
    return -(-size // 64) * 64


class Region:
    """The server holds it until this object is gone. One thread at a time may use it."""

    def __init__(self, path: str, size: int, timeout: float) -> None:
        try:
            self._link = socket.socket(socket.AF_UNIX)
            weakref.finalize(self, self._link.close)
            self._link.settimeout(timeout)
            file = _sealed_file(size)
            try:
                self._memory = np.frombuffer(mmap.mmap(file, size), np.uint8)
                self._link.connect(path)
                socket.send_fds(self._link, [b"\x01"], [file], socket.MSG_NOSIGNAL)
            finally:
                os.close(file)
            with self._link.makefile("rb") as reader:
                self._id = reader.read(_ID_BYTES)
        except (OSError, AttributeError) as error:  # The latter is for a libc without memfds.
            raise UnavailableError(f"cannot share memory through {path}: {error}") from None
        if len(self._id) != _ID_BYTES:
            raise UnavailableError(f"{path} refused the region: the server's log says why")

    def is_attached(self) -> bool:
        """The server sends nothing after the id, so any event is the end of the connection."""
        events = select.poll()
        events.register(self._link, select.POLLIN)
        return not events.poll(0)

    def span(self, start: int, size: int | None = None) -> dict[str, object]:
        size = len(self._memory) - start if size is None else size
        return {"region": self._id, "offset": start, "size": size}

    @staticmethod
    def bytes_to_place(strings: Rows, rows: range) -> int:
        data_bytes = strings.bytes_before(rows.stop) - strings.bytes_before(rows.start)
        return _aligned(4 * (len(rows) + 1)) + _aligned(data_bytes)

    def place(self, strings: Rows, rows: range, start: int) -> dict[str, object]:
        """Copies the rows here, and returns the Rows message that names them."""
        offsets = self._memory[start : start + 4 * (len(rows) + 1)]
        end = data_start = start + _aligned(len(offsets))
        for part in strings.pack(rows, offsets.view("<i4")):
            np.copyto(self._memory[end : end + len(part)], part)
            end += len(part)
        data = self.span(data_start, end - data_start)
        return {"packed": {"shared_data": data, "shared_offsets": self.span(start, len(offsets))}}

    def arrays(self, response: str, spans: Message) -> dict[str, Array]:
        """Views of what a reply's shared_arrays name."""
        arrays = {}
        for name, dtype in _wire.array_types(response).items():
            if name in spans:
                span = spans[name]
                content = self._memory[span.offset : span.offset + span.size]
                if span.region != self._id or span.offset < 0 or len(content) != span.size:
                    raise malformed_reply()
                arrays[name] = content.view(dtype)
        return arrays
