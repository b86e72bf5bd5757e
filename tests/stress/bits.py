"""Seeded conversations with EditBits, judged on a string of the digits 0 and 1."""

import bisect
import functools
import random
from typing import Any

from api import pb

from . import wire
from .requests import Call, compare
from .steps import Fields, Refusal
from .texts import log_uniform

_KINDS = [field.name for field in pb.BitOp.DESCRIPTOR.fields]
_WIDE_BITS = 9 << 20  # A GPU divides such an op among blocks.


def _digits(data: bytes) -> str:
    return f"{int.from_bytes(data):0{8 * len(data)}b}" if data else ""


def _data(digits: str) -> bytes:
    return (int(digits or "0", 2) << -len(digits) % 8).to_bytes((len(digits) + 7) // 8)


def _edit(dice: random.Random, bits: str) -> tuple[Fields, Fields, str]:
    """An op, its result, and the bits that it leaves."""
    count = dice.choice([log_uniform(dice, 1, len(bits) + 1) - 1, len(bits) * 9 // 10])
    kind = dice.choice(_KINDS)
    if kind in ("insert", "erase"):
        count //= 4
    start, target = (dice.randint(0, len(bits) - count) for _ in range(2))
    end = start + count
    op: Fields = {"start": start, "count": count}
    result: Fields = {}
    match kind:
        case "move":
            op["delta"] = target - start
            bits = bits[:target] + bits[start:end] + bits[target + count :]
        case "write" | "insert":
            op["data"] = dice.randbytes((count + 7) // 8)
            rest = bits[end if kind == "write" else start :]
            bits = bits[:start] + _digits(op["data"])[:count] + rest
        case "fill":
            op["value"] = dice.random() < 0.5
            bits = bits[:start] + "01"[op["value"]] * count + bits[end:]
        case "erase":
            bits = bits[:start] + bits[end:]
        case "read":
            result["data"] = _data(bits[start:end])
        case "count_ones":
            result["value"] = bits.count("1", start, end)
        case "find_one":
            op["skip"] = skip = op.pop("count") % 5000
            ones_through = lambda at: bits.count("1", start, at + 1)  # noqa: E731
            found = bisect.bisect_right(range(len(bits)), skip, key=ones_through)
            result["value"] = found if found < len(bits) else -1
    return {kind: op}, result, bits


def _check(expected: bytes, reply: Any) -> None:
    compare("the reply", reply.SerializeToString(), expected)


def make_conversation(seed: int, most_bytes: int) -> list[Call]:
    """Its bad messages have good ops first, which later reads show to have had no effect."""
    dice = random.Random(f"bits {seed}")
    size = _WIDE_BITS * 3 // 2 if dice.random() < 0.02 else log_uniform(dice, 1, 500_000)
    size = min(size, 8 * most_bytes)
    data = dice.randbytes(dice.randint(0, size // 8))
    bits = _digits(data).ljust(size, "0")
    calls = []

    def say(body: bytes, answer: list[Fields] | Refusal, ops: list[Fields]) -> None:
        check: Any = answer
        if not isinstance(answer, Refusal):
            reply = wire.encode("EditBitsResponse", results=answer, size_bits=len(bits))
            check = functools.partial(_check, reply)
        calls.append(Call(seed, "EditBits", body, check, frozenset({"EditBits"}.union(*ops))))

    say(wire.encode("EditBitsRequest", open={"data": data, "size_bits": size}), [], [])
    most_ops = 2 if size > _WIDE_BITS else 30
    for _ in range(log_uniform(dice, 2, 2 * most_ops)):
        ops, results, edited = [], [], bits
        for _ in range(log_uniform(dice, 1, most_ops)):
            op, result, edited = _edit(dice, edited)
            ops.append(op)
            results.append(result)
        body = wire.encode("EditBitsRequest", ops=ops)
        match dice.randrange(20):
            case 0:
                outside = wire.encode("EditBitsRequest", ops=[{"read": {"count": len(edited) + 1}}])
                say(body + outside, Refusal("OUT_OF_RANGE", "BITS_OUT_OF_RANGE"), [])
            case 1:
                say(wire.corrupt(dice, "EditBitsRequest", body), Refusal("INVALID_ARGUMENT"), [])
            case _:
                bits = edited
                say(body, results, ops)
    whole = [{"read": {"count": len(bits)}}]
    say(wire.encode("EditBitsRequest", ops=whole), [{"data": _data(bits)}], whole)
    return calls
