"""A request of each kind for any rows, for tests of what must hold for all of them."""

import re
from collections.abc import Sequence
from typing import Any

from api import make_rows, pb

_REPLACE = {"patterns": {"regexes": ["b+"]}, "replacements": [{"mask": "##"}]}
_TEXT_STEPS = [{"trim": {}}, {"normalize": {}}, {"reverse": {}}, {"replace": _REPLACE}]
_ON_ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "copy": ("Transform", {}),
    "text": ("Transform", {"steps": _TEXT_STEPS}),
    "bits": ("Transform", {"steps": [{"shift_bits": {"delta": -13}}]}),
    "base64": ("Transform", {"steps": [{"encode": {}}]}),
    "literals": ("Search", {"patterns": {"literals": ["ab", "ca", "Z"]}}),
    "regexes": ("Search", {"patterns": {"regexes": ["a[^b]c", ".$"]}}),
    "hash": ("Hash", {}),
    "digest": ("Hash", {"algorithm": "HASH_ALGORITHM_SHA256"}),
    "windows": ("HashWindows", {"window_bytes": 3, "minimizer_span": 4}),
    "min_hash": ("MinHash", {"hash_count": 3}),
    "nearest": ("Nearest", {"candidates": {"texts": ["abc", "cab cab", ""]}}),
}
KINDS = [*_ON_ROWS, "distance", "multiply"]


def make_request(kind: str, rows: Sequence[bytes], form: str = "blobs") -> Any:
    if kind == "distance":
        return pb.EditDistanceRequest(left=make_rows(rows, form), right={"texts": ["abcabc"]})
    if kind == "multiply":
        numbers = [int.from_bytes(row[:4], signed=True) for row in rows]
        return pb.MultiplyRequest(left=numbers, right=[1] * len(rows))
    method, fields = _ON_ROWS[kind]
    return getattr(pb, f"{method}Request")(input=make_rows(rows, form), **fields)


def stream_field_of(request: Any) -> str:
    method = request.DESCRIPTOR.name.removesuffix("Request")
    return re.sub("(?<=.)([A-Z])", r"_\1", method).lower()


def result_of(reply: Any) -> bytes:
    """All that must not depend on where and when the request ran."""
    result = type(reply)()
    result.CopyFrom(reply)
    result.ClearField("execution")
    return bytes(result.SerializeToString(deterministic=True))
