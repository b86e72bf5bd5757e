"""Joins the replies to a call's pieces into the one that a single request would get."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _arrow
from ._call import Call, Reply
from ._errors import UnavailableError
from ._wire import Array, Message

# Arrays of offsets, and what each points into.
_OFFSETS = {"offsets": "data", "row_offsets": "values", "group_offsets": "group_starts"}
_MOST_GUESSED_BYTES = 4 << 30


class _Pile:
    """An array that grows at its end. What it has handed out never moves until it is finished."""

    def __init__(self, row_shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._block = np.empty((0, *row_shape), dtype)
        self._used = 0
        self._full_blocks: list[Array] = []
        self.size = 0

    def extend(self, count: int, progress: float, dtype: np.dtype[Any]) -> Array:
        """If `dtype` is wider than before, the whole array gets it."""
        self.size += count
        if self._used + count > len(self._block) or dtype != self._block.dtype:
            if self._used > 0:
                self._full_blocks.append(self._block[: self._used])
            # Guessing high is cheap, as pages that stay untouched take no memory.
            guess = 1.25 * self.size * (1 / progress - 1)
            shape = self._block.shape[1:]
            most = max(
                _MOST_GUESSED_BYTES // (self._block.itemsize * max(shape, default=1)), self.size
            )
            self._block = np.empty((count + int(min(guess, most)), *shape), dtype)
            self._used = 0
        self._used += count
        return self._block[self._used - count : self._used]

    def finish(self) -> Array:
        last = self._block[: self._used]
        return np.concatenate([*self._full_blocks, last]) if self._full_blocks else last


class Join:
    """Row numbers and offsets become 64 bits wide, so that a result may have any size."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._piles: dict[str, _Pile] = {}
        self._rest: Message = None

    def reserve(self, rows: range, reply: Reply, progress: float) -> Callable[[], None]:
        """Takes the pieces in order. What it returns copies this one, beside other such copies."""
        self._merge(reply.rest)
        sizes = {name: pile.size for name, pile in self._piles.items()}
        copies = []
        for name, array in reply.arrays.items():
            is_wide = name in _OFFSETS or name == "rows"
            if name == "offsets" and self._call.small_offsets:
                is_wide = sizes.get("data", 0) + len(reply.arrays["data"]) > _arrow.MOST_INT32
            dtype = np.dtype(np.int64) if is_wide else array.dtype
            if name not in self._piles:
                self._piles[name] = _Pile(array.shape[1:], dtype)
            shift = rows.start if name == "rows" else 0
            if name in _OFFSETS:
                shift = sizes.get(_OFFSETS[name], 0)
                array = array[1:] if sizes.get(name) else array
            if len(array) > 0:
                area = self._piles[name].extend(len(array), progress, dtype)
                copies.append((array, shift, area))

        def copy() -> None:
            for source, shift, area in copies:
                if shift:
                    np.add(source, shift, out=area, dtype=area.dtype)
                else:
                    np.copyto(area, source)

        return copy

    def _merge(self, rest: Message) -> None:
        call = self._call
        if self._rest is None:
            self._rest = rest
        elif call.set_ids(rest) != call.set_ids(self._rest):
            message = "a named pattern set kept changing, or differs between replicas"
            raise UnavailableError(message, reason="SET_CHANGED")
        elif call.method == "Search":
            self._rest.labels.MergeFrom(rest.labels)
            self._rest.group_names.MergeFrom(rest.group_names)

    def finish(self) -> Reply:
        return Reply({name: pile.finish() for name, pile in self._piles.items()}, self._rest)
