"""Hash, HashWindows and Multiply."""

import itertools
import random

import oracles
import pytest
import xxhash
from api import FORMS, make_rows

SIZES = (0, 1, 3, 4, 8, 9, 16, 17, 31, 32, 128, 129, 240, 241, 1024, 1025, 100_000)
ROWS = [random.Random(size).randbytes(size) for size in SIZES]


@pytest.mark.parametrize("seed", [0, 42, 2**64 - 1])
@pytest.mark.parametrize(
    ("algorithm", "oracle"),
    [("XXH3_64", xxhash.xxh3_64_intdigest), ("XXH64", xxhash.xxh64_intdigest)],
)
def test_xxhash(client, algorithm, oracle, seed):
    response = client.call(
        "Hash", input=make_rows(ROWS), algorithm=f"HASH_ALGORITHM_{algorithm}", seed=seed
    )
    assert list(response.values) == [oracle(row, seed) for row in ROWS]


def test_murmur3_is_zero_extended(client):
    rows = make_rows([b"", b"foo"])
    response = client.call("Hash", input=rows, algorithm="HASH_ALGORITHM_MURMUR3_32", seed=42)
    assert list(response.values) == [0x087FCD5C, 0xB12F489E]


@pytest.mark.parametrize("form", FORMS)
def test_default_hash_after_a_step(client, form):
    rows = [b"Hello", b"", b"WORLD"]
    steps = [{"lower": {"ascii_only": True}}]
    response = client.call("Hash", input=make_rows(rows, form), steps=steps)
    assert list(response.values) == [xxhash.xxh3_64_intdigest(row.lower()) for row in rows]


@pytest.mark.parametrize("width", [1, 9, 32])
@pytest.mark.parametrize(
    "polynomial", [{}, {"base": 31}, {"modulus": 2}, {"base": 2**64 - 1, "modulus": 2**63 - 25}]
)
def test_windows(client, width, polynomial):
    rows = ROWS[:-1]
    response = client.call(
        "HashWindows", input=make_rows(rows), window_bytes=width, polynomial=polynomial
    )
    expected = [oracles.windows(row, width, **polynomial) for row in rows]
    assert list(response.row_offsets) == [0, *itertools.accumulate(map(len, expected))]
    assert list(response.positions) == [at for row in expected for at in range(len(row))]
    assert list(response.values) == [value for row in expected for value in row]


@pytest.mark.parametrize("form", FORMS)
def test_default_windows_after_a_step(client, form):
    rows = make_rows([b"abc", b"d"], form)
    steps = [{"add_bytes": {"delta": 1}}]
    response = client.call("HashWindows", input=rows, steps=steps, window_bytes=2)
    assert list(response.row_offsets) == [0, 2, 2]
    assert list(response.values) == oracles.windows(b"bcd", 2)


@pytest.mark.parametrize("count", [0, 1, 16_000, 700_000])
def test_multiply_wraps(client, count):
    numbers = random.Random(count)
    left, right = ([numbers.getrandbits(32) - 2**31 for _ in range(count)] for _ in range(2))
    expected = [(a * b + 2**31) % 2**32 - 2**31 for a, b in zip(left, right, strict=True)]
    assert list(client.call("Multiply", left=left, right=right).products) == expected
