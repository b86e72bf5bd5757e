"""Search, and the cache of pattern sets."""

import random
from collections import Counter

import oracles
import pytest
from api import FORMS, Client, failure, make_rows, pb, wait_for_metric

_random = random.Random(1)
ROWS = [bytes(_random.choices(b"abc", k=size)) for size in (40, 0, 1, 3000, 5, 2, 0, 17)]
LITERALS = [b"cabca", b"ab", b"abc", b"bc", b"aa", b"ab", b"absent"]
ARRAYS = ("rows", "pattern_ids", "starts", "ends", "counts")


def expected_report(report, kind):
    """The arrays that the report fills, and their entries."""
    matches = oracles.search(ROWS, LITERALS, kind)
    occurrences = oracles.search(ROWS, LITERALS, "OVERLAPPING")
    rows = sorted({match[0] for match in matches})
    return {
        "MATCHES": (ARRAYS[:4], matches),
        "ROWS": (ARRAYS[:1], [(row,) for row in rows]),
        "ROW_PATTERNS": (ARRAYS[:2], sorted({match[:2] for match in occurrences})),
        "FIRST_PATTERN": (ARRAYS[:4], [min(m for m in occurrences if m[0] == r) for r in rows]),
        "ROW_COUNTS": (("rows", "counts"), sorted(Counter(m[0] for m in matches).items())),
        "PATTERN_COUNTS": (
            ("pattern_ids", "counts"),
            sorted(Counter(m[1] for m in matches).items()),
        ),
    }[report]


def entries(response, arrays=ARRAYS[:4]):
    return list(zip(*(getattr(response, name) for name in arrays), strict=True))


def search(client, rows, **patterns):
    return client.call("Search", input=make_rows(rows), patterns=patterns)


@pytest.mark.parametrize("kind", ["LEFTMOST_LONGEST", "LEFTMOST_FIRST", "OVERLAPPING"])
@pytest.mark.parametrize(
    "report", ["MATCHES", "ROWS", "ROW_PATTERNS", "FIRST_PATTERN", "ROW_COUNTS", "PATTERN_COUNTS"]
)
def test_reports_agree_with_a_naive_search(client, report, kind):
    labels = [f"label {number}" for number in range(len(LITERALS))]
    response = client.call(
        "Search",
        input=make_rows(ROWS),
        patterns={
            "binary_literals": LITERALS,
            "labels": labels,
            "match_kind": f"MATCH_KIND_{kind}",
        },
        report=f"REPORT_{report}",
    )
    filled, expected = expected_report(report, kind)
    assert entries(response, filled) == expected
    assert tuple(name for name in ARRAYS if getattr(response, name)) == filled
    assert response.total == (sum(response.counts) if "counts" in filled else len(expected))
    assert response.row_count == len(ROWS)
    assert dict(response.labels) == {hit: labels[hit] for hit in response.pattern_ids}


@pytest.mark.parametrize("form", FORMS)
def test_defaults_in_every_form(client, form):
    literals = [literal.decode() for literal in LITERALS]
    response = client.call("Search", input=make_rows(ROWS, form), patterns={"literals": literals})
    assert entries(response) == oracles.search(ROWS, LITERALS, "LEFTMOST_LONGEST")


def test_steps_change_the_rows_and_not_the_patterns(client):
    response = client.call(
        "Search",
        input=make_rows([b"\x01\xab"]),
        steps=[{"encode": {"encoding": pb.ENCODING_HEX}}],
        patterns={"literals": ["ab"]},
    )
    assert entries(response) == [(0, 0, 2, 4)]


def test_binary_literals_never_span_rows(client):
    response = search(client, [b"\xff", b"\x00", b"a\xff\x00"], binary_literals=[b"\xff\x00"])
    assert entries(response) == [(2, 0, 1, 3)]


def test_no_patterns_match_nothing(client):
    response = client.call("Search", input=make_rows(ROWS))
    assert (response.total, response.row_count, entries(response)) == (0, len(ROWS), [])


def test_largest_set(client):
    literals = [f"<{number}>" for number in range(1_000_000)]
    response = search(client, [b"<7> <1000000> <999999>"], literals=literals)
    assert list(response.pattern_ids) == [7, 999_999]
    detail = failure("RESOURCE_EXHAUSTED", search, client, [], literals=[*literals, "more"])
    assert detail.field == "patterns"


def test_id_stands_for_the_set_with_its_options(start_server):
    server = start_server()
    patterns = {
        "literals": ["a", "aa"],
        "labels": ["1", "2"],
        "match_kind": "MATCH_KIND_OVERLAPPING",
    }
    with Client(server.address) as client:
        first = search(client, [b"aa"], **patterns)
        for again in search(client, [b"aa"], id=first.set_id), search(client, [b"aa"], **patterns):
            assert entries(again) == [(0, 0, 0, 1), (0, 1, 0, 2), (0, 0, 1, 2)]
            assert (dict(again.labels), again.set_id) == ({0: "1", 1: "2"}, first.set_id)
    metrics = server.metrics()
    assert metrics.total("pattern_cache_misses_total") == 1
    assert metrics.total("pattern_cache_hits_total") == 2
    assert metrics.total("pattern_compile_seconds_count") == 1
    assert metrics.total("pattern_cache_bytes") > 0


def test_ids_are_the_same_on_a_replica_that_lacks_the_set(client, start_server):
    set_id = search(client, [], literals=["a"]).set_id
    with Client(start_server("--pattern-cache-bytes=0").address) as other:
        assert search(other, [], literals=["a"]).set_id == set_id
        detail = failure("NOT_FOUND", search, other, [], id=set_id)
    assert (detail.reason, detail.field) == ("UNKNOWN_SET_ID", "patterns.id")


def test_sets_of_waiting_calls_are_bounded_and_stay_findable(start_server):
    server = start_server(
        "--max-pattern-bytes=1MB", "--pattern-cache-bytes=0", "--max-batch-delay-us=10000000"
    )

    def request(letter):
        return pb.SearchRequest(patterns={"literals": [letter], "labels": [letter * 400_000]})

    with Client(server.address) as client:
        waiting = [client.stub.Search.future(request(letter)) for letter in "ab"]
        wait_for_metric(server, 2, "queue_requests")
        detail = failure("UNAVAILABLE", client.stub.Search, request("c"))
        assert detail.reason == "PATTERNS_FULL" and "--max-pattern-bytes" in detail.message
        waiting.append(client.stub.Search.future(request("a")))
        wait_for_metric(server, 3, "queue_requests")
        assert server.metrics().total("pattern_cache_hits_total") == 1
        for call in waiting:
            call.cancel()
        wait_for_metric(server, 0, "pattern_cache_bytes")
