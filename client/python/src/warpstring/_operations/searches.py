"""Operations that find patterns. In each, a `str` in the place of the patterns is one regex."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from .. import _arrow, _wire
from .._arrow import ArrowArray
from .._call import Arrays, Call, Plan, Reply, ask
from .._column import StringColumn
from .._patterns import Patterns, as_patterns
from .._wire import Array
from ..steps import Step
from . import ColumnInKind, Data, TableInKind

Report: TypeAlias = Literal[
    "matches", "first_pattern", "rows", "row_patterns", "row_counts", "pattern_counts"
]
Unit: TypeAlias = Literal["bytes", "characters", "utf16"]

_COLUMNS = {
    "matches": ("row", "pattern", "start", "end"),
    "first_pattern": ("row", "pattern", "start", "end"),
    "rows": ("row",),
    "row_patterns": ("row", "pattern"),
    "row_counts": ("row", "count"),
    "pattern_counts": ("pattern", "count"),
}
# The most that a row adds to those reports that have one entry for it or none.
_ENTRY_BYTES = {"rows": 4, "row_counts": 12, "first_pattern": 16}


def _search_call(
    column: StringColumn, patterns: Patterns | str, report: str, steps: Sequence[Step], **more: Any
) -> Call:
    head = _wire.encode(
        "SearchRequest", report=_wire.enum_value("Report", "report", report), **more
    )
    call = Call("Search", {"input": column.rows}, head, steps, as_patterns(patterns))
    if report in _ENTRY_BYTES and not more.get("groups"):
        call.row_weight += _ENTRY_BYTES[report]
        call.weighs_result = True
    return call


def _find(
    column: StringColumn, patterns: Patterns | str, report: str, steps: Sequence[Step], **more: Any
) -> Plan[Reply]:
    return ask(column, _search_call(column, patterns, report, steps, **more))


def _for_each_row(
    data: Data, patterns: Patterns | str, steps: Sequence[Step], counts: bool
) -> Plan[ColumnInKind]:
    """Each row's count, or whether it has a match. The pieces fill those in side by side."""

    def refine(rows: range, arrays: Arrays) -> Arrays:
        values = np.zeros(len(rows), np.int64 if counts else bool)
        values[arrays["rows"].astype(np.intp)] = arrays["counts"] if counts else True
        return {"values": values}

    column = StringColumn(data)
    call = _search_call(column, patterns, "row_counts" if counts else "rows", steps)
    call.refine = refine
    reply = yield from ask(column, call)
    return column.answer(reply.arrays["values"])


def _labels(reply: Reply, pattern_ids: Array) -> ArrowArray:
    distinct, places = np.unique(pattern_ids, return_inverse=True)
    labels = _arrow.from_objects([reply.rest.labels.get(each) for each in distinct.tolist()])
    return labels.take(_arrow.numbers(places))


def search(
    data: Data,
    patterns: Patterns | str,
    *,
    report: Report = "matches",
    groups: bool = False,
    unit: Unit | None = None,
    steps: Sequence[Step] = (),
) -> Plan[TableInKind]:
    """A table of matches, with `row`, `pattern`, `start` and `end`; or what `report` asks for.

    A set with labels adds `label`, and `groups` adds the lists `group_starts` and `group_ends`.
    Positions count characters in text and bytes in binary data, unless `unit` says otherwise.
    """
    column, patterns = StringColumn(data), as_patterns(patterns)
    if report not in _COLUMNS:
        raise ValueError(f"report must be one of {', '.join(_COLUMNS)}, not {report!r}")
    if unit is None and column.is_text and "start" in _COLUMNS[report]:
        unit = "characters"
    position_unit = unit and _wire.enum_value("PositionUnit", "unit", unit)
    reply = yield from _find(
        column, patterns, report, steps, groups=groups, position_unit=position_unit
    )
    arrays = reply.arrays
    ids, counts = arrays["pattern_ids"].view(np.int32), arrays["counts"].view(np.int64)
    if report == "pattern_counts":  # Each piece has counted for itself.
        ids, places = np.unique(ids, return_inverse=True)
        piece_counts, counts = counts, np.zeros(len(ids), np.int64)
        np.add.at(counts, places, piece_counts)
    found = {
        "row": column.positions(arrays["rows"]),
        "pattern": ids,
        "start": arrays["starts"].view(np.int32),
        "end": arrays["ends"].view(np.int32),
        "count": counts,
    }
    table = {}
    for name in _COLUMNS[report]:
        table[name] = found[name]
        if name == "pattern" and patterns._has_labels:
            table["label"] = _labels(reply, ids)
    if groups:
        offsets = arrays["group_offsets"] if len(ids) else np.zeros(1, np.int64)
        table |= {n: _arrow.lists(offsets, arrays[n]) for n in ("group_starts", "group_ends")}
    return column.table(table)


def contains(
    data: Data, patterns: Patterns | str, *, steps: Sequence[Step] = ()
) -> Plan[ColumnInKind]:
    """Whether each row has a match."""
    return _for_each_row(data, patterns, steps, counts=False)


def count(
    data: Data, patterns: Patterns | str, *, steps: Sequence[Step] = ()
) -> Plan[ColumnInKind]:
    """Each row's number of matches."""
    return _for_each_row(data, patterns, steps, counts=True)


def first_pattern(
    data: Data, patterns: Patterns | str, *, steps: Sequence[Step] = ()
) -> Plan[ColumnInKind]:
    """For each row, the index of the first pattern in the set that occurs in it, or null."""
    column = StringColumn(data)
    reply = yield from _find(column, patterns, "first_pattern", steps)
    ids = reply.arrays["pattern_ids"].view(np.int32)
    return column.kind.column(column.scatter(reply.arrays["rows"], ids))


def first_label(
    data: Data, patterns: Patterns, *, steps: Sequence[Step] = ()
) -> Plan[ColumnInKind]:
    """For each row, the label of the first pattern in the set that occurs in it, or null."""
    column, patterns = StringColumn(data), as_patterns(patterns)
    if not patterns._has_labels and patterns._count:
        raise ValueError("these patterns have no labels: give some, or use first_pattern")
    reply = yield from _find(column, patterns, "first_pattern", steps)
    rows = reply.arrays["rows"]
    labels = _labels(reply, reply.arrays["pattern_ids"])
    return column.kind.column(labels.take(column.scatter(rows, np.arange(len(rows)))))


def _group_texts(column: StringColumn, reply: Reply, groups: list[tuple[int, int]]) -> ArrowArray:
    """`groups` has pairs of a pattern and the index of one of its groups, in ascending order."""
    arrays = reply.arrays
    ids = arrays["pattern_ids"]
    rows = column.positions(arrays["rows"])
    starts = np.full(len(ids), -1, np.int32)
    ends = starts.copy()
    # A regex may use a name twice. Then the first such group that took part counts.
    while groups:
        first_of_each = dict(reversed(groups))
        groups = [(pattern, group) for pattern, group in groups if group != first_of_each[pattern]]
        by_pattern = np.full(max(*first_of_each, int(ids.max(initial=0))) + 1, -1)
        by_pattern[list(first_of_each)] = list(first_of_each.values())
        matches = np.flatnonzero((by_pattern[ids] >= 0) & (starts < 0))
        entries = arrays["group_offsets"][matches] + by_pattern[ids[matches]]
        starts[matches] = arrays["group_starts"][entries]
        ends[matches] = arrays["group_ends"][entries]
    took_part = starts >= 0
    rows, starts, ends = rows[took_part], starts[took_part], ends[took_part]
    texts = []
    for first, chunk in column.numbered_chunks():
        here = slice(*np.searchsorted(rows, [first, first + len(chunk)]))
        texts.append(_arrow.substrings(chunk, rows[here] - first, starts[here], ends[here]))
    return column.checked(texts[0] if len(texts) == 1 else pa.concat_arrays(texts))


def extract(data: Data, patterns: Patterns | str) -> Plan[TableInKind]:
    """A table with, for each row, the capture groups of the first regex that occurs in it.

    Columns take the groups' names, or else their numbers. Unless there is just one regex, `pattern`
    says which one matched, and `label` gives its label.
    """
    column, patterns = StringColumn(data), as_patterns(patterns)
    # Only a search of no rows names the groups of all patterns, so that columns never come and go.
    whole_set = yield from _find(StringColumn([]), patterns, "first_pattern", (), groups=True)
    reply = yield from _find(column, patterns, "first_pattern", (), groups=True)
    names = {**whole_set.rest.group_names, **reply.rest.group_names}
    columns: dict[str, list[tuple[int, int]]] = {}
    for pattern in sorted(names):
        for index, name in enumerate(names[pattern].names):
            columns.setdefault(name or str(index + 1), []).append((pattern, index))
    if not columns:
        raise ValueError("extract needs a regex with a capture group")
    table = {}
    if patterns._count != 1:
        rows, ids = reply.arrays["rows"], reply.arrays["pattern_ids"].view(np.int32)
        table["pattern"] = column.scatter(rows, ids)
        if patterns._has_labels:
            table["label"] = _labels(reply, ids).take(column.scatter(rows, np.arange(len(rows))))
    for name, groups in columns.items():
        while name in table:
            name += "_"
        table[name] = _group_texts(column, reply, groups)
    return column.table(table, aligned=True)
