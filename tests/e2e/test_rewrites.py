"""Replacements that are made from the match: rewrite, pseudonym and group."""

import base64
import random
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
from api import FORMS, Client, failure, make_rows, pb, read_rows
from log_fields import NINE_FIELDS, apache_log, pseudonym
from server_process import PATIENCE_SECONDS, Server, backend_under_test

KEY = b"correct-horse-battery-staple"
_random = random.Random(4)
TEXTS = ["".join(_random.choices("abc1 é", k=size)) for size in (40, 0, 1, 3000, 5, 2, 0, 17)]
ROWS = [text.encode() for text in TEXTS]


def step(replacements: Sequence[dict[str, Any]], **patterns: Any) -> dict[str, Any]:
    return {"replace": {"patterns": patterns, "replacements": replacements}}


def replaced(client: Client, text: str, regex: str, **replacement: Any) -> str:
    steps = [step([replacement], regexes=[regex])]
    return str(client.call("Transform", input={"texts": [text]}, steps=steps).output.texts[0])


def test_known_answers(client: Client) -> None:
    assert replaced(client, "ab", "(x*)", rewrite=r"[\1]") == "[]a[]b[]"
    assert replaced(client, "3/14", r"(\d+)/(\d+)", rewrite=r"\2\\\1 \0\10") == r"14\3 3/1430"
    assert replaced(client, "ab", "(a)|(b)", rewrite=r"<\1|\2>") == "<a|><|b>"
    assert replaced(client, "ab", "a", rewrite="") == "b"
    assert replaced(client, "pw=é1 pw", r"pw(?:=(\S+))?", mask="*", group=1) == "pw=** pw"
    assert replaced(client, "k=v;", r"(\w)=(\w);", rewrite=r"\1(\0)", group=2) == "k=k(k=v;);"
    # RFC 4231, test case 2.
    jefe = {"key": b"Jefe", "prefix": "é-"}
    assert replaced(client, "what do ya want for nothing?", ".+", pseudonym=jefe) == (
        "é-5bdcc146bf60754e"
    )
    quoted = step([{"rewrite": r'"\0"'}], literals=["cat"], ignore_case=True)
    reply = client.call("Transform", input={"texts": ["a CAT"]}, steps=[quoted])
    assert reply.output.texts == ['a "CAT"']


@pytest.mark.parametrize("form", FORMS)
def test_a_mix_agrees_with_python(client: Client, form: str) -> None:
    regexes = ["(a+)(b)?", "c(1*)", "(é+) ", "b( )?", "1"]
    replacements: list[dict[str, Any]] = [
        {"rewrite": r"\2<\1>"},
        {"pseudonym": {"key": KEY, "prefix": "#", "hex_digits": 7}, "group": 1},
        {"mask": "*", "group": 1},
        {"text": "_", "group": 1},
        {"pseudonym": {"key": bytes(range(200)), "hex_digits": 64}},
    ]

    def choose(match: re.Match[str]) -> str:
        if match[1] is not None:
            return f"{match[2] or ''}<{match[1]}>"
        if match[3] is not None:
            return "c" + pseudonym(KEY, match[3].encode(), b"#", 7).decode()
        if match[4] is not None:
            return "*" * len(match[4]) + " "
        if match[0] == "1":
            return pseudonym(bytes(range(200)), b"1", digits=64).decode()
        return "b_" if match[5] else "b"

    steps = [step(replacements, regexes=regexes)]
    reply = client.call("Transform", input=make_rows(ROWS, form), steps=steps)
    expected = [re.sub("|".join(regexes), choose, text).encode() for text in TEXTS]
    assert read_rows(reply.output) == expected


def test_requests_with_other_keys_get_their_own_pseudonyms(client: Client) -> None:
    keys = [bytes([number % 3]) + b"key" for number in range(30)]
    steps = (step([{"pseudonym": {"key": key}}], literals=["ann"]) for key in keys)
    requests = ({"input": {"blobs": [b"ann"]}, "steps": [each]} for each in steps)
    messages = (pb.StreamRequest(transform=request) for request in requests)
    replies = client.stub.Stream(messages, timeout=PATIENCE_SECONDS)
    assert [reply.transform.output.blobs[0] for reply in replies] == [
        pseudonym(key, b"ann") for key in keys
    ]


@pytest.mark.parametrize(
    ("regex", "group"), [(r"^\S+", 0), (NINE_FIELDS, 1)], ids=["match", "group"]
)
def test_each_address_of_a_log_gets_a_pseudonym_of_its_own(
    client: Client, data_dir: Path, regex: str, group: int
) -> None:
    rows = apache_log(data_dir).read_bytes().splitlines()
    replacement = {"pseudonym": {"key": KEY, "prefix": "ip-"}, "group": group}
    steps = [step([replacement], regexes=[regex])]
    reply = client.call("Transform", input=make_rows(rows, "lines"), steps=steps)
    before = [row.split(b" ", 1) for row in rows]
    after = [row.split(b" ", 1) for row in read_rows(reply.output)]
    assert after == [[pseudonym(KEY, address, b"ip-"), rest] for address, rest in before]
    assert len({row[0] for row in after}) == len({row[0] for row in before}) == 806
    if backend_under_test() == "cuda":
        assert reply.execution.backend == pb.BACKEND_CUDA


@pytest.mark.parametrize(
    ("replacement", "reason"),
    [
        ({"rewrite": r"\1\2"}, "NO_SUCH_GROUP"),
        ({"text": "x", "group": 2}, "NO_SUCH_GROUP"),
        ({"mask": "x", "group": -1}, "NO_SUCH_GROUP"),
        ({"rewrite": r"\n"}, "BAD_REWRITE"),
        ({"rewrite": "a\\"}, "BAD_REWRITE"),
        ({"rewrite": r"\0" * 65}, "TOO_MANY_REFERENCES"),
        ({"pseudonym": {}}, "BAD_KEY"),
        ({"pseudonym": {"key": KEY, "hex_digits": 65}}, "BAD_HEX_DIGITS"),
        ({"pseudonym": {"key": KEY, "hex_digits": -1}}, "BAD_HEX_DIGITS"),
        ({"group": 1}, "MISSING_FIELD"),
    ],
)
def test_a_bad_replacement_is_named(
    client: Client, replacement: dict[str, Any], reason: str
) -> None:
    good = {"rewrite": r"\2"}
    steps = [{"trim": {}}, step([good, good, replacement], regexes=["(a)(b)", "(c)(d)", "(e)"])]
    code = "RESOURCE_EXHAUSTED" if reason == "TOO_MANY_REFERENCES" else "INVALID_ARGUMENT"
    detail = failure(code, client.call, "Hash", steps=steps)
    assert (detail.reason, detail.field) == (reason, "steps[1].replace.replacements")
    assert detail.index == 2


def test_one_replacement_must_suit_every_pattern(client: Client) -> None:
    by_id = client.call("Search", patterns={"regexes": ["(a)", "(?:b)"]}).set_id
    for patterns, index in ({"id": by_id}, 1), ({"literals": ["(a)"]}, 0):
        steps = [step([{"rewrite": r"\1"}], **patterns)]
        detail = failure("INVALID_ARGUMENT", client.call, "Transform", steps=steps)
        assert (detail.reason, detail.index) == ("NO_SUCH_GROUP", index)


def test_a_group_has_a_limit(client: Client) -> None:
    def steps(group: int) -> list[Any]:
        return [step([{"text": "x", "group": group}], regexes=["()" * 254 + "(a)(b)"])]

    reply = client.call("Transform", input={"texts": ["ab"]}, steps=steps(255))
    assert reply.output.texts == ["xb"]
    detail = failure("RESOURCE_EXHAUSTED", client.call, "Transform", steps=steps(256))
    assert (detail.reason, detail.index) == ("GROUP_TOO_HIGH", 0)


def test_a_rewrite_that_multiplies_its_row_is_refused(client: Client) -> None:
    steps = [step([{"rewrite": r"\0" * 64}], regexes=["a+"])]
    request = {"input": {"blobs": [b"a" * (5 << 20)]}, "steps": steps}
    detail = failure("RESOURCE_EXHAUSTED", client.call, "Hash", **request)
    assert detail.reason == "INTERMEDIATE_TOO_LARGE"


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_key_reaches_no_log_label_or_error(
    start_server: Callable[..., Server], log_format: str
) -> None:
    def request(text: str = "a", regex: str = "a", **changes: Any) -> Any:
        group = changes.pop("group", 0)
        replacement = {"pseudonym": {"key": KEY, **changes}, "group": group}
        steps = [step([replacement], regexes=[regex])]
        return pb.TransformRequest(input={"texts": [text]}, steps=steps)

    mistakes = [
        ("INVALID_ARGUMENT", request(group=3)),
        ("INVALID_ARGUMENT", request(hex_digits=99)),
        ("INVALID_ARGUMENT", request(regex="(")),
        ("RESOURCE_EXHAUSTED", request(text="a" * 10_000)),
    ]
    wire = request(prefix="PREFIX").SerializeToString()
    unknown_field = wire.replace(b"\x12\x06PREFIX", b"\x7a\x06PREFIX")
    server = start_server(f"--log-format={log_format}", "--max-response-bytes=64KiB")
    with Client(server.address) as client:
        said = [client.stub.Transform(request()), client.call("GetServerInfo")]
        said += [failure(code, client.stub.Transform, bad) for code, bad in mistakes]
        for damaged in wire[:-1], wire.replace(b"PREFIX", b"\xff" * 6), unknown_field:
            path = "/warpstring.v1.StringService/Transform"
            said.append(failure("INVALID_ARGUMENT", client.call_raw, path, damaged))
        messages = [pb.StreamRequest(transform=bad) for _, bad in mistakes]
        errors = [reply.error for reply in client.stub.Stream(iter(messages))]
        assert len(errors) == len(mistakes) and all(detail.reason for detail in errors)
    metrics = server.get("/metrics")[1]
    assert server.stop() == 0
    everything = f"{said}{errors}{metrics}{server.log()}"
    for spelling in KEY[:9].decode(), KEY[:9].hex(), base64.b64encode(KEY[:9]).decode():
        assert spelling not in everything
