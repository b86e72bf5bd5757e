"""Seeded rows of every flavour."""

import math
import random
import unicodedata
from collections.abc import Sequence

from oracles import CHANGED_IN_16

_WORDS = [
    "a",
    "aa",
    "aaa",
    "ab",
    "abc",
    "bc",
    "GET",
    "POST",
    "error",
    "Error",
    "ERROR",
    "disk",
    "full",
    "cat",
    "cats",
    "concat",
    "x_1",
    "42",
    "2024",
]
_FOREIGN = [
    *[
        "é",
        "É",
        "é",
        "straße",
        "ẞ",
        "ΟΔΟΣ",
        "οδός",
        "ς",
        "İ",
        "ı",
        "ſ",
        "K",
        "ﬁ",
        "①",
        "ǆ",
        "Привет",
        "世界",
        "かな",
        "한글",
        "😀",
        "𐐀",
    ],
    *("a\u0323\u0307", "q\u0307\u0323", "\u1100\u1161", "\u00a0", "\u2003", "\u3000", "\x85"),
]
_INVALID = [
    b"\xff",
    b"\xc3",
    b"\xa9",
    b"\xe2\x82",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
    b"\xc0\x80",
]
_CONTROLS = [b"\0", b"\r", b"\n", b"\r\n", b"\t", b"%", b"%41"]

_FAMILIAR = set("".join(_FOREIGN))
_FAMILIAR |= {c for change in (str.upper, str.lower) for c in change("".join(_FAMILIAR))}


def as_text(row: bytes) -> str:
    return row.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def is_utf8(row: bytes) -> bool:
    try:
        row.decode()
    except UnicodeDecodeError:
        return False
    return True


def _characters(rows: Sequence[bytes]) -> set[str]:
    return set(as_text(b"\n".join(rows)))


def same_in_every_unicode(rows: Sequence[bytes]) -> bool:
    """Whether this Python, whose Unicode is older than the server's, can judge the rows."""
    return all(
        unicodedata.category(c) != "Cn" and c not in CHANGED_IN_16 for c in _characters(rows)
    )


def familiar(rows: Sequence[bytes]) -> bool:
    """Whether the rows have only invalid bytes and this module's characters."""
    return all(c.isascii() or "\udc80" <= c <= "\udcff" for c in _characters(rows) - _FAMILIAR)


def log_uniform(dice: random.Random, least: int, most: int) -> int:
    return min(most, int(math.exp(dice.uniform(math.log(least), math.log(most + 1)))))


def _tokens(dice: random.Random, flavour: str) -> list[bytes]:
    if flavour == "binary":
        return [dice.randbytes(dice.randint(1, 9)) for _ in range(300)]
    if flavour == "dna":
        return ["".join(dice.choices("ACGT" * 20 + "acgtNRU", k=7)).encode() for _ in range(300)]
    words = list(_WORDS)
    for _ in range(8):
        words += [
            ".".join(str(dice.randrange(256)) for _ in range(4)),
            f"{dice.choice(_WORDS)}@{dice.choice(_WORDS)}.com",
            f"{dice.choice(_WORDS)}={dice.randrange(10**6)}",
        ]
    if flavour != "ascii":
        words += _FOREIGN
    tokens = [(word + dice.choice(["", " ", " ", " ", ", ", "  "])).encode() for word in words * 3]
    return tokens + (_INVALID + _CONTROLS) * 2 if flavour == "dirty" else tokens


def make_rows(dice: random.Random, most_bytes: int, flavour: str | None = None) -> list[bytes]:
    """Up to 200 rows of about that size in all. Now and then one is far longer than the rest."""
    flavour = flavour or dice.choice(["ascii", "ascii", "unicode", "dirty", "dna", "binary"])
    tokens = _tokens(dice, flavour)

    def row(size: int) -> bytes:
        return b"".join(dice.choices(tokens, k=(size + 6) // 7))

    short_bytes = min(most_bytes, 6000)
    typical = min(dice.choice([8, 30, 100, 400]), short_bytes // 4)
    count = min(200, short_bytes // typical)
    if dice.random() < 0.15:
        return [row(typical * 2).ljust(typical, b".")[:typical] for _ in range(count)]
    rows = [b"", *(row(dice.randint(0, 2 * typical)) for _ in range(count))]
    if most_bytes > short_bytes and dice.random() < 0.1:
        rows.append(row(log_uniform(dice, short_bytes, most_bytes)))
    return rows
