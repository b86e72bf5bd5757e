"""Ways to spoil a request, each with the error that it must then get."""

import random
from typing import Any

from . import wire
from .requests import Call, Request
from .steps import Refusal

_INVALID = "INVALID_ARGUMENT"


def _replacing(**patterns: Any) -> dict[str, Any]:
    return {"steps": [{"replace": {"patterns": patterns, "replacements": [{"text": ""}]}}]}


def _packed(**fields: Any) -> dict[str, Any]:
    return {"input": {"packed": {"data": b"abcde", **fields}}}


# For any request that has `input`.
_FIELDS = [
    ({"steps": [{}]}, Refusal(_INVALID, "MISSING_FIELD")),
    ({"steps": [{"translate": {"table": b"short"}}]}, Refusal(_INVALID, "BAD_TABLE")),
    ({"steps": [{"encode": {"encoding": 99}}]}, Refusal(_INVALID, "UNKNOWN_ENUM_VALUE")),
    ({"steps": [{"trim": {}}] * 1000}, Refusal("RESOURCE_EXHAUSTED", "TOO_MANY_STEPS")),
    (_replacing(regexes=["(a"]), Refusal(_INVALID, "BAD_PATTERN")),
    (_replacing(regexes=["a(?=b)"]), Refusal(_INVALID, "UNSUPPORTED_PATTERN")),
    (_replacing(literals=[""]), Refusal(_INVALID, "EMPTY_PATTERN")),
    (_replacing(id="0" * 64), Refusal("NOT_FOUND", "UNKNOWN_SET_ID")),
    (_replacing(name="absent"), Refusal("NOT_FOUND", "UNKNOWN_SET_NAME")),
    ({"shared_output": {"region": bytes(16), "size": 8}}, Refusal("NOT_FOUND", "UNKNOWN_REGION")),
    (_packed(offsets=b"\4\0\0\0\1\0\0\0"), Refusal(_INVALID)),
    (_packed(offsets=b"\0\0\0\0\xff\xff\xff\x7f"), Refusal(_INVALID)),
    (_packed(row_bytes=2), Refusal(_INVALID)),
    (_packed(row_bytes=-1), Refusal(_INVALID)),
]


def spoil(dice: random.Random, request: Request) -> Call:
    name, body = f"{request.method}Request", request.plain_body()
    has_input = "input" in wire.message(name).DESCRIPTOR.fields_by_name
    match dice.randrange(5 if has_input else 2):
        case 0:
            body, refusal = wire.corrupt(dice, name, body), Refusal(_INVALID)
        case 1:
            body, refusal = body + wire.UNKNOWN_FIELD, Refusal(_INVALID, "UNKNOWN_FIELD")
        case _:
            fields, refusal = dice.choice(_FIELDS)
            body += wire.encode(name, **fields)
    return Call(request.seed, request.method, body, refusal, frozenset({"malformed"}))
