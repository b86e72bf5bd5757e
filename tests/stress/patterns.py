"""Seeded pattern sets, with their matches as Python's `re` and `find` give them."""

import functools
import itertools
import json
import random
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .texts import as_bytes, as_text, familiar, is_utf8, log_uniform

# None can match the empty string, where `re` and RE2 part ways.
_REGEXES = [
    r"\d+",
    r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})",
    r"(?P<user>\w+)@(\w+)\.com",
    r"(\w+)=(\d+)",
    r"\b(cat)(s)?\b",
    r"(a|ab)(c|bcd)?",
    r"(?:(a)|(b))+c",
    r"((GET)|(POST)) (x?)",
    r"^\w+",
    r"[A-Z][a-z]+",
    r"a+?b",
    r"[ACGT]{4}(N|a)",
    r"A[ACGT]{14}TT",
    r"[0-9a-f]{6}",
    r" ( +)",
]
# On invalid UTF-8 these agree only in `binary`.
_REGEXES_OF_ANY_CHARACTER = [r"a(.{0,8})c", r"=([^ ,]+)", r"[^\w ]{2}", r"e.{12}\d"]
_FOREIGN_REGEXES = [r"(é|ß)(\w)?", r"[α-ωΑ-Ω]+", r"世(界)|😀"]

_NAMED_SETS: dict[str, dict[str, Any]] = {
    "words": {"literals": ["error", "disk", "cat", "cats", "ab"], "labels": [*"vwxyz"]},
    "fields": {"regexes": [_REGEXES[1], r"(\w{1,20})=(\d{1,20})"]},
}

Span = tuple[int, int]


class Match(NamedTuple):
    start: int
    end: int
    pattern: int
    groups: tuple[Span, ...] = ()


def write_named_sets(folder: Path) -> None:
    folder.mkdir()
    for name, fields in _NAMED_SETS.items():
        (folder / f"{name}.json").write_text(json.dumps(fields))


@functools.cache
def _simple_fold(character: str) -> str:
    return next((c for c in (character.casefold(), character.lower()) if len(c) == 1), character)


def _is_word(character: str) -> bool:
    category = unicodedata.category(character)
    unspaced = unicodedata.name(character, "").startswith(("CJK", "HIRAGANA"))
    return (category[0] in "LM" or category == "Nd" or character == "_") and not unspaced


@dataclass
class PatternSet:
    fields: dict[str, Any]
    name: str | None = None

    def __post_init__(self) -> None:
        self.labels: Sequence[str] = self.fields.get("labels", ())
        self.regexes = [self._compile(regex) for regex in self.fields.get("regexes", ())]
        self.literals = self.fields.get("literals") or self.fields.get("binary_literals", [])
        self.count = len(self.regexes) + len(self.literals)
        self._on_bytes = "binary_literals" in self.fields or "binary" in self.fields

    def request(self) -> dict[str, Any]:
        return {"name": self.name} if self.name else self.fields

    def features(self) -> set[str]:
        return {*self.request(), self.fields.get("match_kind", "")} - {"", "match_kind"}

    def group_names(self, pattern: int) -> list[str]:
        if not self.regexes:
            return []
        names = {number: name for name, number in self.regexes[pattern].groupindex.items()}
        return [names.get(group + 1, "") for group in range(self.regexes[pattern].groups)]

    def search(self, row: bytes) -> tuple[list[Match], list[Match]]:
        """The matches in the order of a reply, and the first occurrence of each pattern."""
        text = row if self._on_bytes else as_text(row)
        found = self._search_regexes(text) if self.regexes else self._search_literals(text)
        if len(text) == len(row):
            return found
        at = [0, *itertools.accumulate(map(len, map(as_bytes, text))), -1]

        def in_bytes(match: Match) -> Match:
            groups = tuple((at[start], at[end]) for start, end in match.groups)
            return Match(at[match.start], at[match.end], match.pattern, groups)

        return [*map(in_bytes, found[0])], [*map(in_bytes, found[1])]

    def _compile(self, regex: str) -> re.Pattern[Any]:
        if "whole_word" in self.fields:
            regex = rf"\b(?:{regex})\b"
        flags = re.ASCII | (re.IGNORECASE if "ignore_case" in self.fields else 0)
        return re.compile(regex.encode() if "binary" in self.fields else regex, flags)

    def _search_regexes(self, text: Any) -> tuple[list[Match], list[Match]]:
        def following(pattern: int, start: int) -> Iterator[Match]:
            if hit := self.regexes[pattern].search(text, start):
                yield Match(*hit.span(), pattern, hit.regs[1:])

        firsts = [match for pattern in range(self.count) for match in following(pattern, 0)]
        matches, ahead = [], firsts
        while ahead:
            matches.append(min(ahead, key=lambda match: (match.start, match.pattern)))
            end = matches[-1].end
            passed = (match.pattern for match in ahead if match.start < end)
            renewed = [match for pattern in passed for match in following(pattern, end)]
            ahead = [match for match in ahead if match.start >= end] + renewed
        return matches, firsts

    def _fold(self, text: Any) -> Any:
        if "ignore_case" not in self.fields:
            return text
        return text.lower() if self._on_bytes else "".join(map(_simple_fold, text))

    def _search_literals(self, text: Any) -> tuple[list[Match], list[Match]]:
        folded, whole_word = self._fold(text), "whole_word" in self.fields
        occurrences = []
        for pattern, literal in enumerate(self._folded_literals):
            start = -1
            while (start := folded.find(literal, start + 1)) >= 0:
                end = start + len(literal)
                neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
                if not (whole_word and any(map(_is_word, neighbours))):
                    occurrences.append(Match(start, end, pattern))
        firsts = [next(same) for _, same in itertools.groupby(occurrences, lambda m: m.pattern)]
        kind = self.fields.get("match_kind")
        if kind == "MATCH_KIND_OVERLAPPING":
            return sorted(occurrences, key=lambda m: (m.end, m.start, m.pattern)), firsts
        longest = kind != "MATCH_KIND_LEFTMOST_FIRST"
        matches: list[Match] = []
        for match in sorted(occurrences, key=lambda m: (m.start, -m.end * longest, m.pattern)):
            if not matches or match.start >= matches[-1].end:
                matches.append(match)
        return matches, firsts

    @functools.cached_property
    def _folded_literals(self) -> list[Any]:
        return [self._fold(literal) for literal in self.literals]


def _excerpts(dice: random.Random, rows: Sequence[bytes], count: int) -> list[bytes]:
    whole = b"".join(rows) + b"never empty"
    starts = (dice.randrange(len(whole)) for _ in range(count))
    return [whole[start : start + log_uniform(dice, 2, 24)] for start in starts]


def _literal_fields(dice: random.Random, rows: Sequence[bytes], overlap: bool) -> dict[str, Any]:
    many = max(map(len, rows)) < 2000 and dice.random() < 0.1
    excerpts = _excerpts(dice, rows, log_uniform(dice, 1, 400 if many else 8))
    kinds = ["LEFTMOST_LONGEST", "LEFTMOST_FIRST"] + ["OVERLAPPING"] * overlap
    fields: dict[str, Any] = {"match_kind": f"MATCH_KIND_{dice.choice(kinds)}"}
    options = ["ignore_case"]
    if dice.random() < 0.3:
        fields["binary_literals"] = excerpts
    else:
        fields["literals"] = [e.decode() for e in excerpts if is_utf8(e)] + ["cat", "aa", "οδός"]
        options = ["ignore_case", "whole_word"] if familiar([*rows, *excerpts]) else []
    return fields | {option: True for option in options if dice.random() < 0.3}


def _regex_fields(dice: random.Random, rows: Sequence[bytes]) -> dict[str, Any]:
    odds = {"binary": 0.3, "whole_word": 0.15, "ignore_case": 0.2}
    fields: dict[str, Any] = {option: True for option, p in odds.items() if dice.random() < p}
    if any(letter.encode() in row for letter in "ſ\u212a" for row in rows):
        fields.pop("ignore_case", None)  # Only RE2 folds these two into ASCII.
    choices = list(_REGEXES)
    if "binary" in fields or all(map(is_utf8, rows)):
        choices += _REGEXES_OF_ANY_CHARACTER
    if not fields:
        choices += _FOREIGN_REGEXES
    if max(map(len, rows)) > 1000:  # `re` would take quadratic time.
        choices = [regex.replace("+", "{1,20}") for regex in choices]
    for excerpt in _excerpts(dice, rows, 6):
        if excerpt.isalnum():
            choices.append(f"({excerpt.decode()})(\\w{{0,3}})")
    return fields | {"regexes": dice.sample(choices, log_uniform(dice, 1, 6))}


def make_patterns(dice: random.Random, rows: Sequence[bytes], overlap: bool) -> PatternSet:
    """A set that is likely to match the rows, and on which Python and the contract agree."""
    if dice.random() < 0.08:
        name = dice.choice(list(_NAMED_SETS))
        return PatternSet(_NAMED_SETS[name], name)
    regexes = dice.random() < 0.5
    fields = _regex_fields(dice, rows) if regexes else _literal_fields(dice, rows, overlap)
    if dice.random() < 0.3:
        fields["labels"] = [f"{dice.getrandbits(32):x}" for _ in range(PatternSet(fields).count)]
    return PatternSet(fields)
