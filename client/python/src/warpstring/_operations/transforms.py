"""Operations that give new strings."""

from collections.abc import Sequence
from typing import Any, cast

from .. import _arrow
from .. import steps as step_makers
from .._call import Arrays, Call, Plan, ask
from .._column import StringColumn
from .._patterns import Patterns
from ..steps import Replacements, Step
from . import ColumnInKind, Data, SameData


def _apply(data: Data, steps: Sequence[Step], to_bytes: bool) -> Plan[Any]:
    column = StringColumn(data)
    if len(steps) == 1 and isinstance(steps[0], list | tuple):  # As other methods take them.
        steps = steps[0]
    text = column.is_text and not to_bytes

    def check_utf8(rows: range, arrays: Arrays) -> Arrays:
        column.checked(_arrow.strings(arrays["offsets"], arrays["data"], text))
        return arrays

    is_small = not _arrow.is_large(column.chunks[0].type)
    call = Call("Transform", {"input": column.rows}, steps=steps, small_offsets=is_small)
    if not all(step._keeps_utf8 for step in call.steps):
        call.refine = check_utf8
    reply = yield from ask(column, call)
    return column.kind.changed(column.strings(reply.arrays["offsets"], reply.arrays["data"], text))


def transform(data: SameData, *steps: Step) -> Plan[SameData]:
    """Each row after the steps, which come from `warpstring.steps`."""
    return cast(SameData, (yield from _apply(data, steps, to_bytes=False)))


def transform_to_bytes(data: Data, *steps: Step) -> Plan[ColumnInKind]:
    """Each row after the steps, as bytes even if it was text."""
    return _apply(data, steps, to_bytes=True)


def replace(
    data: SameData,
    patterns: Patterns | str,
    replacement: Replacements,
    *,
    steps: Sequence[Step] = (),
) -> Plan[SameData]:
    """Each row with its matches replaced. Give one replacement, or a list with one a pattern.

    A string goes in as it is. For a template that refers to groups, use `warpstring.rewrite`.
    """
    first = [steps] if isinstance(steps, Step) else steps
    return transform(data, *first, step_makers.replace(patterns, replacement))
