"""Operations on two columns."""

from collections.abc import Sequence

import numpy as np

from .. import _wire
from .._call import Arrays, Call, Plan, ask
from .._column import IntegerColumn, StringColumn
from .._errors import Error, fewer_rows_may_help
from .._rows import Rows
from ..steps import Step
from . import ColumnInKind, Data, TableInKind

_MOST_CANDIDATE_BYTES = 64 << 20  # Half of a server's default --max-request-bytes.


def edit_distance(left: Data, right: Data | str | bytes) -> Plan[ColumnInKind]:
    """The Levenshtein distance, in characters, of each row to its partner or to one string."""
    column = StringColumn(left)
    if isinstance(right, str | bytes):
        one = StringColumn([right]).rows.encode(range(1))
        head = b"".join(_wire.nest("EditDistanceRequest", "right", one))
        call = Call("EditDistance", {"left": column.rows}, head)
    else:
        other = StringColumn(right)
        column.pair_with(other)
        call = Call("EditDistance", {"left": column.rows, "right": other.rows}, row_weight=8)
    reply = yield from ask(column, call)
    return column.answer(reply.arrays["distances"].view(np.int32))


def multiply(left: Data, right: Data) -> Plan[ColumnInKind]:
    """The product of each pair of 32-bit integers, wrapping round."""
    column, other = IntegerColumn(left), IntegerColumn(right)
    column.pair_with(other)
    sides = {"left": column.integers(), "right": other.integers()}
    reply = yield from ask(column, Call("Multiply", sides, row_weight=0))
    return column.answer(reply.arrays["products"])


def _fewer_candidates_may_help(error: Error) -> bool:
    is_too_large = fewer_rows_may_help(error) and error.reason != "RESPONSE_TOO_LARGE"
    return is_too_large or error.reason == "ROW_TOO_COSTLY"


def _best_of_both(old: Arrays, new: Arrays, top_k: int) -> Arrays:
    both = {name: np.concatenate([old[name], new[name]]) for name in new}
    order = np.lexsort([both["candidate_rows"], both["distances"], both["rows"]])
    rows = both["rows"][order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return {name: array[order[ranks < top_k]] for name, array in both.items()}


def _nearest_in_parts(
    column: StringColumn, candidates: Rows, head: bytes, steps: Sequence[Step], top_k: int
) -> Plan[Arrays]:
    """Asks about as many candidates at a time as the server takes, and keeps each row's best."""
    whole = Call("Nearest", {"candidates": candidates})
    unasked, most_weight = whole.rows, _MOST_CANDIDATE_BYTES
    best: Arrays = {}
    while unasked or not best:
        part, rest = whole.cut(unasked, most_weight)
        with_part = b"".join([head, *whole.encode_rows(part)])
        try:
            reply = yield from ask(
                column, Call("Nearest", {"input": column.rows}, with_part, steps)
            )
        except Error as error:
            if len(part) > 1 and _fewer_candidates_may_help(error):
                most_weight = whole.weight(part) // 2
                continue
            if error.row is not None and error.field.startswith("candidates"):
                error.row += part.start
            raise
        found = reply.arrays
        found["candidate_rows"] = found["candidate_rows"].astype(np.int64) + part.start
        best, unasked = _best_of_both(best, found, top_k) if best else found, rest
    return best


def nearest(
    data: Data,
    candidates: Data,
    *,
    top_k: int = 1,
    max_distance: int | None = None,
    steps: Sequence[Step] = (),
) -> Plan[TableInKind]:
    """A table of the `row`, `candidate` and `distance` of those fewest edits from each row.

    `candidate` is a position among the candidates, and ties go to the first. Steps apply to both.
    """
    if top_k < 1:
        raise ValueError(f"top_k must be at least 1, not {top_k}")
    column, others = StringColumn(data), StringColumn(candidates)
    head = _wire.encode("NearestRequest", top_k=top_k, max_distance=max_distance)
    with others.numbering_errors(candidates=True):
        best = yield from _nearest_in_parts(column, others.rows, head, steps, top_k)
    return column.table(
        {
            "row": column.positions(best["rows"]),
            "candidate": others.positions(best["candidate_rows"]),
            "distance": best["distances"].view(np.int32),
        }
    )
