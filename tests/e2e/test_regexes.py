"""Search with regexes, and the options that literals share with them."""

import json
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from api import FORMS, Client, failure, make_rows
from operator_files import Volume
from oracles import Match
from server_process import Server

ARRAYS = ("rows", "pattern_ids", "starts", "ends", "counts")
_random = random.Random(2)
ROWS = [bytes(_random.choices(b"abcAB1 .", k=size)) for size in (40, 0, 1, 3000, 5, 2, 0, 17)]
# None matches the empty string, after which Python and RE2 go on differently.
REGEXES = [r"ca+b", r"\b[AB]\w", r"a|ab", r"[^ab]{3,}?1", r"\.$", r"^\d*[a-c]", "absent"]


def entries(response: Any, arrays: Sequence[str] = ARRAYS[:4]) -> list[tuple[int, ...]]:
    return list(zip(*(getattr(response, name) for name in arrays), strict=True))


def search(client: Client, rows: Sequence[bytes], **patterns: Any) -> Any:
    return client.call("Search", input=make_rows(rows), patterns=patterns)


def python_matches(rows: Sequence[bytes], regexes: Sequence[str], flags: int = 0) -> list[Match]:
    joined = "|".join(f"(?P<p{number}>{regex})" for number, regex in enumerate(regexes))
    return [
        (row, int(str(match.lastgroup)[1:]), *match.span())
        for row, text in enumerate(rows)
        for match in re.finditer(joined.encode(), text, flags)
    ]


def vectors(data_dir: Path, name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (data_dir / "vectors" / name).read_bytes().splitlines()]


@pytest.mark.parametrize("form", FORMS)
def test_reports_agree_with_python(client: Client, form: str) -> None:
    matches = python_matches(ROWS, REGEXES)
    occurrences = sorted(
        (row, number, *match.span())
        for row, text in enumerate(ROWS)
        for number, regex in enumerate(REGEXES)
        if (match := re.search(regex.encode(), text))
    )
    rows = sorted({match[0] for match in matches})
    expected: dict[str, tuple[Sequence[str], Sequence[tuple[int, ...]]]] = {
        "MATCHES": (ARRAYS[:4], matches),
        "ROWS": (ARRAYS[:1], [(row,) for row in rows]),
        "ROW_PATTERNS": (ARRAYS[:2], [match[:2] for match in occurrences]),
        "FIRST_PATTERN": (ARRAYS[:4], [min(m for m in occurrences if m[0] == r) for r in rows]),
        "ROW_COUNTS": (("rows", "counts"), sorted(Counter(m[0] for m in matches).items())),
        "PATTERN_COUNTS": (ARRAYS[1::3], sorted(Counter(m[1] for m in matches).items())),
    }
    for report, (arrays, wanted) in expected.items():
        response = client.call(
            "Search",
            input=make_rows(ROWS, form),
            patterns={"regexes": REGEXES, "labels": REGEXES},
            report=f"REPORT_{report}",
        )
        assert entries(response, arrays) == wanted, report
        assert response.total == (len(matches) if "counts" in arrays else len(wanted))
        assert dict(response.labels) == {n: REGEXES[n] for n in response.pattern_ids}


def test_options_agree_with_python(client: Client) -> None:
    found = search(client, ROWS, regexes=REGEXES, ignore_case=True)
    assert entries(found) == python_matches(ROWS, REGEXES, re.IGNORECASE)
    found = search(client, ROWS, regexes=["a|ab", "[Bc]+"], whole_word=True)
    assert entries(found) == python_matches(ROWS, [r"\b(?:a|ab)\b", r"\b[Bc]+\b"])


def test_only_binary_regexes_match_invalid_bytes(client: Client) -> None:
    rows = [b"see http://caf\xe9.example/x now"]
    assert entries(search(client, rows, regexes=[r"http://\S+"])) == [(0, 0, 4, 14)]
    assert entries(search(client, rows, regexes=[r"http://\S+"], binary=True)) == [(0, 0, 4, 25)]
    assert search(client, rows, binary=True).total == 0


def test_regex_vectors(client: Client, data_dir: Path) -> None:
    for case in vectors(data_dir, "regex.jsonl") + vectors(data_dir, "regex_set.jsonl"):
        response = client.call(
            "Search",
            input=make_rows([bytes.fromhex(case["row_hex"])]),
            patterns={key: case[key] for key in ("regexes", "ignore_case", "binary")},
            report="REPORT_MATCHES" if "matches" in case else "REPORT_ROW_PATTERNS",
        )
        if "matches" in case:
            found = [list(match) for match in entries(response, ARRAYS[1:4])]
            assert found[: case["first_only"]] == case["matches"], case["name"]
        else:
            assert list(response.pattern_ids) == case["pattern_ids"], case["name"]


@pytest.mark.parametrize("kind", ["literals", "regexes"])
def test_case_folds_and_positions_take_a_unit(client: Client, kind: str) -> None:
    text = "İx CAT 😀 \u212aat"  # With the Kelvin sign.
    spans = [(3, 6), (9, 12)]
    encodings = {"BYTES": ("utf-8", 1), "CHARACTERS": ("utf-32-le", 4), "UTF16": ("utf-16-le", 2)}
    for unit, (encoding, width) in encodings.items():
        response = client.call(
            "Search",
            input={"texts": [text]},
            patterns={kind: ["cat", "kat"], "ignore_case": True},
            position_unit=f"POSITION_UNIT_{unit}",
        )
        assert entries(response, ("starts", "ends")) == [
            tuple(len(text[:at].encode(encoding)) // width for at in span) for span in spans
        ]


def test_literal_options(client: Client) -> None:
    rows = [text.encode() for text in ("cat", "cats", "écat", "(cat)", "猫cat", "cat_")]
    assert list(search(client, rows, literals=["cat"], whole_word=True).rows) == [0, 3, 4]
    rows = ["ÉA".encode(), "éA".encode()]
    assert list(search(client, rows, literals=["éa"], ignore_case=True).rows) == [0, 1]
    assert list(search(client, rows, binary_literals=["éa".encode()], ignore_case=True).rows) == [1]


def test_id_stands_for_the_options(client: Client) -> None:
    rows = [b"a.c abc ABC xabc a\xffc"]
    sets: list[dict[str, Any]] = [
        {"literals": ["a.c"]},
        {"regexes": ["a.c"]},
        *({"regexes": ["a.c"], option: True} for option in ("ignore_case", "whole_word", "binary")),
    ]
    replies = [search(client, rows, **patterns) for patterns in sets]
    assert len({tuple(entries(reply)) for reply in replies}) == len(sets)
    for reply in replies:
        assert entries(search(client, rows, id=reply.set_id)) == entries(reply)
    explicit = search(client, rows, regexes=["a.c"], match_kind="MATCH_KIND_LEFTMOST_FIRST")
    assert explicit.set_id == replies[1].set_id


@pytest.mark.parametrize(
    ("regex", "code", "reason", "words"),
    [
        ("(a", "INVALID_ARGUMENT", "BAD_PATTERN", "missing"),
        ("a(?=b)", "INVALID_ARGUMENT", "UNSUPPORTED_PATTERN", "not supported"),
        (r"(a)\1", "INVALID_ARGUMENT", "UNSUPPORTED_PATTERN", "not supported"),
        ("é", "INVALID_ARGUMENT", "UNSUPPORTED_PATTERN", "ASCII"),
        ("a" * 70_000, "RESOURCE_EXHAUSTED", "PATTERN_TOO_LARGE", "limit"),
    ],
    ids=["syntax", "look-around", "back-reference", "not-ascii", "long"],
)
def test_bad_regex_is_named(client: Client, regex: str, code: str, reason: str, words: str) -> None:
    patterns = {"regexes": ["fine", "good", regex], "whole_word": True}
    detail = failure(code, search, client, [b"a"], **patterns)
    assert (detail.reason, detail.field, detail.index) == (reason, "patterns", 2)
    assert words in detail.message
    steps = [{"add_bytes": {}}, {"replace": {"patterns": patterns, "replacements": [{"text": ""}]}}]
    detail = failure(code, client.call, "Hash", steps=steps)
    assert (detail.reason, detail.field, detail.index) == (reason, "steps[1].replace.patterns", 2)


def test_reply_names_the_regexes_that_only_the_cpu_can_run(client: Client) -> None:
    assert not search(client, [], regexes=["b+"]).cpu_patterns
    for rows in ([], [b"axc b"]):
        reply = search(client, rows, regexes=["b+", r"a\Cc"])
        assert list(reply.cpu_patterns) == [1] and r"\C" in reply.cpu_patterns[1]
    assert entries(reply) == [(0, 1, 0, 3), (0, 0, 4, 5)]


def test_too_many_regexes(client: Client) -> None:
    detail = failure("RESOURCE_EXHAUSTED", search, client, [], regexes=["a"] * 10_001)
    assert detail.reason == "TOO_MANY_PATTERNS"


def test_callers_share_one_compile(start_server: Callable[..., Server]) -> None:
    server = start_server()
    regexes = [rf"user{number}-\w+@[a-z]+" for number in range(100)]
    with Client(server.address) as client, ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: search(client, [b"user42-x@y"], regexes=regexes), range(8))
        assert [list(reply.pattern_ids) for reply in replies] == [[42]] * 8
    assert server.metrics().total("pattern_compile_seconds_count") == 1


def test_compiled_regexes_count_against_the_limit(start_server: Callable[..., Server]) -> None:
    with Client(start_server("--max-pattern-bytes=1KiB").address) as client:
        detail = failure("RESOURCE_EXHAUSTED", search, client, [], regexes=REGEXES)
    assert detail.reason == "PATTERN_SET_TOO_LARGE" and "--max-pattern-bytes" in detail.message


def test_pattern_files_hold_regexes(
    start_server: Callable[..., Server],
    refused_start: Callable[..., tuple[int, str]],
    tmp_path: Path,
) -> None:
    patterns = {"regexes": REGEXES, "ignore_case": True}
    volume = Volume(tmp_path / "patterns", {"rules.json": json.dumps(patterns).encode()})
    with Client(start_server(f"--patterns-dir={volume.path}").address) as client:
        named = search(client, ROWS, name="rules")
        assert entries(named) == python_matches(ROWS, REGEXES, re.IGNORECASE)
        assert named.set_id == search(client, [], **patterns).set_id
        step = {"replace": {"patterns": {"name": "rules"}, "replacements": [{"mask": "#"}]}}
        reply = client.call("Transform", input={"texts": ["- CAB -"]}, steps=[step])
        assert (reply.output.texts, reply.set_ids) == (["- ### -"], [named.set_id])
    volume.update({"bad.json": json.dumps({"regexes": ["a", "[b"]}).encode()})
    status, log = refused_start(f"--patterns-dir={volume.path}")
    assert status == 1 and "bad.json: at index 1: " in log
