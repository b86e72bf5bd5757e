"""The rows that go to the server: views of the caller's buffers, which can be cut anywhere."""

import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from . import _wire
from ._wire import Array, Part


class Rows:
    """Strings without nulls, in segments that each have Arrow's offsets and data."""

    def __init__(self, segments: Sequence[tuple[Array, Array]]) -> None:
        self._segments = [(offsets, data) for offsets, data in segments if len(offsets) > 1]
        bounds = [offsets for offsets, _ in self._segments]
        self._first_rows = [0, *accumulate(len(offsets) - 1 for offsets in bounds)]
        self._first_bytes = [0, *accumulate(int(offsets[-1] - offsets[0]) for offsets in bounds)]

    def __len__(self) -> int:
        return self._first_rows[-1]

    def bytes_before(self, row: int) -> int:
        at = bisect.bisect_right(self._first_rows, row) - 1
        if at == len(self._segments):
            return self._first_bytes[-1]
        offsets = self._segments[at][0]
        within: int = offsets.item(row - self._first_rows[at]) - offsets.item(0)
        return self._first_bytes[at] + within

    def _cut(self, rows: range) -> Iterator[tuple[Array, Array]]:
        row = rows.start
        at = bisect.bisect_right(self._first_rows, row) - 1
        while row < rows.stop:
            offsets, data = self._segments[at]
            first = self._first_rows[at]
            offsets = offsets[row - first : rows.stop - first + 1]
            yield offsets, data[offsets[0] : offsets[-1]]
            row += len(offsets) - 1
            at += 1

    def pack(self, rows: range, packed_offsets: Array) -> list[Array]:
        """Writes the offsets of these rows, from 0, and returns the parts of their data."""
        parts = []
        row = size = packed_offsets[0] = 0
        for offsets, data in self._cut(rows):
            area = packed_offsets[row : row + len(offsets)]
            np.subtract(offsets, offsets.item(0) - size, out=area, casting="unsafe")
            parts.append(data)
            row += len(offsets) - 1
            size += len(data)
        return parts

    def encode(self, rows: range) -> list[Part]:
        """As a Rows message."""
        offsets = np.empty(len(rows) + 1, "<i4")
        data = _wire.nest("Packed", "data", [part.data for part in self.pack(rows, offsets)])
        layout = _wire.nest("Packed", "offsets", [offsets.view(np.uint8).data])
        return _wire.nest("Rows", "packed", data + layout)


class Integers:
    """One side of a multiplication."""

    def __init__(self, values: Array) -> None:
        self._values = np.ascontiguousarray(values, "<i4")

    def __len__(self) -> int:
        return len(self._values)

    def bytes_before(self, row: int) -> int:
        return 4 * row

    def encode(self, rows: range) -> list[Part]:
        return [self._values[rows.start : rows.stop].view(np.uint8).data]
