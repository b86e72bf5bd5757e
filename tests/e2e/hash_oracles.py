"""Hashes by other libraries, and slow, obvious versions of what docs/api.md builds from them."""

import hashlib
import hmac
import itertools
import json
import random
import struct
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest
import xxhash

Window = tuple[int, int]  # Position and hash.

_MASK = 2**32 - 1


def mmh3() -> Any:
    return pytest.importorskip("mmh3")


def vectors(data_dir: Path, name: str) -> list[Any]:
    return [*map(json.loads, (data_dir / "vectors" / f"{name}.jsonl").read_bytes().splitlines())]


def crc32c(row: bytes) -> int:
    crc = _MASK
    for byte in row:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ _MASK


def spark_murmur3(row: bytes, seed: int) -> int:
    """Each byte of the tail is a whole block, so only the length that is mixed in differs."""

    def rotate(value: int, bits: int) -> int:
        return (value << bits | value >> 32 - bits) & _MASK

    whole = len(row) // 4
    state = seed
    for block in struct.unpack(f"<{whole}I{len(row) % 4}b", row):
        state ^= rotate(block * 0xCC9E2D51 & _MASK, 15) * 0x1B873593 & _MASK
        state = (rotate(state, 13) * 5 + 0xE6546B64) & _MASK
    state ^= len(row)
    state = (state ^ state >> 16) * 0x85EBCA6B & _MASK
    state = (state ^ state >> 13) * 0xC2B2AE35 & _MASK
    return state ^ state >> 16


def row_hash(algorithm: str, row: bytes, seed: int = 0, key: bytes = b"") -> int | bytes:
    functions: dict[str, Callable[[], int | bytes]] = {
        "XXH3_64": lambda: xxhash.xxh3_64_intdigest(row, seed),
        "XXH64": lambda: xxhash.xxh64_intdigest(row, seed),
        "MURMUR3_32": lambda: mmh3().hash(row, seed, signed=False),
        "MURMUR3_128": lambda: mmh3().hash_bytes(row, seed),
        "SPARK_MURMUR3": lambda: spark_murmur3(row, seed),
        "CRC32C": lambda: crc32c(row),
        "MD5": lambda: hashlib.md5(row).digest(),
        "SHA256": lambda: hashlib.sha256(row).digest(),
        "HMAC_SHA256": lambda: hmac.digest(key, row, "sha256"),
    }
    return functions[algorithm]()


def dna_windows(row: bytes, width: int, seed: int = 42) -> list[Window]:
    hash64 = mmh3().hash64
    complement = bytes.maketrans(b"ACGT", b"TGCA")
    kmers = ((at, row[at : at + width].upper()) for at in range(len(row) - width + 1))
    return [
        (at, hash64(min(kmer, kmer.translate(complement)[::-1]), seed, signed=False)[0])
        for at, kmer in kmers
        if not kmer.translate(None, b"ACGT")
    ]


def minimizers(windows: Sequence[Window], span: int) -> list[Window]:
    kept = set()
    for _, members in itertools.groupby(enumerate(windows), lambda pair: pair[1][0] - pair[0]):
        stretch = [window for _, window in members]
        for at in range(max(len(stretch) - span + 1, 1)):
            kept.add(min(stretch[at : at + span], key=lambda window: window[1]))
    return sorted(kept)


def scaled(windows: Sequence[Window], scale: int) -> list[Window]:
    return [window for window in windows if window[1] <= int(2.0**64 / scale)]


def _mt19937(seed: int) -> Iterator[int]:
    """Python has the same generator as C++, but seeds it differently."""
    state = [seed]
    for index in range(1, 624):
        state.append((1812433253 * (state[-1] ^ state[-1] >> 30) + index) & _MASK)
    generator = random.Random()
    generator.setstate((3, (*state, 624), None))
    while True:
        yield generator.getrandbits(32)


def shingles(row: bytes, size: int, words: bool = False) -> set[bytes]:
    text = row.decode(errors="surrogateescape")
    units = text.split() if words else text
    parts = (units[at : at + size] for at in range(max(len(units) - size + 1, 1) if units else 0))
    return {(" ".join(part) if words else part).encode(errors="surrogateescape") for part in parts}


def min_hashes(
    rows: Sequence[bytes],
    shingle_size: int = 0,
    hash_count: int = 260,
    seed: int = 42,
    a: Sequence[int] = (),
    b: Sequence[int] = (),
    words: bool = False,
    band_size: int = 0,
) -> list[list[int]]:
    murmur = mmh3().hash
    if not a:
        draws = (word & 2**31 - 1 for word in _mt19937(seed))
        a, b = [], []
        for _ in range(hash_count):
            a.append(1 + next(draw for draw in draws if draw <= 2**31 - 3))
            b.append(next(draw for draw in draws if draw <= 2**31 - 2))
        seed = a[0]
    results = []
    for row in rows:
        pieces = shingles(row, shingle_size or (5 if words else 24), words)
        hashes = [max(1, murmur(piece, seed, signed=False)) for piece in pieces]
        values = [
            min(((factor * h + term) & _MASK for h in hashes), default=0)
            for factor, term in zip(a, b, strict=True)
        ]
        if band_size:
            values = [
                xxhash.xxh3_64_intdigest(
                    struct.pack(f"<{band_size}I", *values[at : at + band_size]), at // band_size
                )
                for at in range(0, len(values), band_size)
            ]
        results.append(values)
    return results
