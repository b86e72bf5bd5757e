"""Sets of patterns, and what a client remembers about sending them."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from . import _wire
from ._errors import checked_text

MatchKind: TypeAlias = Literal["leftmost_longest", "leftmost_first", "overlapping"]

# An id would save next to nothing.
_SMALL_BYTES = 256
_LONGEST_RUN = 255


class Patterns:
    """A set from `literals`, `regexes` or `named`. Threads and clients may share one."""

    def __init__(self, encoded: bytes, count: int | None, has_labels: bool, is_text: bool) -> None:
        self._encoded = encoded
        self._count = count  # None for a named set.
        self._has_labels = has_labels
        self._is_text = is_text  # Whether every match is known to be whole characters.
        self._sending = Sending(encoded, count is not None and len(encoded) > _SMALL_BYTES)

    def __reduce__(self) -> tuple[Any, ...]:
        return Patterns, (self._encoded, self._count, self._has_labels, self._is_text)

    def __repr__(self) -> str:
        if self._count is None:
            return f"named({_wire.decode('Patterns', self._encoded).name!r})"
        return f"<{self._count} patterns>"


class Sending:
    """Decides whether a call carries a set's patterns or its id.

    Patterns sent after a miss go to the next replica in turn, not to the one that lacked them,
    which could so miss for ever. While misses keep coming, each therefore makes a longer run of
    calls carry the patterns, until one run spans all replicas.
    """

    def __init__(self, in_full: bytes, is_large: bool) -> None:
        self.in_full = in_full
        self.is_large = is_large
        self.by_id = b""
        self._lock = threading.Lock()
        self._references = 0
        self._references_at_miss = 0
        self._run_left = 0
        self._next_run = 0

    def learn(self, set_id: str) -> None:
        if self.is_large and not self.by_id:
            self.by_id = _wire.encode("Patterns", id=set_id)

    def refer(self) -> int:
        """A number for a call that is to carry the id, or else 0."""
        with self._lock:
            if not self.by_id:
                return 0
            if self._run_left > 0:
                self._run_left -= 1
                return 0
            self._references += 1
            return self._references

    def note_miss(self, reference: int) -> None:
        with self._lock:
            if reference <= self._references_at_miss:  # Calls in flight together count once.
                return
            if reference - self._references_at_miss > _LONGEST_RUN:
                self._next_run = 0
            self._references_at_miss = self._references
            self._run_left = self._next_run
            self._next_run = min(2 * self._next_run + 1, _LONGEST_RUN)


def _listed(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes):
        values = [values]
    listed = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    for index, value in enumerate(listed):
        if isinstance(value, str):
            checked_text(value, what, index)
        elif not isinstance(value, bytes):
            raise TypeError(f"{what} {index} is {type(value).__name__}, not a string")
    return listed


def _labelled(patterns: Any, labels: Iterable[str] | None) -> tuple[list[Any], list[str]]:
    if isinstance(patterns, Mapping):
        if labels is not None:
            raise TypeError("give labels as the dict's keys or as `labels`, not both")
        patterns, labels = patterns.values(), patterns.keys()
    return _listed(patterns, "pattern"), [] if labels is None else _listed(labels, "label")


def literals(
    patterns: Iterable[str] | Iterable[bytes] | Mapping[str, str] | Mapping[str, bytes],
    *,
    labels: Iterable[str] | None = None,
    ignore_case: bool = False,
    whole_word: bool = False,
    match_kind: MatchKind = "leftmost_longest",
) -> Patterns:
    """A set of strings to find as they are. A dict maps labels to them."""
    listed, names = _labelled(patterns, labels)
    is_text = all(isinstance(pattern, str) for pattern in listed)
    if not is_text:
        listed = [each.encode() if isinstance(each, str) else each for each in listed]
    encoded = _wire.encode(
        "Patterns",
        **{"literals" if is_text else "binary_literals": listed},
        labels=names,
        ignore_case=ignore_case,
        whole_word=whole_word,
        match_kind=_wire.enum_value("MatchKind", "match_kind", match_kind),
    )
    return Patterns(encoded, len(listed), bool(names), is_text)


def regexes(
    patterns: Iterable[str] | Mapping[str, str],
    *,
    labels: Iterable[str] | None = None,
    ignore_case: bool = False,
    whole_word: bool = False,
    binary: bool = False,
) -> Patterns:
    """A set of regexes in RE2's syntax. A dict maps labels to them. `binary` runs on bytes."""
    listed, names = _labelled(patterns, labels)
    options = {"ignore_case": ignore_case, "whole_word": whole_word, "binary": binary}
    encoded = _wire.encode("Patterns", regexes=listed, labels=names, **(options if listed else {}))
    return Patterns(encoded, len(listed), bool(names), is_text=False)


def named(name: str) -> Patterns:
    """The current version of the set NAME.json in the server's --patterns-dir."""
    if not name:
        raise ValueError("the name of a pattern set must not be empty")
    encoded = _wire.encode("Patterns", name=checked_text(name, "the name"))
    return Patterns(encoded, None, has_labels=True, is_text=False)


def as_patterns(patterns: Patterns | str) -> Patterns:
    if isinstance(patterns, Patterns):
        return patterns
    if isinstance(patterns, str):
        return regexes([patterns])
    raise TypeError(
        "patterns must be one regex as a str, or come from warpstring.literals, regexes or named,"
        f" not {type(patterns).__name__}"
    )
