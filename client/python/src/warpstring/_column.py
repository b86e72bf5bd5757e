"""A caller's column, and the way between its rows and those that the server sees.

Null rows are not sent, as even an empty row could match a pattern or fail a step.
"""

import functools
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from . import _arrow
from ._arrow import ArrowArray
from ._errors import Error, InvalidArgumentError, malformed_reply
from ._kinds import kind_of
from ._rows import Integers, Rows
from ._wire import Array


def _validity(chunks: list[ArrowArray]) -> Array | None:
    masks = [_arrow.validity(chunk) for chunk in chunks]
    if all(mask is None for mask in masks):
        return None
    pairs = zip(chunks, masks, strict=True)
    return np.concatenate([np.ones(len(c), bool) if mask is None else mask for c, mask in pairs])


class Column:
    def __init__(self, data: Any) -> None:
        self.kind = kind_of(data)
        self._content = self.kind.content()
        self.size = len(self._content)
        self.valid: Array | None = None  # The rows that are sent. None means all.

    def pair_with(self, other: "Column") -> None:
        """From now on, a row that is null in either column is null in both."""
        if self.size != other.size:
            message = f"left has {self.size} rows, but right has {other.size}"
            raise InvalidArgumentError(message, reason="LENGTH_MISMATCH", field="right")
        if masks := [each.valid for each in (self, other) if each.valid is not None]:
            self.valid = other.valid = np.logical_and.reduce(masks)

    def positions(self, sent: Array) -> Array:
        """The caller's numbers for these of the rows that were sent."""
        return sent if self.valid is None else np.flatnonzero(self.valid)[sent]

    @contextmanager
    def numbering_errors(self, candidates: bool = False) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if error.row is not None and error.field.startswith("candidates") == candidates:
                error.row = int(self.positions(np.array(error.row)))
            raise

    def spread(self, values: Array) -> Array:
        """From a value for each row that was sent, one for each row."""
        if len(values) != (self.size if self.valid is None else np.count_nonzero(self.valid)):
            raise malformed_reply()
        if self.valid is None:
            return values
        spread = np.zeros((self.size, *values.shape[1:]), values.dtype)
        spread[self.valid] = values
        return spread

    def answer(self, values: Array) -> Any:
        return self.kind.column(_arrow.numbers(self.spread(values), self.valid))

    def scatter(self, sent: Array, values: Array) -> ArrowArray:
        """These values for these of the rows that were sent, and nulls for all others."""
        rows = self.positions(sent)
        scattered, valid = np.zeros(self.size, values.dtype), np.zeros(self.size, bool)
        scattered[rows], valid[rows] = values, True
        return _arrow.numbers(scattered, valid)

    def table(self, arrays: dict[str, Any], aligned: bool = False) -> Any:
        """From NumPy and Arrow arrays."""
        columns = {
            name: _arrow.numbers(array) if isinstance(array, np.ndarray) else array
            for name, array in arrays.items()
        }
        return self.kind.table(columns, aligned)


class StringColumn(Column):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        content = self._content
        self._allows_surrogates = isinstance(content, list)
        if isinstance(content, list):
            self.chunks = [_arrow.from_objects(content)]
        elif _arrow.is_text(content.type) or _arrow.is_binary(content.type):
            empty = pa.nulls(0, _arrow.value_type(content.type))
            self.chunks = [_arrow.plain(chunk) for chunk in content.chunks or [empty]]
        elif content.null_count == self.size:  # Readers guess any type for a column of nulls.
            self.chunks = [pa.nulls(self.size, pa.large_string())]
        else:
            raise TypeError(f"expected a column of strings or bytes, not of {content.type}")
        self.is_text = _arrow.is_text(self.chunks[0].type)
        self.valid = _validity(self.chunks)

    def numbered_chunks(self) -> Iterator[tuple[int, ArrowArray]]:
        first = 0
        for chunk in self.chunks:
            yield first, chunk
            first += len(chunk)

    @functools.cached_property
    def rows(self) -> Rows:
        segments = []
        for first, chunk in self.numbered_chunks():
            offsets, data = _arrow.buffers_of(chunk)
            sent = None if self.valid is None else self.valid[first : first + len(chunk)]
            if sent is not None and not sent.all():
                skipped = np.flatnonzero(~sent)
                if np.array_equal(offsets[skipped], offsets[skipped + 1]):
                    offsets = offsets[np.append(sent, True)]
                else:
                    offsets, data = _arrow.buffers_of(chunk.filter(_arrow.numbers(sent)))
            segments.append((offsets, data))
        return Rows(segments)

    def checked(self, array: ArrowArray) -> ArrowArray:
        """Raises if the caller's kind of column cannot hold these strings."""
        if _arrow.is_text(array.type) and not self._allows_surrogates:
            _arrow.check_utf8(array)
        return array

    def strings(self, offsets: Array, data: Array, text: bool) -> ArrowArray:
        """From a string for each row that was sent."""
        if len(offsets) != len(self.rows) + 1 or offsets[-1] != len(data):
            raise malformed_reply()
        if self.valid is not None:
            offsets = offsets[np.append(0, np.cumsum(self.valid))]
        return _arrow.strings(offsets, data, text, self.valid)


class IntegerColumn(Column):
    def __init__(self, data: Any) -> None:
        super().__init__(data)
        content = self._content
        if isinstance(content, list):
            valid = _arrow.validity_of_objects(content)
            pairs = zip(content, valid.tolist(), strict=True)
            self._values = np.array([operator.index(v) if ok else 0 for v, ok in pairs], object)
            self.valid = None if valid.all() else valid
        elif pa.types.is_integer(content.type) or content.null_count == self.size:
            integers = content if pa.types.is_integer(content.type) else content.cast(pa.int32())
            chunks = integers.chunks or [pa.nulls(0, integers.type)]
            self._values = np.concatenate([_arrow.values_of(chunk) for chunk in chunks])
            self.valid = _validity(chunks)
        else:
            raise TypeError(f"expected a column of integers, not of {content.type}")

    def integers(self) -> Integers:
        values = self._values if self.valid is None else self._values[self.valid]
        outside = (values > _arrow.MOST_INT32) | (values < -_arrow.MOST_INT32 - 1)
        if outside.any():
            first = outside.argmax()
            row = int(self.positions(np.array(first)))
            raise InvalidArgumentError(f"{values[first]} does not fit in 32 bits", row=row)
        return Integers(values)
