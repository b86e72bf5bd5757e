"""Decides which rows are near-duplicates, as client/cli/dedup/index.cc does, in whole arrays.

That index takes one row at a time: it compares the row with the first 16 kept rows that share each
of its keys, and keeps it if none is similar enough. Here a block of rows is compared with the kept
rows before it at once. Within the block, it guesses which rows are kept and compares again until
the guess stands. Up to the first row whose fate changes, every guess was right; so where changes
go on, as along a chain of edits, that much is settled and the next block is smaller.
"""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .._wire import Array

HASH_COUNT = 256
BAND_COUNT = 16

_MOST_ROWS_OF_ONE_KEY = 16
_LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 32, 4096
_MOST_GUESSES = 6
_PAIRS_IN_CACHE = 2048
_LOW_HALF = (1 << 32) - 1

Number = TypeVar("Number", float, Array)


def similarity(agreement: Number) -> Number:
    """Unequal values agree in their four bits one time in 16."""
    by_chance = HASH_COUNT // 16
    return (agreement - by_chance) / (HASH_COUNT - by_chance)


@dataclass(frozen=True)
class Matches:
    """The rows that are dropped, in order, each with its most similar kept row."""

    rows: Array
    kept: Array
    agreements: Array


def _starts_of_runs(values: Array) -> Array:
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def _ranges(starts: Array, counts: Array) -> Array:
    """All of range(start, start + count), one after another."""
    numbers: Array = np.repeat(starts - (np.cumsum(counts) - counts), counts)
    return numbers + np.arange(len(numbers))


def _agreements(nibbles: Array, left: Array, right: Array) -> Array:
    agreements = np.empty(len(left), np.int64)
    for first in range(0, len(left), _PAIRS_IN_CACHE):
        pairs = slice(first, first + _PAIRS_IN_CACHE)
        difference = nibbles[left[pairs]] ^ nibbles[right[pairs]]
        low, high = (difference & np.uint8(15)) == 0, difference < 16
        # A byte holds at most 2, so adding 16 words of them carries nothing over.
        words = (low.view(np.uint8) + high.view(np.uint8)).view(np.uint64)
        lanes = np.einsum("ij->i", words).view(np.uint8).reshape(-1, 8)
        agreements[pairs] = np.einsum("ij->i", lanes.astype(np.int64))
    return agreements


class _Index:
    """A group is the rows that share a key in one band. Each has slots for its first kept rows."""

    def __init__(self, nibbles: Array, keys: Array, threshold: float) -> None:
        self._nibbles = nibbles
        self._least_agreement = min(a for a in range(HASH_COUNT + 1) if similarity(a) >= threshold)
        self._groups = np.full(
            keys.shape[::-1], -1, np.int64
        )  # -1 for a key that no other row has.
        capacities = []
        group_count = 0
        for band, groups in enumerate(self._groups):
            entries = keys[:, band].astype(np.uint64) << np.uint64(32)
            entries |= np.arange(len(keys), dtype=np.uint64)
            entries.sort()
            is_first = _starts_of_runs(entries >> np.uint64(32))
            is_shared = ~(is_first & np.roll(is_first, -1))
            numbers = np.cumsum(is_first[is_shared]) - 1
            groups[entries[is_shared].astype(np.uint32)] = group_count + numbers
            capacities.append(np.minimum(np.bincount(numbers), _MOST_ROWS_OF_ONE_KEY))
            group_count += len(capacities[-1])
        capacity = np.concatenate(capacities)
        self._first_slots = np.cumsum(capacity) - capacity
        self._slots = np.zeros(capacity.sum(), np.uint32)
        self._sizes = np.zeros(group_count, np.uint8)

    def rows_that_share(self) -> Array:
        return np.flatnonzero(self._groups.max(axis=0) >= 0)

    def _scores(self, rows: Array, places: Array, slots: Array, counts: Array) -> Array:
        """For each row its best match, as the agreement and then the kept row's complement; or 0.

        rows[places[i]] is compared with those in counts[i] slots from slots[i] on.
        """
        pairs = np.repeat(places, counts) << 32 | self._slots[_ranges(slots, counts)]
        pairs.sort()
        pairs = pairs[_starts_of_runs(pairs)]
        places, kept = pairs >> 32, pairs & _LOW_HALF
        agreements = _agreements(self._nibbles, rows[places], kept)
        close = agreements >= self._least_agreement
        scores = np.zeros(len(rows), np.int64)
        np.maximum.at(scores, places[close], agreements[close] << 32 | _LOW_HALF - kept[close])
        return scores

    def settle(self, rows: Array) -> Array:
        """The scores of the first of these rows, and of at least one. Those with 0 are now kept."""
        block = self._groups[:, rows]
        entries = np.sort((block * len(rows) + np.arange(len(rows)))[block >= 0])
        groups, places = np.divmod(entries, len(rows))
        is_first = _starts_of_runs(groups)
        firsts = np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
        slots, sizes = self._first_slots[groups], self._sizes[groups].astype(np.int64)

        scores = earlier_scores = self._scores(rows, places, slots, sizes)
        for _ in range(_MOST_GUESSES):
            guess = scores == 0
            is_kept = guess[places]
            kept_before = np.cumsum(is_kept) - is_kept
            ranks = np.minimum(sizes + kept_before - kept_before[firsts], _MOST_ROWS_OF_ONE_KEY)
            has_slot = is_kept & (ranks < _MOST_ROWS_OF_ONE_KEY)
            self._slots[(slots + ranks)[has_slot]] = rows[places[has_slot]]
            block_scores = self._scores(rows, places, slots + sizes, ranks - sizes)
            scores = np.maximum(earlier_scores, block_scores)
            changes = np.flatnonzero(guess != (scores == 0))
            if len(changes) == 0:
                break
        # The first row depends on no other in the block, so it never changes.
        settled = changes[0] if len(changes) else len(rows)
        np.add.at(self._sizes, groups[has_slot & (places < settled)], np.uint8(1))
        return scores[:settled]


def find_matches(nibbles: Array, keys: Array, threshold: float) -> Matches:
    index = _Index(nibbles, keys, threshold)
    rows = index.rows_that_share()
    scores = np.empty(len(rows), np.int64)
    done, block_rows = 0, _LEAST_BLOCK_ROWS
    while done < len(rows):
        settled = index.settle(rows[done : done + block_rows])
        scores[done : done + len(settled)] = settled
        done += len(settled)
        block_rows = max(_LEAST_BLOCK_ROWS, min(2 * len(settled), _MOST_BLOCK_ROWS))
    rows, scores = rows[scores > 0], scores[scores > 0]
    return Matches(rows, _LOW_HALF - (scores & _LOW_HALF), scores >> 32)
