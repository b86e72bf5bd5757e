"""The limits of docs/reliability.md, on a server whose memory is capped.

Nothing here is timed. The jobs are of sizes at which quadratic work would take hours.
"""

import os
import re
import resource
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from api import SERVICE, Client, failure, make_rows, pb, wait_for_metric
from bit_stream import Buffer, open_bits, read
from server_process import PATIENCE_SECONDS, Server
from shared_memory import Region

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
MEMORY_CAP = 3 * GIB // 2
UNMAP = {"MALLOC_CONF": "retain:false"}  # The cap would also count freed addresses.
MANUAL = Path(__file__).resolve().parents[2] / "docs" / "reliability.md"
ONE = {"texts": ["a"]}
HEX = {"encode": {"encoding": "ENCODING_HEX"}}
RUNS = {"literals": ["a" * n for n in range(1, 4097)], "match_kind": "MATCH_KIND_OVERLAPPING"}
RARE_B = b"a" * 63 + b"b"
Start = Callable[..., Server]

pytestmark = pytest.mark.skipif(
    "WARPSTRING_SHORT_TESTS" in os.environ, reason="a sanitizer's own memory is over the cap"
)


def memory_of(server: Server, field: str) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    if not (found := re.search(rf"{field}:\s+(\d+) kB", status)):
        pytest.skip(f"this kernel does not report {field}")
    return int(found[1]) * KIB


def cap_memory(server: Server, more: int = MEMORY_CAP) -> Server:
    """Beyond the cap an allocation fails, which ends the call with another error, or the server."""
    most = memory_of(server, "VmData") + more
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (most, most))
    return server


@pytest.fixture
def start_capped(start_server: Start) -> Start:
    return lambda *flags: cap_memory(start_server("--cpu-threads=2", *flags, environment=UNMAP))


@pytest.fixture
def capped(start_capped: Start) -> Iterator[Client]:
    """With the default limits. Whatever the test did, the server must serve on and hold nothing."""
    server = start_capped()
    with Client(server.address) as client:
        yield client
        assert list(client.call("Multiply", left=[6], right=[7]).products) == [42]
    for gauge in ("queue_bytes", "unsent_bytes", "bit_memory_bytes"):
        wait_for_metric(server, 0, gauge)


def row(size: int, unit: bytes = b"a") -> Any:
    return {"blobs": [unit * (size // len(unit))]}


def lines(count: int, line: bytes = b"") -> Any:
    return {"packed": {"data": (line + b"\n") * count, "lines": True}}


def replace(text: str, **patterns: Any) -> Any:
    return {"replace": {"patterns": patterns, "replacements": [{"text": text}]}}


def search(rows: Any = ONE, report: str = "MATCHES", **patterns: Any) -> Any:
    return pb.SearchRequest(input=rows, patterns=patterns, report=f"REPORT_{report}")


# The reason, the flag or number that the message names, and a request just past the default.
CROSSINGS: dict[str, tuple[str, str, Callable[[], Any]]] = {
    "request": (
        "REQUEST_TOO_LARGE",
        "--max-request-bytes",
        lambda: pb.HashRequest(input=lines(128 * KIB, b"a" * 1023)),
    ),
    "row": ("ROW_TOO_LARGE", "--max-row-bytes", lambda: pb.HashRequest(input=row(64 * MIB + 1))),
    "result": (
        "RESPONSE_TOO_LARGE",
        "--max-response-bytes",
        lambda: pb.HashWindowsRequest(input=row(256 * MIB // 12 + 1), window_bytes=1),
    ),
    "steps": ("TOO_MANY_STEPS", "64", lambda: pb.HashRequest(steps=[{"trim": {}}] * 65)),
    "steps on a row": (
        "TOO_MUCH_WORK",
        "64 steps",
        lambda: pb.HashRequest(input=row(16 * MIB + 1), steps=[{"reverse": {}}] * 64),
    ),
    "rows after a step": (
        "INTERMEDIATE_TOO_LARGE",
        "--max-response-bytes",
        lambda: pb.HashRequest(input=row(32 * MIB + 1), steps=[HEX] * 3),
    ),
    "literals": ("TOO_MANY_PATTERNS", "1000000", lambda: search(literals=["a"] * 1_000_001)),
    "regexes": ("TOO_MANY_PATTERNS", "10000", lambda: search(regexes=["a"] * 10_001)),
    "a literal": ("PATTERN_TOO_LARGE", "4096", lambda: search(literals=["a" * 4097])),
    "a regex": ("PATTERN_TOO_LARGE", "65536", lambda: search(regexes=["a" * 65537])),
    "classes": ("PATTERN_TOO_LARGE", "1000", lambda: search(regexes=[r"\pL{0}" * 1001])),
    "counts": ("PATTERN_TOO_LARGE", "200000", lambda: search(regexes=["a{1000}" * 201])),
    "a program": ("PATTERN_TOO_LARGE", "RE2", lambda: search(regexes=[r"\pL{1000}"])),
    "a set of literals": (
        "PATTERN_SET_TOO_LARGE",
        str(96 * MIB),
        lambda: search(literals=["a" * 4096] * (24 * KIB + 1)),
    ),
    "a set of regexes": (
        "PATTERN_SET_TOO_LARGE",
        str(8 * MIB),
        lambda: search(regexes=["a" * 65536] * 129),
    ),
    "instructions": (
        "PATTERN_SET_TOO_LARGE",
        "instructions",
        lambda: search(regexes=[r"\pL{100}"] * 10_000),
    ),
    "k-mers": (
        "WINDOW_TOO_LARGE",
        "1024",
        lambda: pb.HashWindowsRequest(window_bytes=1025, dna={}),
    ),
    "shingles": ("SHINGLE_TOO_LARGE", "1024", lambda: pb.MinHashRequest(shingle_size=1025)),
    "signatures": ("TOO_MANY_HASHES", "16384", lambda: pb.MinHashRequest(hash_count=16385)),
    "regex work": (
        "SEARCH_TOO_COSTLY",
        "steps",
        lambda: search(row(4 * MIB, b"A"), regexes=[r"\C*[^A-Z]|[A-Z]" + "|b{1000}" * 9]),
    ),
    "k-mer work": (
        "HASH_TOO_COSTLY",
        str(16 * MIB),
        lambda: pb.HashWindowsRequest(input=row(16 * MIB + 1), window_bytes=1024, dna={}),
    ),
    "MinHash work": (
        "HASH_TOO_COSTLY",
        str(2**35 // 16480),
        lambda: pb.MinHashRequest(input=row(2**35 // 16480 + 1), hash_count=16384),
    ),
    "cells": (
        "REQUEST_TOO_COSTLY",
        "--max-distance-cells",
        lambda: pb.NearestRequest(input=lines(49_000), candidates=lines(1_000_000)),
    ),
    "cells of a row": (
        "ROW_TOO_COSTLY",
        "--max-row-distance-cells",
        lambda: pb.EditDistanceRequest(left=row(316_228), right=row(316_228, b"b")),
    ),
}

# Small requests that ask for a lot.
GREEDY: dict[str, tuple[str, Callable[[], Any]]] = {
    "thirty encodes": (
        "INTERMEDIATE_TOO_LARGE",
        lambda: pb.TransformRequest(input=ONE, steps=[HEX] * 30),
    ),
    "thirty replaces": (
        "INTERMEDIATE_TOO_LARGE",
        lambda: pb.TransformRequest(input=ONE, steps=[replace("aa", literals=["a"])] * 30),
    ),
    "one replace of everything by a lot": (
        "INTERMEDIATE_TOO_LARGE",
        lambda: pb.HashRequest(input=row(MIB), steps=[replace("b" * MIB, regexes=[""])]),
    ),
    "sixty steps over what four have made": (
        "INTERMEDIATE_TOO_LARGE",
        lambda: pb.HashRequest(
            input=ONE, steps=[replace("a" * 100, literals=["a"])] * 4 + [{"reverse": {}}] * 60
        ),
    ),
    "overlapping matches": ("RESPONSE_TOO_LARGE", lambda: search(row(MIB), **RUNS)),
    "signatures of empty rows": (
        "RESPONSE_TOO_LARGE",
        lambda: pb.MinHashRequest(input=lines(8 * MIB), hash_count=16384),
    ),
    "digests of empty rows": (
        "RESPONSE_TOO_LARGE",
        lambda: pb.HashRequest(input=lines(17 * MIB), algorithm="HASH_ALGORITHM_MURMUR3_128"),
    ),
    "all pairs of empty rows": (
        "RESPONSE_TOO_LARGE",
        lambda: pb.NearestRequest(input=lines(100_000), candidates=lines(100_000), top_k=2**31 - 1),
    ),
}


@pytest.mark.parametrize("limit", CROSSINGS)
def test_a_request_past_a_limit_is_refused(capped: Client, limit: str) -> None:
    reason, named, make = CROSSINGS[limit]
    detail = failure("RESOURCE_EXHAUSTED", capped.send, make())
    assert detail.reason == reason and named in detail.message, detail


@pytest.mark.parametrize("name", GREEDY)
def test_a_small_request_that_asks_for_a_lot_is_refused(capped: Client, name: str) -> None:
    reason, make = GREEDY[name]
    assert failure("RESOURCE_EXHAUSTED", capped.send, make()).reason == reason


def in_field(number: int, body: bytes) -> bytes:
    """The wire form of a field that holds a message. Its length takes five bytes."""
    length = [len(body) >> 7 * i & 0x7F | (0x80 if i < 4 else 0) for i in range(5)]
    return bytes([number << 3 | 2, *length]) + body


@pytest.mark.parametrize(
    "one",
    [
        pb.SearchRequest(input={"texts": [""]}),
        pb.SearchRequest(steps=[{}]),
        pb.SearchRequest(patterns={"labels": [""]}),
    ],
    ids=["rows", "steps", "labels"],
)
def test_tens_of_millions_of_empty_fields_are_refused_unparsed(capped: Client, one: Any) -> None:
    """Each takes two bytes to send, and dozens to hold."""
    wire = one.SerializeToString()
    many = wire[-2:] * 40 * MIB
    request = many if len(wire) == 2 else in_field(wire[0] >> 3, many)
    detail = failure("RESOURCE_EXHAUSTED", capped.call_raw, f"/{SERVICE}/Search", request)
    assert detail.reason == "REQUEST_TOO_LARGE"

    message = in_field(pb.StreamRequest.SEARCH_FIELD_NUMBER, request)
    stream = capped.channel.stream_stream(f"/{SERVICE}/Stream")
    (reply,) = stream(iter([message]), timeout=PATIENCE_SECONDS)
    assert pb.StreamResponse.FromString(reply).error.reason == "REQUEST_TOO_LARGE"


def test_limits_of_a_bit_buffer(capped: Client) -> None:
    bits = 8 * 64 * MIB
    too_large = open_bits(capped, [{"open": {"size_bits": bits + 1}}])
    assert failure("RESOURCE_EXHAUSTED", next, too_large).reason == "BUFFER_TOO_LARGE"

    buffer = Buffer(capped, size_bits=bits)
    empty_op = pb.EditBitsRequest(ops=[{}]).SerializeToString()
    unknown_fields = b"\x78\x00" * 60 * MIB
    for reason, message in [
        ("BUFFER_TOO_LARGE", {"ops": [{"insert": {"start": bits, "count": 1, "data": b"\0"}}]}),
        ("TOO_MUCH_WORK", {"ops": [{"count_ones": {"count": bits}}] * 17}),
        ("RESPONSE_TOO_LARGE", {"ops": [read(0, bits)] * 5}),
        ("TOO_MUCH_WORK REQUEST_TOO_LARGE", empty_op * 40 * MIB),
        ("REQUEST_TOO_LARGE", in_field(empty_op[0] >> 3, unknown_fields)),
    ]:
        assert buffer.send(message).error.reason in reason.split()
    assert buffer.apply({"find_one": {}}).results[0].value == -1


def test_limits_of_shared_memory(start_capped: Start, tmp_path: Path) -> None:
    path = str(tmp_path / "shm")
    server = start_capped(f"--shm-socket={path}", "--max-queue-bytes=2GiB")
    with Client(server.address) as client, Region(path, GIB + 8) as region:
        rows = {"packed": {"shared_data": region.span(0, GIB + 8), "row_bytes": 8}}
        detail = failure("RESOURCE_EXHAUSTED", client.call, "Hash", input=rows)
        assert "--max-shared-request-bytes" in detail.message

        rows = {"packed": {"shared_data": region.span(0, GIB // 5 + 1), "row_bytes": 1}}
        detail = failure("RESOURCE_EXHAUSTED", client.call, "EditDistance", left=rows, right=ONE)
        assert detail.reason == "REQUEST_TOO_LARGE" and "fixed limit" in detail.message

        output = region.span(0, 7)
        detail = failure("RESOURCE_EXHAUSTED", client.call, "Hash", input=ONE, shared_output=output)
        assert detail.reason == "OUTPUT_TOO_SMALL"

        with Region(path, 3 * GIB) as one_too_many:
            assert one_too_many.id == b""


def test_limits_on_all_requests_together(start_capped: Start) -> None:
    """The defaults are larger than the cap, so these are lowered."""
    with Client(start_capped("--max-bit-memory-bytes=1MiB").address) as client:
        first = Buffer(client, size_bits=8 * MIB)
        second = open_bits(client, [{"open": {}}])
        assert failure("UNAVAILABLE", next, second).reason == "BUFFERS_FULL"
        assert first.apply().size_bits == 8 * MIB

    server = start_capped(
        "--max-pattern-bytes=1MiB", "--max-queue-bytes=3MiB", "--max-batch-delay-us=10000000"
    )
    with Client(server.address) as client:

        def with_labels(size: int) -> Any:
            return search(literals=["a"], labels=["x" * size])

        held = client.stub.Search.future(with_labels(600 * KIB))
        wait_for_metric(server, 1, "queue_requests")
        assert failure("UNAVAILABLE", client.send, with_labels(601 * KIB)).reason == "PATTERNS_FULL"
        large = row(2 * MIB)
        assert failure("UNAVAILABLE", client.call, "Hash", input=large).reason == "QUEUE_FULL"
        held.cancel()


def test_a_server_with_no_room_for_another_thread_still_drains(start_server: Start) -> None:
    server = start_server("--max-batch-delay-us=1000000", environment=UNMAP)
    with Client(server.address) as client:
        accepted = client.stub.Multiply.future(pb.MultiplyRequest(left=[6], right=[7]))
        wait_for_metric(server, 1, "queue_requests")
        cap_memory(server, 7 * MIB)  # A stack takes 8 MiB.
        server.process.terminate()
        assert list(accepted.result(PATIENCE_SECONDS).products) == [42]
    assert server.process.wait(PATIENCE_SECONDS) == 0, server.log()


@pytest.mark.skipif(not MANUAL.exists(), reason="a bundle has no docs")
def test_the_table_has_every_limit_that_the_server_reports(client: Client) -> None:
    listed = set(re.findall(r"\| `--([a-z-]+)` \|", MANUAL.read_text(encoding="utf-8")))
    tuning = {"max-batch-bytes", "max-batch-delay-us"}
    assert set(client.call("GetServerInfo").limits) - tuning <= listed


def count_runs(n: int) -> tuple[Any, Callable[[Any], bool]]:
    counts = list(range(n, n - 4096, -1))
    return search(row(n), "PATTERN_COUNTS", **RUNS), lambda reply: list(reply.counts) == counts


# For a size: a request of about that many bytes, and the test of its reply.
LARGE: dict[str, Callable[[int], tuple[Any, Callable[[Any], bool]]]] = {
    "counts of overlapping matches": count_runs,
    "a regex that is quadratic in RE2": lambda n: (
        search(row(n, b"A"), "ROW_COUNTS", regexes=[".*[^A-Z]|[A-Z]"]),
        lambda reply: reply.total == n,
    ),
    "steps on empty rows": lambda n: (
        pb.TransformRequest(input=lines(n), steps=[{"trim": {}}, {"normalize": {}}, HEX]),
        lambda reply: reply.output.packed.offsets == bytes(4 * n + 4),
    ),
    "a search of empty rows": lambda n: (
        search(lines(n), "PATTERN_COUNTS", regexes=["a", "$"]),
        lambda reply: list(reply.counts) == [n],
    ),
    "bands of empty rows": lambda n: (
        pb.MinHashRequest(input=lines(n), hash_count=16, band_size=16),
        lambda reply: len(reply.bands) == n and reply.bands[0] == reply.bands[-1],
    ),
    "empty candidates": lambda n: (
        pb.NearestRequest(input=ONE, candidates=lines(n)),
        lambda reply: list(reply.candidate_rows) == [0],
    ),
    "a run of marks": lambda n: (
        pb.TransformRequest(input=row(n, "\u0301\u0316".encode()), steps=[{"normalize": {}}]),
        lambda reply: reply.output.blobs[0].decode() == "\u0316" * (n // 4) + "\u0301" * (n // 4),
    ),
    "wide windows in a wide span": lambda n: (
        pb.HashWindowsRequest(input=row(n), window_bytes=n // 2, minimizer_span=n // 4),
        lambda reply: len(reply.positions) == n // 4 + 2,
    ),
    "thirty replaces": lambda n: (
        pb.TransformRequest(input=row(n, RARE_B), steps=[replace("b", literals=["b"])] * 30),
        lambda reply: reply.output.blobs[0] == RARE_B * (n // len(RARE_B)),
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_memory_grows_no_faster_than_the_job(start_capped: Start, name: str) -> None:
    """The allowance is for a set's tables, a piece's scratch space and the heap's own slack."""
    bytes_for_a_byte, allowance = 32, 64 * MIB
    server = start_capped()
    idle = memory_of(server, "VmHWM")
    with Client(server.address) as client:
        for size in (MIB, 4 * MIB):
            request, is_right = LARGE[name](size)
            assert is_right(client.send(request))
            assert memory_of(server, "VmHWM") - idle < allowance + bytes_for_a_byte * size


def test_real_use_lies_below_the_limits_on_steps(capped: Client) -> None:
    """The longest row takes 16 steps, and any input may grow fourfold in 64."""
    same = [{"add_bytes": {}}]
    longest = capped.call("Hash", input=row(64 * MIB), steps=same * 16)
    assert longest.values == capped.call("Hash", input=row(64 * MIB)).values
    rows = make_rows([b"a" * MIB] * 8)
    grown = capped.call("Hash", input=rows, steps=same * 62 + [HEX] * 2)
    assert set(grown.values) == set(capped.call("Hash", input=row(4 * MIB, b"3631")).values)
