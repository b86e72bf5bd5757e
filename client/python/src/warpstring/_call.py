"""What operations ask of the server, apart from how it gets there.

An operation is a generator that yields each call and is sent its reply, or thrown its error. So it
is written once for blocking clients, asyncio and streams.
"""

import bisect
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from . import _wire
from ._column import Column
from ._errors import NotFoundError
from ._patterns import Patterns, Sending
from ._rows import Integers, Rows
from ._wire import Array, Message, Part
from .steps import Step

R = TypeVar("R")
Arrays: TypeAlias = dict[str, Array]


@dataclass
class Reply:
    arrays: Arrays
    rest: Message  # The response without its arrays.


@dataclass
class Call:
    method: str
    # The request's fields that are cut into pieces, all at the same rows.
    sides: Mapping[str, Rows | Integers]
    # The encoded fields that every piece carries, but for the next two.
    head: bytes = b""
    steps: Sequence[Step] = ()
    patterns: Patterns | None = None
    # What a row adds to a piece's weight beyond its bytes: its offset, or a share of its result.
    row_weight: int = 4
    # Whether that is the offset and all that the row's result can take, so that a region needs no
    # room beyond a piece's weight.
    weighs_result: bool = False
    # Whether the offsets of the result's rows stay 32 bits wide for as long as they fit.
    small_offsets: bool = False
    # Runs on each piece's arrays, side by side, before they are joined.
    refine: Callable[[range, Arrays], Arrays] | None = None
    sets: list[Sending] = field(init=False)  # Those of the steps, and then the search's.

    def __post_init__(self) -> None:
        self.steps = [self.steps] if isinstance(self.steps, Step) else list(self.steps)
        for step in self.steps:
            if not isinstance(step, Step):
                raise TypeError(f"steps come from warpstring.steps, as in steps.trim(): {step!r}")
        self.sets = [each._sending for each in self.all_patterns()]

    def all_patterns(self) -> list[Patterns]:
        given = [*(step._patterns for step in self.steps), self.patterns]
        return [each for each in given if each is not None]

    @property
    def request(self) -> str:
        return f"{self.method}Request"

    @property
    def response(self) -> str:
        return f"{self.method}Response"

    @property
    def rows(self) -> range:
        return range(max(map(len, self.sides.values()), default=0))

    def _weight_before(self, row: int) -> int:
        return self.row_weight * row + sum(side.bytes_before(row) for side in self.sides.values())

    def weight(self, rows: range) -> int:
        return self._weight_before(rows.stop) - self._weight_before(rows.start)

    def cut(self, rows: range, most_weight: int) -> tuple[range, range]:
        """About as many rows as have at most that weight, but at least one; and the others."""
        before = self._weight_before(rows.start)
        count, weight = len(rows), self._weight_before(rows.stop) - before
        if weight <= most_weight:
            return rows, rows[count:]
        # Bisection holds the interpreter's lock for long, and most rows are like their neighbours.
        slack = most_weight // 64
        for _ in range(3):
            count = min(count * (most_weight - slack) // max(weight, 1), len(rows))
            weight = self._weight_before(rows.start + count) - before
            if most_weight - 2 * slack < weight <= most_weight:
                return rows[:count], rows[count:]
        count = max(bisect.bisect_right(rows, before + most_weight, key=self._weight_before) - 1, 1)
        return rows[:count], rows[count:]

    def encode_rows(self, rows: range) -> list[Part]:
        parts = []
        for name, side in self.sides.items():
            parts += _wire.nest(self.request, name, side.encode(rows))
        return parts

    def encode_rest(self, by_id: Iterable[object]) -> list[Part]:
        """`by_id` says for each set whether its id stands for it."""
        sets = (s.by_id if short else s.in_full for s, short in zip(self.sets, by_id, strict=True))
        parts: list[Part] = [self.head]
        for step in self.steps:
            content: list[Part] = [step._encoded]
            if step._patterns is not None:
                content += _wire.nest("Replace", "patterns", [next(sets)])
                content = _wire.nest("Step", "replace", content)
            parts += _wire.nest(self.request, "steps", content)
        if self.patterns is not None:
            parts += _wire.nest(self.request, "patterns", [next(sets)])
        return parts

    def set_ids(self, response: Message) -> list[str]:
        """Those of the last of `sets`. Only two methods tell any."""
        if self.method == "Search":
            return [response.set_id]
        return list(response.set_ids) if self.method == "Transform" else []

    def read(self, content: Part) -> Reply:
        reply = Reply(*_wire.split_response(self.response, content))
        ids = self.set_ids(reply.rest)
        for sending, set_id in zip(reversed(self.sets), reversed(ids), strict=False):
            sending.learn(set_id)
        return reply


Plan: TypeAlias = Generator[Call, Reply, R]


def ask(column: Column, call: Call) -> Plan[Reply]:
    """Makes a call about a column, whose own row number an error gets."""
    with column.numbering_errors():
        try:
            return (yield call)
        except NotFoundError as error:
            if error.reason == "UNKNOWN_SET_NAME":
                names = " or ".join(repr(p) for p in call.all_patterns() if p._count is None)
                error.message = f"{names}: {error.message.replace('GetServerInfo', 'info()')}"
            raise


def advance(plan: Plan[Any], outcome: Reply | BaseException | None) -> Call:
    """Raises StopIteration with the plan's result once it has no further call."""
    if isinstance(outcome, BaseException):
        return plan.throw(outcome)
    return next(plan) if outcome is None else plan.send(outcome)
