"""Ops for a bit buffer. Bit 0 is the top bit of byte 0, in the buffer and in an op's data."""

from dataclasses import dataclass, field

from . import _wire


@dataclass(frozen=True)
class Op:
    """From one of this module's functions."""

    name: str
    _encoded: bytes = field(repr=False)  # As an EditBitsRequest with only this op.


def _op(name: str, **fields: object) -> Op:
    return Op(name, _wire.encode("EditBitsRequest", ops=[{name: fields}]))


def _op_with_data(name: str, start: int, data: bytes, count: int | None) -> Op:
    content = bytes(memoryview(data))
    return _op(name, start=start, count=8 * len(content) if count is None else count, data=content)


def move(start: int, count: int, delta: int) -> Op:
    """Copies `count` bits from `start` to `start + delta`, as memmove would."""
    return _op("move", start=start, count=count, delta=delta)


def write(start: int, data: bytes, count: int | None = None) -> Op:
    """Overwrites bits with those of `data`, or with its first `count`."""
    return _op_with_data("write", start, data, count)


def fill(start: int, count: int, value: bool) -> Op:
    """Sets bits to one value."""
    return _op("fill", start=start, count=count, value=value)


def insert(start: int, data: bytes, count: int | None = None) -> Op:
    """Puts the bits of `data`, or its first `count`, before bit `start`. The buffer grows."""
    return _op_with_data("insert", start, data, count)


def erase(start: int, count: int) -> Op:
    """Takes bits out. The buffer shrinks."""
    return _op("erase", start=start, count=count)


def read(start: int, count: int) -> Op:
    """Gives the bits as bytes, with zeros to fill the last one."""
    return _op("read", start=start, count=count)


def count_ones(start: int, count: int) -> Op:
    """Gives the number of one bits."""
    return _op("count_ones", start=start, count=count)


def find_one(start: int = 0, skip: int = 0) -> Op:
    """Gives the position of the first one bit from `start` on, after `skip` others; or -1."""
    return _op("find_one", start=start, skip=skip)
