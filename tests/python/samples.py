"""Seeded input, and references that need no server."""

import random
from typing import Any

_PARTS = [
    "warp",
    "String",
    "straße",
    "ΟΔΟΣ",
    "日本語",
    "😀",
    "a1=22",
    "k=7",
    "",
    " ",
    "\0",
    "ann@x.org",
]
# A set that is large enough to be sent by its id.
WORDS = ["warp", *(f"word{number:05}" for number in range(300))]


def texts(count: int, seed: int = 1, nulls: float = 0.15) -> list[str | None]:
    rng = random.Random(seed)
    return [
        None if rng.random() < nulls else " ".join(rng.choices(_PARTS, k=rng.randrange(6)))
        for _ in range(count)
    ]


def mapped(function: Any, rows: list[Any]) -> list[Any]:
    return [None if row is None else function(row) for row in rows]


def present(rows: list[Any]) -> list[tuple[int, Any]]:
    return [(number, row) for number, row in enumerate(rows) if row is not None]


def records(table: dict[str, list[Any]]) -> list[tuple[Any, ...]]:
    return list(zip(*table.values(), strict=True))


def levenshtein(left: str, right: str) -> int:
    above = list(range(len(right) + 1))
    for i, a in enumerate(left, 1):
        row = [i]
        for j, b in enumerate(right, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
        above = row
    return above[-1]
