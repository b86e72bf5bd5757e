"""Operations that find near-duplicates, with the answers of `warpstring dedup`.

The fingerprints must therefore equal those of client/cli/dedup/fingerprinter.cc, which says why
they are made this way.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from .. import _wire
from .._call import Arrays, Call, Plan, ask
from .._column import StringColumn
from .._wire import Array
from ..steps import Step
from . import ColumnInKind, Data, SameData, TableInKind
from .fingerprints import BAND_COUNT, HASH_COUNT, Matches, find_matches, similarity
from .hashes import weight_of_result

_LEAST_THRESHOLD = 0.25
_ALL_ONES = 0xFFFFFFFF
_BAND_VALUES = HASH_COUNT // BAND_COUNT


def _band_size(threshold: float) -> int:
    """The most values with which the bands still find 99% of the pairs at the threshold."""
    sizes = range(_BAND_VALUES, 1, -1)
    return next((size for size in sizes if (1 - threshold**size) ** BAND_COUNT <= 0.01), 1)


def _absorb(state: Array, values: Array) -> None:
    state ^= values
    state *= np.uint64(0x9E3779B97F4A7C15)
    state ^= state >> np.uint64(32)


def _condense(signatures: Array, salts: Array, band_size: int) -> tuple[Array, Array]:
    """Four bits of each value; and a hash of each band, and last of the whole signature."""
    has_one_shingle = signatures[:, 0] == ~signatures[:, 1]
    salts = np.where(has_one_shingle, salts, np.uint32(0))[:, np.newaxis]
    mixed: Array = signatures ^ salts
    mixed ^= mixed >> np.uint32(15)
    mixed *= np.uint32(0x9E3779B1)
    halves = (mixed >> np.uint32(28)).astype(np.uint8)
    nibbles = halves[:, : HASH_COUNT // 2] | halves[:, HASH_COUNT // 2 :] << np.uint8(4)

    keys = np.empty((len(signatures), BAND_COUNT + 1), np.uint32)
    bands = signatures.reshape(-1, BAND_COUNT, _BAND_VALUES)
    states = np.repeat(salts.astype(np.uint64) << np.uint64(32), BAND_COUNT, axis=1)
    for at in range(_BAND_VALUES):
        _absorb(states, bands[:, :, at])
        if at + 1 == band_size:
            keys[:, :-1] = states
    whole = np.zeros(len(signatures), np.uint64)
    for state in states.T:
        _absorb(whole, state)
    keys[:, -1] = whole
    return nibbles, keys


def _match(
    column: StringColumn,
    threshold: float,
    shingle_size: int | None,
    words: bool,
    seed: int,
    steps: Sequence[Step],
) -> Plan[Matches]:
    if not _LEAST_THRESHOLD <= threshold <= 1:
        raise ValueError(f"threshold must be from {_LEAST_THRESHOLD} to 1, not {threshold}")
    shingles = _wire.encode("MinHashRequest", shingle_size=shingle_size, words=words, seed=seed)
    sides = {"input": column.rows}

    head = shingles + _wire.encode("MinHashRequest", seed=seed ^ _ALL_ONES, a=[1], b=[0])
    reply = yield from ask(column, Call("MinHash", sides, head, steps))
    salts = reply.arrays["signatures"]
    band_size = _band_size(threshold)

    def refine(rows: range, arrays: Arrays) -> Arrays:
        signatures = arrays["signatures"].reshape(len(rows), HASH_COUNT)
        piece_salts = salts[rows.start : rows.stop]
        nibbles, keys = _condense(signatures, piece_salts, band_size)
        return {"nibbles": nibbles, "keys": keys}

    # NumPy's old generator is std::mt19937, and is guaranteed to stay so.
    drawn = np.frombuffer(np.random.RandomState(seed).bytes(8 * (HASH_COUNT - 2)), "<u4")
    a, b = [1, _ALL_ONES, *(drawn[0::2] | 1).tolist()], [0, _ALL_ONES, *drawn[1::2].tolist()]
    head = shingles + _wire.encode("MinHashRequest", a=a, b=b)
    weight = 2 * weight_of_result(4 * HASH_COUNT)  # Smaller pieces suit the processor's caches.
    call = Call("MinHash", sides, head, steps, row_weight=weight, refine=refine)
    reply = yield from ask(column, call)
    return find_matches(reply.arrays["nibbles"], reply.arrays["keys"], threshold)


def dedup(
    data: SameData,
    threshold: float = 0.8,
    *,
    shingle_size: int | None = None,
    words: bool = False,
    seed: int = 42,
    steps: Sequence[Step] = (),
) -> Plan[SameData]:
    """The rows without their near-duplicates. Nulls stay, and steps only change what is compared.

    A row is dropped if the Jaccard similarity of its shingles to those of an earlier row that was
    kept reaches the threshold. A shingle is 24 characters by default, or with `words` 5 words.
    """
    column = StringColumn(data)
    matches = yield from _match(column, threshold, shingle_size, words, seed, steps)
    keep = np.ones(column.size, bool)
    keep[column.positions(matches.rows)] = False
    return cast(SameData, column.kind.select(keep))


def duplicated(
    data: Data,
    threshold: float = 0.8,
    *,
    shingle_size: int | None = None,
    words: bool = False,
    seed: int = 42,
    steps: Sequence[Step] = (),
) -> Plan[ColumnInKind]:
    """Whether `dedup` drops each row."""
    column = StringColumn(data)
    matches = yield from _match(column, threshold, shingle_size, words, seed, steps)
    dropped = np.zeros(len(column.rows), bool)
    dropped[matches.rows] = True
    return column.answer(dropped)


def duplicates(
    data: Data,
    threshold: float = 0.8,
    *,
    shingle_size: int | None = None,
    words: bool = False,
    seed: int = 42,
    steps: Sequence[Step] = (),
) -> Plan[TableInKind]:
    """A table of each `row` that `dedup` drops, the closest row `kept`, and their `similarity`."""
    column = StringColumn(data)
    matches = yield from _match(column, threshold, shingle_size, words, seed, steps)
    rows, kept = column.positions(matches.rows), column.positions(matches.kept)
    return column.table({"row": rows, "kept": kept, "similarity": similarity(matches.agreements)})
