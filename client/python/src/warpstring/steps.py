"""Changes to every row, which run on the server in order.

A character is a code point, or one byte that is not UTF-8. Bit 0 is the top bit of byte 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from . import _wire
from ._patterns import Patterns, as_patterns
from ._replacements import Replacement, text

Encoding: TypeAlias = Literal["base64", "base64_url", "hex", "percent"]
Replacements: TypeAlias = Replacement | str | bytes | Sequence[Replacement | str | bytes]

_MOST_POSITION = 2**31 - 1


@dataclass(frozen=True)
class Step:
    """From one of this module's functions."""

    name: str
    _encoded: bytes = field(repr=False)  # For `replace`, a Replace message without its patterns.
    _keeps_utf8: bool = field(repr=False)
    _patterns: Patterns | None = field(default=None, repr=False)


def _text_step(name: str, **fields: object) -> Step:
    return Step(name, _wire.encode("Step", **{name: fields}), True)


def _byte_step(name: str, **fields: object) -> Step:
    return Step(name, _wire.encode("Step", **{name: fields}), False)


def upper(*, ascii_only: bool = False) -> Step:
    """Python's `str.upper`."""
    return _text_step("upper", ascii_only=ascii_only)


def lower(*, ascii_only: bool = False) -> Step:
    """Python's `str.lower`."""
    return _text_step("lower", ascii_only=ascii_only)


def casefold() -> Step:
    """Python's `str.casefold`."""
    return _text_step("casefold")


def normalize(form: Literal["NFC", "NFD", "NFKC", "NFKD"] = "NFC") -> Step:
    """Python's `unicodedata.normalize`."""
    return _text_step("normalize", form=_wire.enum_value("NormalForm", "form", form))


def strip_accents() -> Step:
    """NFD, without the characters of category Mn, and then NFC."""
    return _text_step("strip_accents")


def trim() -> Step:
    """Python's `s.strip()`."""
    return _text_step("trim")


def collapse_whitespace() -> Step:
    """Python's `" ".join(s.split())`."""
    return _text_step("collapse_whitespace")


def slice(start: int | None = None, stop: int | None = None) -> Step:
    """Python's `s[start:stop]`."""

    def clamped(position: int | None) -> int | None:  # No row is so long that it matters.
        return None if position is None else max(-_MOST_POSITION, min(position, _MOST_POSITION))

    return _text_step("slice", start=clamped(start), stop=clamped(stop))


def reverse() -> Step:
    """Python's `s[::-1]`."""
    return _text_step("reverse")


def replace(patterns: Patterns | str, replacement: Replacements) -> Step:
    """Replaces each match. Give one replacement for all patterns, or a list with one for each."""
    found = as_patterns(patterns)
    given: Sequence[Any] = replacement if isinstance(replacement, list | tuple) else [replacement]
    each = [one if isinstance(one, Replacement) else text(one) for one in given]
    parts = [_wire.nest("Replace", "replacements", [one._encoded]) for one in each]
    keeps_utf8 = found._is_text and all(one._is_text for one in each)
    return Step("replace", b"".join(map(b"".join, parts)), keeps_utf8, found)


def add_bytes(delta: int) -> Step:
    """Adds to each byte, modulo 256."""
    return _byte_step("add_bytes", delta=delta % 256)


def translate(table: bytes) -> Step:
    """Replaces each byte `b` with `table[b]`. `bytes.maketrans` makes such a table."""
    return _byte_step("translate", table=bytes(table))


def reverse_complement() -> Step:
    """The other strand of DNA, with IUPAC codes."""
    return _byte_step("reverse_complement")


def encode(encoding: Encoding = "base64") -> Step:
    """Writes each row in an encoding of RFC 4648 or RFC 3986."""
    return _text_step("encode", encoding=_wire.enum_value("Encoding", "encoding", encoding))


def decode(encoding: Encoding = "base64", *, keep_invalid: bool = False) -> Step:
    """The inverse of `encode`. A bad row fails the call, or with `keep_invalid` stays as it is."""
    number = _wire.enum_value("Encoding", "encoding", encoding)
    return _byte_step("decode", encoding=number, keep_invalid=keep_invalid)


def shift_bits(delta: int) -> Step:
    """Shifts towards the row's end if `delta` is positive. Zeros come in."""
    return _byte_step("shift_bits", delta=delta)


def rotate_bits(delta: int) -> Step:
    """The same, wrapping round."""
    return _byte_step("rotate_bits", delta=delta)


def move_bits(start: int, count: int, delta: int) -> Step:
    """Copies `count` bits from `start` to `start + delta`, as memmove would."""
    return _byte_step("move_bits", start=start, count=count, delta=delta)
