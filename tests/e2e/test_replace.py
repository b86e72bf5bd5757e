"""The replace step, in every call that takes steps."""

import random
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
from api import FORMS, Client, failure, make_rows, pb, read_rows
from server_process import PATIENCE_SECONDS, Server
from shared_memory import Region

_random = random.Random(3)
TEXTS = ["".join(_random.choices("ab1 é€😀", k=size)) for size in (40, 0, 1, 3000, 5, 2, 0, 17)]
ROWS = [text.encode() for text in TEXTS]


def replace(*replacements: dict[str, Any], **patterns: Any) -> dict[str, Any]:
    return {"replace": {"patterns": patterns, "replacements": replacements}}


def transform(client: Client, rows: Sequence[bytes], *steps: dict[str, Any]) -> list[bytes]:
    return read_rows(client.call("Transform", input=make_rows(rows), steps=steps).output)


@pytest.mark.parametrize("form", FORMS)
def test_one_replacement_each_agrees_with_python(client: Client, form: str) -> None:
    def choose(match: re.Match[str]) -> str:
        return ["<\\0>", "•" * len(match[0]), ""][int(match.lastindex or 0) - 1]

    step = replace({"text": "<\\0>"}, {"mask": "•"}, {"data": b""}, regexes=["a+b", "é[^ ]*", "1"])
    reply = client.call("Transform", input=make_rows(ROWS, form), steps=[step])
    expected = [re.sub("(a+b)|(é[^ ]*)|(1)", choose, text).encode() for text in TEXTS]
    assert read_rows(reply.output) == expected


def test_known_answers(client: Client) -> None:
    dash = {"text": "-"}
    assert transform(client, [b"axb", b""], replace(dash, regexes=["x*"])) == [b"-a-b-", b"-"]
    assert transform(client, [b"abcd"], replace(dash, literals=["ab", "abc"])) == [b"-d"]
    first = replace(dash, literals=["ab", "abc"], match_kind="MATCH_KIND_LEFTMOST_FIRST")
    assert transform(client, [b"abcd"], first) == [b"-cd"]
    words = replace({"mask": "*"}, literals=["été"], ignore_case=True, whole_word=True)
    assert transform(client, ["ÉTÉ étés".encode()], words) == ["*** étés".encode()]
    assert transform(client, [b"abc"], replace(dash), replace()) == [b"abc"]


def test_mask_counts_an_invalid_byte_as_one(client: Client) -> None:
    rows = [b"caf\xc3\xa9", b"caf\xe9", b"\xf0\x9f\x98", b"\xed\xa0\x80\xf0\x9f\x98\x80"]
    masked = transform(client, rows, replace({"mask": "*"}, regexes=[".+"], binary=True))
    assert masked == [b"*" * len(row.decode(errors="surrogateescape")) for row in rows]


def test_data_that_is_not_utf8_needs_blobs(client: Client) -> None:
    step = replace({"data": b"\xff\x00"}, literals=["b"])
    assert transform(client, [b"a", b"b"], step) == [b"a", b"\xff\x00"]
    detail = failure(
        "INVALID_ARGUMENT", client.call, "Transform", input={"texts": ["a", "b"]}, steps=[step]
    )
    assert (detail.reason, detail.row) == ("RESULT_NOT_UTF8", 1)


def test_log_is_redacted_as_python_would(client: Client, data_dir: Path) -> None:
    regexes = (data_dir / "patterns" / "personal-data.txt").read_text().splitlines()
    rows = next(data_dir.rglob("apache-access.log")).read_bytes().splitlines()[:3000]
    joined = re.compile("|".join(f"(?:{regex})" for regex in regexes).encode())
    expected = [joined.sub(b"[gone]", row) for row in rows]
    assert expected != rows
    assert transform(client, rows, replace({"text": "[gone]"}, regexes=regexes)) == expected


def test_every_call_takes_several_sets(client: Client) -> None:
    steps = [
        replace({"text": "12"}, literals=["é", "€"]),
        {"upper": {"ascii_only": True}},
        replace({"mask": "#"}, regexes=[r"\d{2,}"]),
    ]
    expected = [
        re.sub(r"\d{2,}", lambda match: "#" * len(match[0]), re.sub("[é€]", "12", text).upper())
        for text in TEXTS
    ]
    reply = client.call("Transform", input={"texts": TEXTS}, steps=steps)
    assert reply.output.texts == expected
    assert list(reply.set_ids) == [
        client.call("Search", patterns=step["replace"]["patterns"]).set_id for step in steps[::2]
    ]
    by_id = [*steps[:2], replace({"mask": "#"}, id=reply.set_ids[1])]
    calls: dict[str, tuple[str, dict[str, Any]]] = {
        "Search": ("search", {"patterns": {"regexes": ["#+A"]}}),
        "Hash": ("hash", {}),
        "HashWindows": ("hash_windows", {"window_bytes": 3}),
    }
    for method, (field, rest) in calls.items():
        request = {"input": {"texts": TEXTS}, "steps": by_id, **rest}
        messages = iter([pb.StreamRequest(**{field: request})])
        (streamed,) = client.stub.Stream(messages, timeout=PATIENCE_SECONDS)
        replies = [
            client.call(method, input={"texts": expected}, **rest),
            client.call(method, **request),
            getattr(streamed, field),
        ]
        for each in replies:
            each.ClearField("execution")
        assert replies[0] == replies[1] == replies[2], method


def test_errors_about_a_set_name_its_step(client: Client) -> None:
    def refusal(code: str, step: dict[str, Any]) -> tuple[str, str]:
        steps = [replace({"text": "b"}, literals=["a"]), step]
        detail = failure(code, client.call, "Search", steps=steps, patterns={"literals": ["c"]})
        assert detail.index == 1
        return detail.reason, detail.field.removeprefix("steps.replace.")

    text = {"text": "x"}
    three = client.call("Search", patterns={"literals": ["a", "b", "c"]}).set_id
    overlapping = client.call("Search", patterns={"literals": ["a"], "match_kind": 3}).set_id
    assert refusal("NOT_FOUND", replace(text, id="0")) == ("UNKNOWN_SET_ID", "patterns.id")
    assert refusal("NOT_FOUND", replace(text, name="no")) == ("UNKNOWN_SET_NAME", "patterns.name")
    invalid = "INVALID_ARGUMENT"
    assert refusal(invalid, replace(text, text, id=three)) == ("LENGTH_MISMATCH", "replacements")
    assert refusal(invalid, replace(text, id=overlapping))[1] == "patterns.match_kind"


def test_stream_goes_on_after_a_bad_set_and_a_large_result(client: Client) -> None:
    steps = [
        replace({"text": "x"}, regexes=["a", "("]),
        replace({"mask": "x" * 1000}, regexes=["a+"]),
        replace({"text": "x"}, literals=["aaaa"]),
    ]
    requests = [{"input": {"texts": ["a" * 1000]}, "steps": [step]} for step in steps]
    messages = (pb.StreamRequest(transform=request) for request in requests)
    bad, large, small = client.stub.Stream(messages, timeout=PATIENCE_SECONDS)
    assert (bad.error.reason, bad.error.index) == ("BAD_PATTERN", 1)
    assert large.transform.output.texts == ["x" * 1_000_000]
    assert len(large.transform.set_ids) == 1
    assert small.transform.output.texts == ["x" * 250]


@pytest.mark.parametrize("batch_bytes", ["1KiB", "1MiB"])
def test_growth_is_limited_for_the_whole_request(
    start_server: Callable[..., Server], batch_bytes: str
) -> None:
    server = start_server("--max-response-bytes=64KiB", f"--max-batch-bytes={batch_bytes}")
    double = replace({"text": "aa"}, literals=["a"])
    with Client(server.address) as client:
        rows = [b"a" * 256] * 64
        assert len(client.call("Hash", input=make_rows(rows), steps=[double] * 2).values) == 64
        for given, count, step in [([*rows, b"b"], 2, 1), ([b"a"], 30, 16)]:
            steps = [double] * count
            detail = failure(
                "RESOURCE_EXHAUSTED", client.call, "Hash", input=make_rows(given), steps=steps
            )
            assert (detail.reason, detail.index) == ("INTERMEDIATE_TOO_LARGE", step)
            assert "--max-response-bytes" in detail.message
    assert server.metrics().total("pattern_compile_seconds_count") == 1


def test_shared_output(start_server: Callable[..., Server], tmp_path: Path) -> None:
    path = str(tmp_path / "shm")
    server = start_server(f"--shm-socket={path}")
    with Client(server.address) as client, Region(path, 8192) as region:
        request = {
            "input": region.lines(b"pin 1234\n\n7\n"),
            "steps": [replace({"text": "[number]"}, regexes=[r"\d+"])],
        }
        reply = client.call("Transform", shared_output=region.span(4096, 4096), **request)
        assert region.read(reply.shared_arrays["data"]) == b"pin [number][number]"
        assert struct.unpack("<4i", region.read(reply.shared_arrays["offsets"])) == (0, 12, 12, 20)
        assert len(reply.set_ids) == 1
        small = region.span(4096, 16)
        detail = failure(
            "RESOURCE_EXHAUSTED", client.call, "Transform", shared_output=small, **request
        )
        assert detail.reason == "OUTPUT_TOO_SMALL"
