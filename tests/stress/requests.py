"""Requests that know their answers. Each is a function of its seed alone."""

import functools
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import api
from api import pb
from shared_memory import Region

from . import wire
from .operations import MAKERS, Arrays, Case, Picks, offsets, pick
from .steps import Fields, Refusal
from .texts import is_utf8, log_uniform

MIB = 1 << 20
REQUESTS_OF_A_CASE = 10  # So the last digit of a seed picks rows, and the others a case.
METHODS = ["Transform", "Search", *MAKERS, "Transform", "Search", "EditBits"]

_MOST_ROWS = 300_000
_POISON = b"\xa5"
_GUARD_BYTES = 64


class WrongAnswerError(Exception):
    pass


def method_of(seed: int) -> str:
    return METHODS[seed // REQUESTS_OF_A_CASE % len(METHODS)]


@functools.cache
def stream_field(method: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", method).lower()


def compare(what: str, got: bytes, expected: bytes) -> None:
    if got != expected:
        pairs = enumerate(zip(got, expected, strict=False))
        at = next((at for at, (a, b) in pairs if a != b), min(len(got), len(expected)))
        near = slice(max(at - 4, 0), at + 12)
        raise WrongAnswerError(
            f"{what} has {len(got)} bytes for {len(expected)}, and around byte {at} "
            f"{got[near].hex()} for {expected[near].hex()}"
        )


@dataclass
class Call:
    """One message to send, and the judge of its reply."""

    seed: int
    method: str  # The one that the server counts it under.
    body: bytes
    check: Callable[[Any], None] | Refusal
    features: frozenset[str] = frozenset()
    on_unknown_id: Callable[[], None] | None = None  # Set if that error is a fair answer.


class Arena:
    """Hands out parts of a region, at any alignment, until it is reset."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self._used = 0

    def reset(self) -> None:
        self._used = 0

    def has_room(self, size: int) -> bool:
        return self._used + size + 4 * _GUARD_BYTES <= len(self.region.memory)

    def put(self, data: bytes) -> Any:
        self._used += len(data)
        return self.region.put(self._used - len(data), data)


@dataclass
class Parameters:
    """What the requests of a case share, with its patterns in full or, once learnt, by id."""

    method: str
    whole: bytes
    by_id: bytes | None = None
    _ids: list[str] = field(default_factory=list)

    def forget(self) -> None:
        self.by_id = None

    def learn(self, ids: list[str]) -> None:
        if self._ids and ids != self._ids:
            raise WrongAnswerError(f"the sets' ids were {self._ids}, and are now {ids}")
        self._ids = ids
        if self.by_id is not None or not ids:
            return
        request = wire.message(f"{self.method}Request").FromString(self.whole)
        users = [step.replace for step in request.steps if step.HasField("replace")]
        for user, set_id in zip([request] if self.method == "Search" else users, ids, strict=True):
            user.patterns.CopyFrom(pb.Patterns(id=set_id))
        self.by_id = request.SerializeToString()


def _pick_rows(dice: random.Random, case: Case, most_bytes: int) -> list[int]:
    """They may include one bad row of the pool, so that one error is the only right one."""
    good = [index for index in range(len(case.weights)) if index not in case.refusals]
    sizes = [(1, 300), (300, 20_000), (20_000, MIB), (MIB, 6 * MIB), (6 * MIB, 24 * MIB)]
    size = min(log_uniform(dice, *dice.choices(sizes, [55, 27, 13, 4, 1])[0]), most_bytes)
    good = [index for index in good if case.weights[index] < max(20_000, 8 * size)]
    picks = []
    if good and dice.random() > 0.02:
        mean = 4 + sum(pick(case.weights, good)) // len(good)
        picks = dice.choices(good, k=min(1 + size // mean, _MOST_ROWS))
    if case.refusals and dice.random() < 0.3:
        bad = dice.choice(list(case.refusals))
        for _ in range(dice.randint(1, 3)):
            picks.insert(dice.randint(0, len(picks)), bad)
    return picks


def _lay_out(dice: random.Random, pool: Sequence[bytes], picks: Picks) -> tuple[str, Any]:
    """The name of a form that can hold the rows, and the rows in it."""
    rows, distinct = pick(pool, picks), pick(pool, sorted(set(picks)))
    forms = ["blobs", "offsets"]
    if all(map(is_utf8, distinct)):
        forms.append("texts")
    if not any(b"\n" in row or row.endswith(b"\r") for row in distinct):
        forms.append("lines")
    if len(set(map(len, distinct))) == 1 and rows[0]:
        forms += ["row_bytes"] * 2
    match form := dice.choice(forms):
        case "offsets":
            margin = dice.randbytes(dice.choice([0, 0, 3, 70]))
            data = margin + b"".join(rows) + margin
            packed = {"data": data, "offsets": offsets(map(len, rows), len(margin))}
        case "lines":
            unended = rows and rows[-1] and dice.random() < 0.5
            data = dice.choice([b"\n", b"\r\n"]).join(rows if unended else [*rows, b""])
            packed = {"data": data, "lines": True}
        case "row_bytes":
            packed = {"data": b"".join(rows), "row_bytes": len(rows[0])}
        case _:
            return form, api.make_rows(rows, form)
    return form, pb.Rows(packed=packed)


class Request:
    """Some rows of a case, which can be sent in several ways."""

    def __init__(self, seed: int, case: Case, parameters: Parameters, most_bytes: int) -> None:
        dice = random.Random(f"rows {seed}")
        picks = _pick_rows(dice, case, most_bytes)
        self.seed, self.method = seed, parameters.method
        self._type, self._parameters = f"{self.method}Request", parameters
        self._packed: dict[str, Any] = {}
        self._rows: dict[str, bytes] = {}
        forms = set()
        for name, pool in case.pools.items():
            if self.method == "Multiply":
                self._rows[name] = wire.delimited(self._type, name, b"".join(pick(pool, picks)))
                continue
            form, rows = _lay_out(dice, pool, picks)
            forms.add(form)
            self._rows[name] = wire.delimited(self._type, name, rows.SerializeToString())
            if rows.HasField("packed"):
                self._packed[name] = rows.packed
        self.features = frozenset({self.method} | case.features | forms)
        self.size = sum(pick(case.weights, picks)) + 4 * len(picks)

        bad = (case.refusals[i]._replace(row=n) for n, i in enumerate(picks) if i in case.refusals)
        self._refusal = next(bad, None) if case.refusals else None
        self._arrays, fields = case.result(picks)
        self._reply_without_arrays = self._encode_reply({}, fields)
        self._reply: bytes | Refusal = b""
        if case.outputs is None:
            self._reply = self._encode_reply(self._arrays, fields)
        else:
            self._reply = self._transform_reply(case.outputs, picks, forms.pop())

    def _encode_reply(self, arrays: Arrays, fields: Fields) -> bytes:
        name = f"{self.method}Response"
        reply = wire.message(name)(**fields)
        reply.MergeFromString(b"".join(wire.delimited(name, *array) for array in arrays.items()))
        return reply.SerializeToString(deterministic=True)

    def _transform_reply(self, outputs: list[bytes], picks: Picks, form: str) -> bytes | Refusal:
        if form not in ("texts", "blobs"):
            return wire.encode("TransformResponse", output={"packed": self._arrays})
        invalid = [picks.index(index) for index in set(picks) if not is_utf8(outputs[index])]
        if form == "texts" and invalid:
            return Refusal("INVALID_ARGUMENT", "RESULT_NOT_UTF8", min(invalid))
        return wire.encode("TransformResponse", output=api.make_rows(pick(outputs, picks), form))

    def plain_body(self) -> bytes:
        return b"".join([self._parameters.whole, *self._rows.values()])

    def prepare(self, dice: random.Random, arena: Arena | None) -> Call:
        """Chooses whether the patterns go by id, and what goes through shared memory."""
        call = Call(self.seed, self.method, b"", self._check_reply, self.features)
        if isinstance(self._reply, Refusal):
            call.check = self._reply
        head, rows = self._parameters.whole, dict(self._rows)
        if self._parameters.by_id and dice.random() < 0.5:
            head, call.on_unknown_id = self._parameters.by_id, self._parameters.forget
            call.features |= {"id"}
        for name, packed in self._packed.items():
            if arena and dice.random() < 0.5 and arena.has_room(len(rows[name])):
                rows[name] = self._share_input(dice, arena, name, packed)
                call.features |= {"shared_data"}
        if arena and "input" in rows and dice.random() < 0.5:
            head += self._share_output(dice, arena, call)
        call.check = self._refusal or call.check
        call.body = b"".join([head, *rows.values()])
        return call

    def _share_input(self, dice: random.Random, arena: Arena, name: str, packed: Any) -> bytes:
        layout = packed.WhichOneof("layout")
        shared = {"shared_data": arena.put(packed.data), layout: getattr(packed, layout)}
        if layout == "offsets" and dice.random() < 0.7:
            shared["shared_offsets"] = arena.put(shared.pop("offsets"))
        return wire.encode(self._type, **{name: {"packed": shared}})

    def _share_output(self, dice: random.Random, arena: Arena, call: Call) -> bytes:
        needed = sum(map(len, self._arrays.values()))
        cramped = needed > 100 and not self._refusal and dice.random() < 0.05
        size = needed // 2 if cramped else needed + 8 * len(self._arrays) + 64
        if self._refusal:
            size += 2 * self.size  # Or it might get either error.
        if not arena.has_room(size):
            return b""
        area, guard = arena.put(_POISON * size), arena.put(_POISON * _GUARD_BYTES)
        call.features |= {"shared_output"}
        call.check = functools.partial(self._check_shared, arena.region, area, guard)
        if cramped:
            call.check = Refusal("RESOURCE_EXHAUSTED", "OUTPUT_TOO_SMALL")
        return wire.encode(self._type, shared_output=area)

    def _check_shared(self, region: Region, area: Any, guard: Any, reply: Any) -> None:
        if set(reply.shared_arrays) != set(self._arrays):
            raise WrongAnswerError(f"the shared arrays are {sorted(reply.shared_arrays)}")
        for name, expected in self._arrays.items():
            span = reply.shared_arrays[name]
            if span.size and not 0 <= span.offset - area.offset <= area.size - span.size:
                raise WrongAnswerError(f"{name} lies outside shared_output")
            compare(f"the shared array {name}", region.read(span), expected)
        compare("the memory after shared_output", region.read(guard), _POISON * _GUARD_BYTES)
        reply.ClearField("shared_arrays")
        self._check_reply(reply, self._reply_without_arrays)

    def _check_reply(self, reply: Any, expected: Any = None) -> None:
        """What no oracle can know of a reply is taken out of it."""
        if self.method == "Search":
            self._parameters.learn([reply.set_id])
            reply.ClearField("set_id")
            reply.ClearField("cpu_patterns")
        elif self.method == "Transform":
            self._parameters.learn([*reply.set_ids])
            reply.ClearField("set_ids")
        got = reply.SerializeToString(deterministic=True)
        compare("the reply", got, self._reply if expected is None else expected)


def make_requests(seeds: Sequence[int], most_bytes: int) -> list[Request]:
    """The seeds must be those of one case."""
    method = method_of(seeds[0])
    case = MAKERS[method](random.Random(f"case {seeds[0] // REQUESTS_OF_A_CASE}"))
    parameters = Parameters(method, wire.encode(f"{method}Request", **case.fields))
    return [Request(seed, case, parameters, most_bytes) for seed in seeds]
