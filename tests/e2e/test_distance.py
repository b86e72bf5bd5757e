"""EditDistance and Nearest, beside RapidFuzz."""

import random
import struct
from collections.abc import Sequence
from typing import Any

import grpc
import pytest
from api import FORMS, Client, failure, make_rows, pb, wait_for_metric
from oracles import Hit, distance, nearest
from server_process import PATIENCE_SECONDS, wait_until
from shared_memory import Region

pytest.importorskip("rapidfuzz")

LETTERS = [letter.encode() for letter in "abcAé語😀"]
FRAGMENTS = [*LETTERS, b"\xc3", b"\xa9", b"\xed\xa0", b"\x80", b"\xf4\x90", b"\xff", b"\0"]
LOWER = [{"lower": {"ascii_only": True}}]


def spell(seed: int, count: int, longest: int, letters: Sequence[bytes] = LETTERS) -> list[bytes]:
    numbers = random.Random(seed)
    lengths = [numbers.randint(0, longest) for _ in range(count)]
    return [b"".join(numbers.choices(letters, k=length)) for length in lengths]


def hits_of(response: Any) -> list[Hit]:
    return list(zip(response.rows, response.candidate_rows, response.distances, strict=True))


@pytest.mark.parametrize("right_form", FORMS)
@pytest.mark.parametrize("left_form", FORMS)
def test_pairs_in_every_form(client, left_form, right_form):
    left, right = spell(1, 50, 150), spell(2, 50, 150)
    response = client.call(
        "EditDistance", left=make_rows(left, left_form), right=make_rows(right, right_form)
    )
    assert list(response.distances) == list(map(distance, left, right))


@pytest.mark.parametrize("count", [0, 2, 30_000])
def test_invalid_bytes_and_one_row_on_the_right(client, count):
    left, others = spell(3, count, 12, FRAGMENTS), spell(4, count, 12, FRAGMENTS)
    one = b"a\xc3\xa9\xc3b\xed\xa0\x80"
    for right, expected in ((others, others), ([one], [one] * count)):
        response = client.call("EditDistance", left=make_rows(left), right=make_rows(right))
        assert list(response.distances) == list(map(distance, left, expected))


def test_long_rows(client):
    numbers = random.Random(5)
    first, second = (b"".join(numbers.choices(LETTERS, k=size)) for size in (20_000, 19_000))
    left = [first, b"x" + first, b"needle"]
    right = [second, first[:9000] + first[9100:] + b"y", b"hay" * 700_000 + b"noodle"]
    response = client.call("EditDistance", left=make_rows(left), right=make_rows(right))
    assert list(response.distances) == list(map(distance, left, right))


@pytest.mark.parametrize(
    "options", [{}, {"top_k": 4}, {"max_distance": 0}, {"top_k": 2**31 - 1, "max_distance": 3}]
)
@pytest.mark.parametrize("form", FORMS)
def test_nearest(client, form, options):
    rows, candidates = spell(6, 40, 8), spell(7, 300, 8)
    response = client.call(
        "Nearest", input=make_rows(rows, form), candidates=make_rows(candidates, form), **options
    )
    assert hits_of(response) == nearest(rows, candidates, **options)


def test_nearest_with_an_empty_side(client):
    assert hits_of(client.call("Nearest", input=make_rows([b"a"]))) == []
    assert hits_of(client.call("Nearest", candidates=make_rows([b"a"]), steps=LOWER)) == []


@pytest.mark.parametrize("steps", [[], LOWER])
def test_nearest_in_many_pieces(start_server, steps):
    rows, candidates = spell(8, 150, 90, FRAGMENTS), spell(9, 900, 90, FRAGMENTS)
    server = start_server("--max-batch-bytes=1KiB")
    with Client(server.address) as client:
        response = client.call(
            "Nearest", input=make_rows(rows), candidates=make_rows(candidates), steps=steps, top_k=3
        )
    if steps:
        rows, candidates = ([row.lower() for row in side] for side in (rows, candidates))
    assert hits_of(response) == nearest(rows, candidates, 3)
    assert server.metrics().total("batch_requests_count", method="Nearest") > 2
    assert server.metrics().total("rows_total", method="Nearest") == len(rows)


def test_a_replace_step_applies_to_both_sides(client):
    replace = {"patterns": {"literals": ["Street"]}, "replacements": [{"text": "St"}]}
    response = client.call(
        "Nearest",
        input=make_rows([b"Elm St", b"Oak Street"]),
        candidates=make_rows([b"Oak St", b"Elm Street"]),
        steps=[{"replace": replace}],
    )
    assert hits_of(response) == [(0, 1, 0), (1, 0, 0)]


def test_both_calls_on_a_stream(client):
    rows, candidates = spell(10, 200, 5), spell(11, 100, 5)
    large = {"input": make_rows(rows), "candidates": make_rows(candidates), "top_k": 100}
    messages = [
        {"edit_distance": {"left": {"texts": ["kitten"]}, "right": {"texts": ["sitting"]}}},
        {"nearest": {"top_k": -1}},
        *[{"nearest": large | {"steps": LOWER}}] * 3,  # Their replies outgrow their allowances.
    ]
    requests = (pb.StreamRequest(**message) for message in messages)
    pair, refusal, *others = client.stub.Stream(requests, timeout=PATIENCE_SECONDS)
    assert list(pair.edit_distance.distances) == [3]
    assert (refusal.error.reason, refusal.error.field) == ("NEGATIVE_SIZE", "top_k")
    expected = nearest(*([row.lower() for row in side] for side in (rows, candidates)), 100)
    assert [hits_of(reply.nearest) for reply in others] == [expected] * 3


def test_shared_memory(start_server, tmp_path):
    socket = str(tmp_path / "s")
    server = start_server(f"--shm-socket={socket}")
    rows, candidates = spell(12, 20, 9), spell(13, 9000, 9)
    packed = make_rows(candidates, "offsets").packed
    with Client(server.address) as client, Region(socket, 1 << 20) as region:
        lines = region.lines(b"".join(row + b"\n" for row in rows))
        data, offsets = region.put(4096, packed.data), region.put(500_001, packed.offsets)
        shared = {"packed": {"shared_data": data, "shared_offsets": offsets}}
        call = {"input": lines, "candidates": shared, "top_k": 2}
        response = client.call("Nearest", shared_output=region.span(900_000, 4096), **call)
        arrays = (response.shared_arrays[name] for name in ("rows", "candidate_rows", "distances"))
        columns = (struct.unpack("<40I", region.read(span)) for span in arrays)
        assert list(zip(*columns, strict=True)) == nearest(rows, candidates, 2)

        response = client.call("EditDistance", left=shared, right=region.lines(b"abc"))
        assert list(response.distances) == [distance(row, b"abc") for row in candidates]

        detail = failure(
            "INVALID_ARGUMENT", client.call, "Nearest", shared_output=region.span(5000, 99), **call
        )
        assert detail.message == "shared_output overlaps candidates.packed.shared_data"


ONE = {"texts": ["61"]}
UNCUT = {"packed": {"data": b"abc"}}
HEX = [{"decode": {"encoding": "ENCODING_HEX"}}]


@pytest.mark.parametrize(
    ("method", "fields", "reason", "field"),
    [
        ("EditDistance", {"left": ONE, "right": {"texts": ["a", "b"]}}, "LENGTH_MISMATCH", "right"),
        ("EditDistance", {"left": ONE}, "LENGTH_MISMATCH", "right"),
        ("EditDistance", {"left": UNCUT, "right": ONE}, "MISSING_FIELD", "left.packed"),
        ("EditDistance", {"right": ONE | {"blobs": [b"a"]}}, "CONFLICTING_FIELDS", "right"),
        ("Nearest", {"max_distance": -1}, "NEGATIVE_SIZE", "max_distance"),
        ("Nearest", {"candidates": UNCUT}, "MISSING_FIELD", "candidates.packed"),
        ("Nearest", {"input": {"texts": ["x"]}, "steps": HEX}, "BAD_ENCODING", "input"),
        ("Nearest", {"candidates": {"texts": ["x"]}, "steps": HEX}, "BAD_ENCODING", "candidates"),
    ],
)
def test_errors_name_their_side(client, method, fields, reason, field):
    detail = failure("INVALID_ARGUMENT", client.call, method, **fields)
    assert (detail.reason, detail.field) == (reason, field)


def test_limits(start_server):
    server = start_server(
        "--max-distance-cells=10240",
        "--max-row-distance-cells=4096",
        "--max-row-bytes=200",
        "--max-response-bytes=300",
    )
    with Client(server.address) as client:

        def refusal(method: str, flag: str, **fields: Any) -> Any:
            detail = failure("RESOURCE_EXHAUSTED", client.call, method, **fields)
            assert f"({flag})" in detail.message
            return detail

        assert client.call("GetServerInfo").limits["max-distance-cells"] == 10240
        ten, eleven = make_rows([b"a"] * 10), make_rows([b"a"] * 11)
        assert list(client.call("EditDistance", left=ten, right=ten).distances) == [0] * 10
        detail = refusal("EditDistance", "--max-distance-cells", left=eleven, right=ONE)
        assert (detail.reason, detail.needed) == ("REQUEST_TOO_COSTLY", 11 * 32 * 32)

        # It is the rows after the steps that count.
        sides = {"input": make_rows([b"a", b"b" * 64]), "candidates": make_rows([b"c" * 64])}
        assert list(client.call("Nearest", **sides).distances) == [64, 64]
        doubled = [{"encode": {"encoding": "ENCODING_HEX"}}]
        detail = refusal("Nearest", "--max-row-distance-cells", steps=doubled, **sides)
        assert (detail.reason, detail.row, detail.needed) == ("ROW_TOO_COSTLY", 1, 128 * 128)

        detail = refusal("Nearest", "--max-row-bytes", candidates=make_rows([b"", b"a" * 201]))
        assert (detail.field, detail.row) == ("candidates", 1)
        three, many = make_rows([b"a"] * 3), make_rows([b""] * 99)
        detail = refusal("Nearest", "--max-response-bytes", steps=LOWER, input=many)
        assert detail.reason == "INTERMEDIATE_TOO_LARGE"
        assert len(client.call("Nearest", input=three, candidates=three, top_k=3).rows) == 9


@pytest.mark.parametrize("method", ["EditDistance", "Nearest"])
def test_cancelled_work_stops(start_server, method):
    """Either call would take a core many minutes. A small one gets in meanwhile."""
    no_limits = (f"--max-{name}-cells={10**18}" for name in ("distance", "row-distance"))
    server = start_server("--cpu-threads=2", *no_limits)
    numbers = random.Random(14)
    size = 6 << 20
    if method == "EditDistance":
        left, right = (make_rows([numbers.randbytes(size)]) for _ in range(2))
        request = pb.EditDistanceRequest(left=left, right=right)
    else:
        rows = {"packed": {"data": numbers.randbytes(size), "row_bytes": 32}}
        request = pb.NearestRequest(input=rows, candidates=rows, steps=LOWER)
    with Client(server.address) as client:
        call = getattr(client.stub, method).future(request)
        wait_until(lambda: server.metrics().total("queue_requests") == 1, "the work has begun")
        with pytest.raises(grpc.FutureTimeoutError):
            call.result(timeout=0.2)
        assert list(client.call("EditDistance", left=ONE, right=ONE).distances) == [0]
        call.cancel()
        wait_for_metric(server, 1, "requests_total", method=method, code="CANCELLED")
        wait_for_metric(server, 0, "queue_bytes")
