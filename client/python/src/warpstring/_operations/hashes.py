"""Operations that hash rows, their windows or their shingles."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

import numpy as np

from .. import _arrow, _wire
from .._call import Call, Plan, ask
from .._column import StringColumn
from ..steps import Step
from . import ColumnInKind, Data, TableInKind

Algorithm: TypeAlias = Literal[
    "xxh3_64",
    "xxh64",
    "murmur3_32",
    "murmur3_128",
    "spark_murmur3",
    "crc32c",
    "md5",
    "sha256",
    "hmac_sha256",
]

_USUAL_HASH_COUNT = 260
_DIGEST_BYTES = {"murmur3_128": 16, "md5": 16, "sha256": 32, "hmac_sha256": 32}


def weight_of_result(result_bytes: int) -> int:
    """A row's weight, such that the result of a piece fits in a region beside it."""
    return 4 + result_bytes // 3


def hash(
    data: Data,
    algorithm: Algorithm = "xxh3_64",
    *,
    seed: int = 0,
    key: bytes = b"",
    steps: Sequence[Step] = (),
) -> Plan[ColumnInKind]:
    """Each row's hash: a uint64, or bytes if it has over 64 bits. Only HMAC takes a key."""
    column = StringColumn(data)
    number = _wire.enum_value("HashAlgorithm", "algorithm", algorithm)
    head = _wire.encode("HashRequest", algorithm=number, seed=seed, key=_wire.checked_key(key))
    numbers = _wire.enum_values("HashAlgorithm")
    weight = 4 + next((size for name, size in _DIGEST_BYTES.items() if numbers[name] == number), 8)
    call = Call("Hash", {"input": column.rows}, head, steps, row_weight=weight, weighs_result=True)
    reply = yield from ask(column, call)
    if size := reply.rest.digest_size:
        digests = column.spread(reply.arrays["digests"].reshape(-1, size))
        return column.kind.column(_arrow.digests(digests, column.valid))
    return column.answer(reply.arrays["values"])


def hash_windows(
    data: Data,
    window_bytes: int,
    *,
    dna: bool = False,
    seed: int | None = None,
    base: int | None = None,
    modulus: int | None = None,
    minimizer_span: int | None = None,
    scaled: int | None = None,
    steps: Sequence[Step] = (),
) -> Plan[TableInKind]:
    """A table of the `row`, `position` and hash `value` of each window.

    The hash is Rabin-Karp's, with `base` and `modulus`; or with `dna`, sourmash's, with `seed`.
    `minimizer_span` keeps only minimizers, and `scaled` only about one hash in that many.
    """
    if (base, modulus) != (None, None) if dna else seed is not None:
        raise ValueError("seed goes with dna=True, and base and modulus go without")
    if minimizer_span is not None and scaled is not None:
        raise ValueError("give minimizer_span or scaled, not both")
    column = StringColumn(data)
    head = _wire.encode(
        "HashWindowsRequest",
        window_bytes=window_bytes,
        dna={"seed": seed} if dna else None,
        polynomial=None if dna else {"base": base, "modulus": modulus},
        minimizer_span=minimizer_span,
        scaled=scaled,
    )
    reply = yield from ask(column, Call("HashWindows", {"input": column.rows}, head, steps))
    rows = column.positions(np.arange(len(column.rows)))
    return column.table(
        {
            "row": np.repeat(rows, np.diff(reply.arrays["row_offsets"])),
            "position": reply.arrays["positions"].view(np.int32),
            "value": reply.arrays["values"],
        }
    )


def minhash(
    data: Data,
    *,
    shingle_size: int | None = None,
    words: bool = False,
    hash_count: int | None = None,
    band_size: int | None = None,
    seed: int | None = None,
    a: Iterable[int] = (),
    b: Iterable[int] = (),
    steps: Sequence[Step] = (),
) -> Plan[ColumnInKind]:
    """Each row's MinHash signature, as cuDF gives it; or with `band_size`, its bands' hashes.

    By default there are 260 values, and a shingle is 24 characters, or with `words` 5 words.
    """
    column = StringColumn(data)
    factors, addends = [int(each) for each in a], [int(each) for each in b]
    head = _wire.encode(
        "MinHashRequest",
        shingle_size=shingle_size,
        words=words,
        hash_count=hash_count,
        band_size=band_size,
        seed=seed,
        a=factors,
        b=addends,
    )
    count = max(hash_count or len(factors) or _USUAL_HASH_COUNT, 1)
    weight = weight_of_result(8 * count // abs(band_size) if band_size else 4 * count)
    call = Call("MinHash", {"input": column.rows}, head, steps, row_weight=weight)
    reply = yield from ask(column, call)
    values = reply.arrays["bands" if band_size else "signatures"]
    return column.answer(values.reshape(-1, reply.rest.values_per_row))
