"""Seeded chains of steps, with what each makes of some rows."""

import functools
import hmac
import random
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import oracles
from oracles import ENCODERS, on_text

from .patterns import Match, make_patterns
from .texts import as_text, same_in_every_unicode

Fields = dict[str, Any]


class Refusal(NamedTuple):
    """An error that a request must get. No reason stands for any."""

    code: str
    reason: str | None = None
    row: int | None = None


class Step(NamedTuple):
    fields: Fields
    change: Callable[[bytes], bytes | Refusal]
    features: frozenset[str] = frozenset()


def _byte_step(dice: random.Random, _: Sequence[bytes]) -> Step:
    delta, table = dice.randint(-300, 300), dice.randbytes(256)
    added = oracles.add_bytes(bytes(range(256)), delta)
    return dice.choice(
        [
            Step({"add_bytes": {"delta": delta}}, lambda row: row.translate(added)),
            Step({"translate": {"table": table}}, lambda row: row.translate(table)),
            Step({"upper": {"ascii_only": True}}, bytes.upper),
            Step({"lower": {"ascii_only": True}}, bytes.lower),
            Step({"reverse_complement": {}}, lambda row: row.translate(oracles.COMPLEMENTS)[::-1]),
        ]
    )


def _text_step(dice: random.Random, _: Sequence[bytes]) -> Step:
    start, stop = (dice.choice([None, dice.randint(-40, 40)]) for _ in range(2))
    return dice.choice(
        [
            Step({"trim": {}}, on_text(str.strip)),
            Step({"collapse_whitespace": {}}, on_text(lambda text: " ".join(text.split()))),
            Step({"reverse": {}}, on_text(lambda text: text[::-1])),
            Step({"slice": {"start": start, "stop": stop}}, on_text(lambda text: text[start:stop])),
        ]
    )


def _unicode_step(dice: random.Random, rows: Sequence[bytes]) -> Step:
    if not same_in_every_unicode(rows):
        return _byte_step(dice, rows)
    form = dice.choice(["NFC", "NFD", "NFKC", "NFKD"])
    normalize = on_text(functools.partial(unicodedata.normalize, form))
    return dice.choice(
        [
            Step({"upper": {}}, on_text(str.upper)),
            Step({"lower": {}}, on_text(str.lower)),
            Step({"casefold": {}}, on_text(str.casefold)),
            Step({"strip_accents": {}}, on_text(oracles.strip_accents)),
            Step({"normalize": {"form": f"NORMAL_FORM_{form}"}}, normalize),
        ]
    )


def _bit_step(dice: random.Random, _: Sequence[bytes]) -> Step:
    delta = dice.randint(-200, 200)
    start, target, count = (dice.randint(0, 24) for _ in range(3))

    def move(row: bytes) -> bytes | Refusal:
        if max(start, target) + count > 8 * len(row):
            return Refusal("OUT_OF_RANGE", "BITS_OUT_OF_RANGE")
        return oracles.move_bits(row[:6], start, count, target - start) + row[6:]

    return dice.choice(
        [
            Step({"shift_bits": {"delta": delta}}, lambda row: oracles.shift_bits(row, delta)),
            Step({"rotate_bits": {"delta": delta}}, lambda row: oracles.rotate_bits(row, delta)),
            Step({"move_bits": {"start": start, "count": count, "delta": target - start}}, move),
        ]
    )


def _encode_step(dice: random.Random, _: Sequence[bytes]) -> Step:
    encoding = dice.choice(list(ENCODERS))
    return Step({"encode": {"encoding": encoding}}, ENCODERS[encoding])


def _decode_step(encoding: str, keep_invalid: bool) -> Step:
    def decode(row: bytes) -> bytes | Refusal:
        if (decoded := oracles.decode(row, encoding)) is not None:
            return decoded
        return row if keep_invalid else Refusal("INVALID_ARGUMENT", "BAD_ENCODING")

    return Step({"decode": {"encoding": encoding, "keep_invalid": keep_invalid}}, decode)


def _replacement(dice: random.Random, groups: int) -> Fields:
    group = dice.randint(1, groups) if groups and dice.random() < 0.4 else 0
    references = [f"\\{number}" for number in range(1 if group else 0, groups + 1)]
    pseudonym = {
        "key": dice.randbytes(dice.choice([1, 32, 100])),
        "prefix": dice.choice(["", "ip-"]),
        "hex_digits": dice.choice([0, 1, 7, 64]),
    }
    kinds = [
        {"text": dice.choice(["", "X", "[é]", "a longer text than most matches"])},
        {"data": dice.randbytes(dice.randint(0, 5))},
        {"mask": dice.choice(["*", "█", ""])},
        {"rewrite": "".join(dice.choices([*references, "<", "\\\\", "é"], k=4))},
        {"pseudonym": pseudonym},
    ]
    return dice.choice(kinds) | ({"group": group} if group else {})


def _replace(row: bytes, matches: Sequence[Match], replacements: Sequence[Fields]) -> bytes:
    parts, done = [], 0
    for match in matches:
        how = replacements[match.pattern % len(replacements)]
        spans = [(match.start, match.end), *match.groups]
        start, end = spans[how.get("group", 0)]
        if start >= 0:
            parts += [row[done:start], _substitute(how, row[start:end], row, spans)]
            done = end
    return b"".join(parts) + row[done:]


def _substitute(how: Fields, old: bytes, row: bytes, spans: Sequence[tuple[int, int]]) -> bytes:
    def expand(escape: re.Match[bytes]) -> bytes:
        return escape[1] if escape[1] == b"\\" else row[slice(*spans[int(escape[1])])]

    if "mask" in how:
        return how["mask"].encode() * len(as_text(old))
    if "rewrite" in how:
        return re.sub(rb"\\(.)", expand, how["rewrite"].encode())
    if pseudonym := how.get("pseudonym"):
        digits = hmac.digest(pseudonym["key"], old, "sha256").hex()
        return (pseudonym["prefix"] + digits[: pseudonym["hex_digits"] or 16]).encode()
    return how["data"] if "data" in how else how["text"].encode()


def _replace_step(dice: random.Random, rows: Sequence[bytes]) -> Step:
    patterns = make_patterns(dice, rows, overlap=False)
    groups = [len(patterns.group_names(pattern)) for pattern in range(patterns.count)]
    replacements = [_replacement(dice, count) for count in dice.choice([groups, [min(groups)]])]
    return Step(
        {"replace": {"patterns": patterns.request(), "replacements": replacements}},
        lambda row: _replace(row, patterns.search(row)[0], replacements),
        frozenset(patterns.features().union(*replacements)),
    )


_MAKERS = [_byte_step, _text_step, _unicode_step, _bit_step, _encode_step, _replace_step]
_ODDS = [3, 3, 4, 2, 1, 5]


@dataclass
class Chain:
    """A row that a step refuses is empty from then on."""

    inputs: list[bytes]
    outputs: list[bytes]
    sizes: list[int]  # The most bytes that each row has on its way.
    steps: list[Fields] = field(default_factory=list)
    refusals: dict[int, Refusal] = field(default_factory=dict)
    features: set[str] = field(default_factory=set)

    def add(self, step: Step) -> None:
        self.steps.append(step.fields)
        self.features |= {*step.fields, *step.features}
        for index, result in enumerate(map(step.change, self.outputs)):
            if isinstance(result, Refusal):
                self.refusals.setdefault(index, result)
            self.outputs[index] = b"" if index in self.refusals else result
            self.sizes[index] = max(self.sizes[index], len(self.outputs[index]))


def make_chain(dice: random.Random, rows: list[bytes], length: int) -> Chain:
    encoding = dice.choice(list(ENCODERS)) if length > 0 and dice.random() < 0.15 else None
    if encoding:
        rows = [ENCODERS[encoding](row) if dice.random() < 0.9 else row for row in rows]
    chain = Chain(rows, list(rows), [*map(len, rows)])
    if encoding:
        chain.add(_decode_step(encoding, keep_invalid=dice.random() < 0.5))
    limit = 2 * sum(chain.sizes) + 10_000  # Later oracles must stay quick.
    while len(chain.steps) < length and sum(map(len, chain.outputs)) < limit:
        chain.add(dice.choices(_MAKERS, _ODDS)[0](dice, chain.outputs))
    return chain
