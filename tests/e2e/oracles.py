"""Slow, obvious versions of the operations, which share nothing with the server."""

import base64
import binascii
import functools
import re
import unicodedata
import urllib.parse
from collections.abc import Callable, Sequence
from typing import Any

import pytest

Match = tuple[int, int, int, int]  # Row, pattern, start, end.
Hit = tuple[int, int, int]  # Row, candidate, distance.
Change = Callable[[bytes], bytes]

# All that Unicode 16 changed for the characters of 14 and 15: two letters gained a capital, and a
# nonspacing mark, which a sigma looked past, became a spacing one.
CHANGED_IN_16 = "\u019b\u0264\U0001171e"

COMPLEMENTS = bytes.maketrans(
    b"ACGTURYSWKMBDHVNacgturyswkmbdhvn", b"TGCAAYRSWMKVHDBNtgcaayrswmkvhdbn"
)
ENCODERS: dict[str, Change] = {
    "ENCODING_UNSPECIFIED": base64.b64encode,
    "ENCODING_BASE64": base64.b64encode,
    "ENCODING_BASE64_URL": base64.urlsafe_b64encode,
    "ENCODING_HEX": binascii.hexlify,
    "ENCODING_PERCENT": lambda row: urllib.parse.quote(row, safe="").encode(),
}


def _bits(row: bytes) -> str:
    return "".join(f"{byte:08b}" for byte in row)


def _bytes(bits: str) -> bytes:
    return int(bits or "0", 2).to_bytes(len(bits) // 8, "big")


def add_bytes(row: bytes, delta: int) -> bytes:
    return bytes((byte + delta) % 256 for byte in row)


def shift_bits(row: bytes, delta: int) -> bytes:
    size = 8 * len(row)
    value = int.from_bytes(row, "big")
    value = value >> delta if delta >= 0 else value << min(-delta, size)
    return (value % (1 << size)).to_bytes(len(row), "big")


def rotate_bits(row: bytes, delta: int) -> bytes:
    bits = _bits(row)
    cut = -delta % len(bits) if bits else 0
    return _bytes(bits[cut:] + bits[:cut])


def move_bits(row: bytes, start: int, count: int, delta: int) -> bytes:
    bits = _bits(row)
    return _bytes(
        bits[: start + delta] + bits[start : start + count] + bits[start + delta + count :]
    )


def windows(row: bytes, width: int, base: int = 257, modulus: int = 2**61 - 1) -> list[int]:
    return [
        sum(byte * base ** (width - 1 - i) for i, byte in enumerate(row[at : at + width])) % modulus
        for at in range(len(row) - width + 1)
    ]


def search(rows: Sequence[bytes], literals: Sequence[bytes], kind: str) -> list[Match]:
    """The matches of a kind such as LEFTMOST_FIRST, by row, end, start and pattern."""
    matches = []
    for number, row in enumerate(rows):
        at = 0
        while at < len(row):
            here = [
                (number, pattern, at, at + len(literal))
                for pattern, literal in enumerate(literals)
                if row.startswith(literal, at)
            ]
            if kind == "OVERLAPPING" or not here:
                matches += here
                at += 1
            else:
                matches.append(
                    here[0] if kind == "LEFTMOST_FIRST" else max(here, key=lambda m: m[3])
                )
                at = matches[-1][3]
    return sorted(matches, key=lambda m: (m[0], m[3], m[2], m[1]))


def on_text(change: Callable[[str], str]) -> Change:
    return lambda row: change(row.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def strip_accents(text: str) -> str:
    kept = (c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")
    return unicodedata.normalize("NFC", "".join(kept))


def decode(row: bytes, encoding: str) -> bytes | None:
    """None for a bad row."""
    if encoding == "ENCODING_HEX":
        valid = len(row) % 2 == 0 and re.fullmatch(rb"[0-9a-fA-F]*", row)
        return binascii.unhexlify(row) if valid else None
    if encoding == "ENCODING_PERCENT":
        stray = re.search(rb"%(?![0-9a-fA-F]{2})", row)
        return None if stray else urllib.parse.unquote_to_bytes(row)
    extra = b"-_" if encoding == "ENCODING_BASE64_URL" else b"+/"
    digits = row.rstrip(b"=")
    valid = len(digits) % 4 != 1 and len(row) - len(digits) in (0, -len(digits) % 4)
    if not valid or not re.fullmatch(b"[%bA-Za-z0-9]*" % extra, digits):
        return None
    return base64.b64decode(digits + b"==", extra)


@functools.cache
def _levenshtein() -> Any:
    return pytest.importorskip("rapidfuzz.distance.Levenshtein")


def distance(left: bytes, right: bytes) -> int:
    return _levenshtein().distance(*(row.decode(errors="surrogateescape") for row in (left, right)))


def nearest(
    rows: list[bytes], candidates: list[bytes], top_k: int = 1, max_distance: int = 2**31
) -> list[Hit]:
    hits = []
    for number, row in enumerate(rows):
        ranked = sorted((distance(row, other), index) for index, other in enumerate(candidates))
        hits += [(number, index, far) for far, index in ranked[: top_k or 1] if far <= max_distance]
    return hits
