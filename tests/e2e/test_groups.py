"""Search with capture groups.

Python's re is the judge. It agrees with RE2 on regexes like these, in which no loop can match the
empty text.
"""

import itertools
import random
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
from api import FORMS, Client, failure, make_rows, pb
from log_fields import NINE_FIELDS, apache_log
from server_process import PATIENCE_SECONDS, Server, backend_under_test
from shared_memory import Region

Span = tuple[int, int]
Hit = tuple[int, int, list[Span]]  # The row, the pattern, and the spans from group 0 on.

_random = random.Random(8)
TEXTS = ["".join(_random.choices("aabbc1 é😀", k=size)) for size in (40, 0, 1, 3000, 5, 2, 0, 17)]
ROWS = [text.encode() for text in TEXTS]
REGEXES = ["(?P<run>a+)(b)?(c*)", "1 ", "((é)|(?P<face>😀))+", "(b(c|()))", "(?P<absent>x)"]
ARRAYS = ("rows", "pattern_ids", "starts", "ends", "group_offsets", "group_starts", "group_ends")
ENCODINGS = {"BYTES": ("utf-8", 1), "CHARACTERS": ("utf-32-le", 4), "UTF16": ("utf-16-le", 2)}


def hits_of(reply: Any) -> list[Hit]:
    assert reply.group_offsets[0] == 0
    groups = list(zip(reply.group_starts, reply.group_ends, strict=True))
    owned = [groups[begin:end] for begin, end in itertools.pairwise(reply.group_offsets)]
    entries = zip(reply.rows, reply.pattern_ids, reply.starts, reply.ends, owned, strict=True)
    return [(row, rule, [(start, end), *own]) for row, rule, start, end, own in entries]


def names_of(reply: Any) -> dict[int, list[str]]:
    return {rule: list(groups.names) for rule, groups in reply.group_names.items()}


def python_hits(
    texts: Sequence[str], regexes: Sequence[str], report: str, unit: str = "BYTES"
) -> list[Hit]:
    rules = [re.compile(regex, re.ASCII) for regex in regexes]
    encoding, width = ENCODINGS[unit]

    def hit(row: int, rule: int, match: re.Match[str]) -> Hit:
        def convert(at: int) -> int:
            return at if at < 0 else len(texts[row][:at].encode(encoding)) // width

        spans = (match.span(group) for group in range(match.re.groups + 1))
        return row, rule, [(convert(start), convert(end)) for start, end in spans]

    hits = []
    for row, text in enumerate(texts):
        at = 0
        while True:
            found = ((m, n) for n, rule in enumerate(rules) if (m := rule.search(text, at)))
            if report == "FIRST_PATTERN":
                hits += [hit(row, rule, match) for match, rule in itertools.islice(found, 1)]
                break
            if not (earliest := min(found, key=lambda each: each[0].start(), default=None)):
                break
            hits.append(hit(row, earliest[1], earliest[0]))
            at = earliest[0].end()
    return hits


@pytest.mark.parametrize("report", ["MATCHES", "FIRST_PATTERN"])
@pytest.mark.parametrize("unit", ENCODINGS)
def test_groups_agree_with_python(client: Client, report: str, unit: str) -> None:
    expected = python_hits(TEXTS, REGEXES, report, unit)
    for form in FORMS:
        reply = client.call(
            "Search",
            input=make_rows(ROWS, form),
            patterns={"regexes": REGEXES},
            report=f"REPORT_{report}",
            position_unit=f"POSITION_UNIT_{unit}",
            groups=True,
        )
        assert hits_of(reply) == expected, form
        assert reply.total == len(expected)


def test_groups_that_are_empty_repeated_nested_or_absent(client: Client) -> None:
    def spans(regex: str, text: str, **fields: Any) -> list[list[Span]]:
        request = {"input": {"texts": [text]}, "patterns": {"regexes": [regex]}, **fields}
        return [found for _, _, found in hits_of(client.call("Search", groups=True, **request))]

    assert spans("(x*)", "ab") == [[(at, at)] * 2 for at in range(3)]
    assert spans("(?:(a)|(b))+", "abb") == [[(0, 3), (0, 1), (2, 3)]]
    assert spans("((a)(z)?)b", "cab") == [[(1, 3), (1, 2), (1, 2), (-1, -1)]]
    assert spans("a", "aa") == [[(0, 1)], [(1, 2)]]
    assert spans("(z)", "aa") == []
    assert spans("(B)", "  ab", steps=[{"trim": {}}, {"upper": {}}]) == [[(1, 2), (1, 2)]]


def test_names_come_for_the_patterns_that_hit_or_without_rows_for_all(client: Client) -> None:
    names = {0: ["run", "", ""], 2: ["", "", "face"], 3: ["", "", ""], 4: ["absent"]}
    whole = client.call("Search", patterns={"regexes": REGEXES}, groups=True)
    assert names_of(whole) == names and hits_of(whole) == []
    by_id = {"patterns": {"id": whole.set_id}, "input": {"texts": ["1 a", "😀"]}}
    assert names_of(client.call("Search", groups=True, **by_id)) == {n: names[n] for n in (0, 2)}
    plain = client.call("Search", **by_id)
    assert plain.total == 3 and not (plain.group_names or plain.group_offsets or plain.group_starts)
    assert client.call("Search", input={"texts": ["a"]}, groups=True).group_offsets == [0]


def test_groups_need_regexes_and_positions(client: Client) -> None:
    literals = client.call("Search", patterns={"literals": ["a"]}).set_id
    mistakes: list[dict[str, Any]] = [
        {"patterns": {"literals": ["a"]}},
        {"patterns": {"binary_literals": [b"a"]}},
        {"patterns": {"id": literals}},
        *(
            {"patterns": {"regexes": ["(a)"]}, "report": f"REPORT_{report}"}
            for report in ("ROWS", "ROW_PATTERNS", "ROW_COUNTS", "PATTERN_COUNTS")
        ),
    ]
    for fields in mistakes:
        detail = failure("INVALID_ARGUMENT", client.call, "Search", groups=True, **fields)
        assert (detail.reason, detail.field) == ("CONFLICTING_FIELDS", "groups")


def test_a_stream_goes_on_after_a_refusal(client: Client) -> None:
    good = {"input": make_rows(ROWS), "patterns": {"regexes": REGEXES}, "groups": True}
    messages = [pb.StreamRequest(search=each) for each in (good | {"report": "REPORT_ROWS"}, good)]
    refused, answered = client.stub.Stream(iter(messages), timeout=PATIENCE_SECONDS)
    assert refused.error.field == "groups"
    assert hits_of(answered.search) == python_hits(TEXTS, REGEXES, "MATCHES")


def test_shared_output_and_limits(start_server: Callable[..., Server], tmp_path: Path) -> None:
    path = str(tmp_path / "shm")
    flags = "--max-batch-bytes=1KiB", "--max-response-bytes=256KiB"
    server = start_server(f"--shm-socket={path}", *flags)
    half = 1 << 18
    with Client(server.address) as client, Region(path, 2 * half) as region:
        for rows in ROWS * 2, [b"none"], []:
            request = {"patterns": {"regexes": REGEXES}, "groups": True}
            request["input"] = region.lines(b"".join(row + b"\n" for row in rows))
            expected = client.call("Search", **request)
            reply = client.call("Search", shared_output=region.span(half, half), **request)
            assert set(reply.shared_arrays) == set(ARRAYS) and not reply.group_offsets
            for name, span in reply.shared_arrays.items():
                values = [value for (value,) in struct.iter_unpack("<i", region.read(span))]
                assert values == list(getattr(expected, name)), name
            assert names_of(reply) == names_of(expected)

        # The matches alone would fit.
        request = {"patterns": {"regexes": ["a" + "()" * 100]}, "input": {"texts": ["a" * 1000]}}
        assert client.call("Search", **request).total == 1000
        for reason, output in (
            ("RESPONSE_TOO_LARGE", None),
            ("OUTPUT_TOO_SMALL", region.span(half, half)),
        ):
            fields = {"groups": True, "shared_output": output, **request}
            assert failure("RESOURCE_EXHAUSTED", client.call, "Search", **fields).reason == reason


@pytest.mark.parametrize("corpus", ["apache", "agents"])
def test_real_rules_need_no_fallback(
    start_server: Callable[..., Server], data_dir: Path, corpus: str
) -> None:
    if corpus == "apache":
        path, regexes, reports = apache_log(data_dir), [NINE_FIELDS], ["MATCHES", "FIRST_PATTERN"]
    else:
        path, reports = data_dir / "corpus" / "user-agents.txt", ["FIRST_PATTERN"]
        regexes = (data_dir / "patterns" / "uap-browser.txt").read_text("utf-8").splitlines()
    data = path.read_bytes()
    texts = [line.decode() for line in data.splitlines()]
    server = start_server()
    with Client(server.address) as client:
        for report in reports:
            reply = client.call(
                "Search",
                input={"packed": {"data": data, "lines": True}},
                patterns={"regexes": regexes},
                report=f"REPORT_{report}",
                groups=True,
            )
            assert hits_of(reply) == python_hits(texts, regexes, report)
            assert reply.total == len(texts) or (corpus == "agents" and reply.total > 1500)
            if backend_under_test() == "cuda":
                assert reply.execution.backend == pb.BACKEND_CUDA
    assert not re.search(
        r"^warpstring_cpu_fallbacks_total\S* [^0]", server.get("/metrics")[1], re.M
    )
