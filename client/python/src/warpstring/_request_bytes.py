"""Joins the parts of a request into the one bytes object that gRPC takes.

Whatever a thread does while it holds the interpreter's lock limits the rate of all pieces together.
"""

import ctypes
import functools
from collections.abc import Sequence

import numpy as np

from ._arrow import MOST_INT32
from ._errors import ResourceExhaustedError
from ._wire import Part

_LARGE_BYTES = 256 << 10
_AnyArea = ctypes.c_char * MOST_INT32  # ctypes would make a new class for each size.

# Given no content, it makes an object for the caller to fill.
_new_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


@functools.cache
def _keep_freed_memory() -> None:
    """glibc keeps freed blocks up to the size of the largest that it has seen, to at most 32 MiB.

    Otherwise gRPC's copies of each piece would fault their pages in anew, under the lock.
    """
    np.empty(31 << 20, np.uint8)


def joined(parts: Sequence[Part]) -> bytes:
    size = sum(map(len, parts))
    if size > MOST_INT32:
        raise ResourceExhaustedError("the request is larger than the 2 GiB that gRPC carries")
    if size < _LARGE_BYTES:
        return b"".join(parts)
    _keep_freed_memory()
    request: bytes = _new_bytes(None, size)
    address = np.frombuffer(request, np.uint8).ctypes.data
    area = np.frombuffer(memoryview(_AnyArea.from_address(address)), np.uint8, size)
    for part in parts:  # NumPy copies without the lock, which bytes.join would hold.
        area[: len(part)] = np.frombuffer(part, np.uint8)
        area = area[len(part) :]
    return request
