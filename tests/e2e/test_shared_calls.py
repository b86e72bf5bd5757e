"""Calls whose input or output is in shared memory."""

import contextlib
import os
import random
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import grpc
import pytest
from api import Client, failure, make_rows, pb, read_rows, wait_for_metric
from server_process import PATIENCE_SECONDS, Server
from shared_memory import Region

MIB = 1 << 20
PATTERNS = pb.Patterns(literals=["ab", "abc", "ca", "never"], labels=["w", "x", "y", "z"])
UPPER = [{"upper": {"ascii_only": True}}]
HOLD = "--max-batch-delay-us=10000000"
WIDE = {"bands", "counts", "values"}

# Each with the arrays that it fills.
OPERATIONS = [
    ("Transform", {}, "data offsets"),
    ("Transform", {"steps": [*UPPER, {"encode": {"encoding": "ENCODING_HEX"}}]}, "data offsets"),
    ("Hash", {"seed": 3}, "values"),
    ("HashWindows", {"window_bytes": 5, "steps": UPPER}, "row_offsets positions values"),
    ("Hash", {"algorithm": "HASH_ALGORITHM_HMAC_SHA256", "key": b"key"}, "digests"),
    ("HashWindows", {"window_bytes": 1, "dna": {}, "scaled": 2}, "row_offsets positions values"),
    ("MinHash", {"hash_count": 3, "shingle_size": 4}, "signatures"),
    ("MinHash", {"hash_count": 4, "band_size": 2, "words": True}, "bands"),
    *(
        ("Search", {"patterns": PATTERNS, "report": f"REPORT_{report}"}, arrays)
        for report, arrays in {
            "MATCHES": "rows pattern_ids starts ends",
            "ROWS": "rows",
            "ROW_PATTERNS": "rows pattern_ids",
            "FIRST_PATTERN": "rows pattern_ids starts ends",
            "ROW_COUNTS": "rows counts",
            "PATTERN_COUNTS": "pattern_ids counts",
        }.items()
    ),
]
each_operation = pytest.mark.parametrize(("method", "fields", "names"), OPERATIONS)


@pytest.fixture(scope="module")
def server(bin_dir):
    """Its batches are small, so that a request has many pieces."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--shm-socket={folder}/shm", "--max-batch-bytes=16KiB"]
        running = Server(bin_dir / "warpstring-server", flags, Path(folder) / "log", {})
        yield running
        assert running.stop() == 0, running.log()


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address) as connected:
        yield connected


def attach(client, size):
    region = Region(client.call("GetServerInfo").shm_socket, size)
    assert len(region.id) == 16
    return region


@pytest.fixture
def region(client):
    with attach(client, 4 * MIB) as attached:
        yield attached


@pytest.fixture
def start(start_server):
    with tempfile.TemporaryDirectory() as folder:
        yield lambda *flags: start_server(f"--shm-socket={folder}/shm", *flags)


def some_rows(count, least=0, most=40):
    chance = random.Random(count)
    return [bytes(chance.choices(b"abc ", k=chance.randint(least, most))) for _ in range(count)]


def inline_arrays(reply, names):
    if names == "data offsets":
        packed = make_rows(read_rows(reply.output), "offsets").packed
        return {"data": packed.data, "offsets": packed.offsets}
    if names == "digests":
        return {"digests": reply.digests}
    arrays = {name: getattr(reply, name) for name in names.split()}
    return {
        name: struct.pack(f"<{len(values)}{'Q' if name in WIDE else 'I'}", *values)
        for name, values in arrays.items()
    }


def shared_arrays(reply, region, area):
    for span in reply.shared_arrays.values():
        assert span.size == 0 or span.offset % 8 == 0
        assert area.offset <= span.offset <= area.offset + area.size - span.size
    return {name: region.read(span) for name, span in reply.shared_arrays.items()}


def other_fields(reply, *left_out):
    skipped = {"execution", "shared_arrays", *left_out}
    return {field.name: value for field, value in reply.ListFields() if field.name not in skipped}


def every_form(region, rows):
    """Rows of 24 bytes can also go by row_bytes. The spans are at odd addresses on purpose."""
    packed = make_rows(rows, "offsets").packed
    data, offsets = region.put(3, packed.data), region.put(MIB // 4 + 1, packed.offsets)
    lines = region.put(MIB // 2 + 5, b"".join(row + b"\r\n" for row in rows))
    forms = [
        pb.Packed(shared_data=data, shared_offsets=offsets),
        pb.Packed(shared_data=data, offsets=packed.offsets),
        pb.Packed(data=packed.data, shared_offsets=offsets),
        pb.Packed(shared_data=lines, lines=True),
    ]
    if all(len(row) == 24 for row in rows):
        forms.append(pb.Packed(shared_data=data, row_bytes=24))
    inline = [make_rows(rows, form) for form in ("texts", "blobs", "lines")]
    return [pb.Rows(packed=form) for form in forms] + inline


@each_operation
@pytest.mark.parametrize(
    "rows",
    [[], [b""], some_rows(3, 24, 24), some_rows(3000)],
    ids=["none", "empty", "fixed", "many"],
)
def test_shared_answers_equal_inline_ones(client, region, method, fields, names, rows):
    expected = client.call(method, input=make_rows(rows), **fields)
    arrays = inline_arrays(expected, names)
    scalars = other_fields(expected, "output", *arrays)
    area = region.span(MIB + 3, 2 * MIB)
    for form in every_form(region, rows):
        reply = client.call(method, input=form, **fields)
        assert inline_arrays(reply, names) == arrays
        assert not reply.shared_arrays

        region.put(area.offset, b"\xee" * area.size)
        reply = client.call(method, input=form, shared_output=area, **fields)
        assert shared_arrays(reply, region, area) == arrays
        assert other_fields(reply) == scalars


@each_operation
@pytest.mark.parametrize("start_at", [MIB, MIB + 5])
@pytest.mark.parametrize("count", [7, 3000])
def test_exact_fit_succeeds_and_one_byte_less_fails(
    client, region, method, fields, names, start_at, count
):
    rows = region.lines(b"\n".join(some_rows(count)))
    arrays = inline_arrays(client.call(method, input=rows, **fields), names)

    def call(size):
        region.put(MIB, b"\xee" * 3 * MIB)
        try:
            return client.call(
                method, input=rows, shared_output=region.span(start_at, size), **fields
            )
        finally:
            assert region.memory[MIB:start_at] == b"\xee" * (start_at - MIB)
            assert region.memory[start_at + size :] == b"\xee" * (4 * MIB - start_at - size)

    end = start_at
    for array in filter(None, arrays.values()):
        end += -end % 8 + len(array)
    needed = end - start_at
    assert 0 < failure("RESOURCE_EXHAUSTED", call, 0).needed <= needed
    detail = failure("RESOURCE_EXHAUSTED", call, needed - 1)
    assert (detail.reason, detail.needed) == ("OUTPUT_TOO_SMALL", needed)
    assert shared_arrays(call(needed), region, region.span(start_at, needed)) == arrays


def test_messages_of_a_stream_may_be_shared(client, region):
    rows = region.lines(b"\n".join(some_rows(3000)))
    expected = inline_arrays(client.call("Hash", input=rows), "values")
    areas = [region.span(MIB, MIB), region.span(2 * MIB, 8), region.span(3 * MIB, MIB)]
    requests = [pb.StreamRequest(hash={"input": rows, "shared_output": area}) for area in areas]
    first, refused, last = client.stub.Stream(iter(requests), timeout=PATIENCE_SECONDS)
    assert shared_arrays(first.hash, region, areas[0]) == expected
    assert refused.error.reason == "OUTPUT_TOO_SMALL"
    assert shared_arrays(last.hash, region, areas[2]) == expected


def test_input_and_output_in_two_regions_and_no_utf8_check(client, region):
    with attach(client, 64) as other:
        area = other.span(0, 64)
        for rows in (region.lines(b"ab\n"), make_rows([b"ab"], "texts")):
            steps = [{"add_bytes": {"delta": 128}}]
            reply = client.call("Transform", input=rows, steps=steps, shared_output=area)
            assert other.read(reply.shared_arrays["data"]) == b"\xe1\xe2"


@pytest.mark.parametrize(
    ("offset", "size"),
    [(-1, 1), (0, -1), (1, 4 * MIB), (4 * MIB + 1, 0), (2**63 - 1, 2**63 - 1), (8, 2**63 - 8)],
)
def test_span_outside_its_region(client, region, offset, size):
    span = region.span(offset, size)
    for field, request in {
        "input.packed.shared_data": {"input": {"packed": {"shared_data": span, "lines": True}}},
        "input.packed.shared_offsets": {"input": {"packed": {"shared_offsets": span}}},
        "shared_output": {"shared_output": span},
    }.items():
        detail = failure("INVALID_ARGUMENT", client.call, "Hash", **request)
        assert (detail.reason, detail.field) == ("BAD_SPAN", field)


def test_output_may_touch_the_input_but_not_overlap_it(client, region):
    offsets = region.put(200, struct.pack("<2i", 0, 8))
    rows = {"packed": {"shared_data": region.span(104, 8), "shared_offsets": offsets}}
    for area in [(96, 8), (112, 88), (208, 8)]:
        assert client.call("Hash", input=rows, shared_output=region.span(*area)).shared_arrays
    for area in [(96, 9), (111, 9), (105, 1), (0, 1000), (192, 9), (207, 9)]:
        output = region.span(*area)
        detail = failure("INVALID_ARGUMENT", client.call, "Hash", input=rows, shared_output=output)
        assert detail.reason == "OVERLAPPING_SPANS"


def test_bad_shared_offsets_name_their_row(client, region):
    offsets = region.put(0, struct.pack("<3i", 0, 2, 9))
    rows = {"packed": {"shared_data": region.span(100, 8), "shared_offsets": offsets}}
    detail = failure("INVALID_ARGUMENT", client.call, "Hash", input=rows)
    assert (detail.reason, detail.row) == ("BAD_OFFSETS", 1)


def test_region_ends_with_its_connection(server, client):
    with attach(client, 8) as region:
        rows = region.lines(b"a")
        assert len(client.call("Hash", input=rows).values) == 1
    wait_for_metric(server, 0, "shm_regions")
    detail = failure("NOT_FOUND", client.call, "Hash", input=rows)
    assert (detail.reason, detail.field) == ("UNKNOWN_REGION", "input.packed.shared_data.region")


def test_shared_data_has_its_own_limit_and_only_offsets_fill_the_queue(start):
    server = start("--max-queue-bytes=8KiB", "--max-shared-request-bytes=1MiB")
    with Client(server.address) as client, attach(client, 2 * MIB) as region:
        assert client.call("GetServerInfo").limits["max-shared-request-bytes"] == MIB
        assert len(client.call("Hash", input=region.lines(b"a" * MIB)).values) == 1
        rows = region.lines(b"a" * (MIB + 1))
        detail = failure("RESOURCE_EXHAUSTED", client.call, "Hash", input=rows)
        assert detail.needed == MIB + 1 and "--max-shared-request-bytes" in detail.message
        rows = {"packed": {"shared_offsets": region.put(0, bytes(8192))}}
        detail = failure("RESOURCE_EXHAUSTED", client.call, "Hash", input=rows)
        assert "--max-queue-bytes" in detail.message
    assert server.metrics().total("queue_bytes") == 0


def test_drain_finishes_a_request_whose_region_was_closed(start):
    server = start(HOLD)
    with Client(server.address) as client, attach(client, 64) as region:
        path = Path(client.call("GetServerInfo").shm_socket)
        request = pb.TransformRequest(
            input=region.lines(b"abc"), steps=UPPER, shared_output=region.span(8, 56)
        )
        call = client.stub.Transform.future(request, timeout=PATIENCE_SECONDS)
        wait_for_metric(server, 1, "queue_requests")
        region.connection.close()
        with attach(client, 1):
            assert server.metrics().total("shm_bytes") == 65
            assert server.stop() == 0
        assert region.read(call.result().shared_arrays["data"]) == b"ABC"
        assert not path.exists()


BUSY_CLIENT = """
import sys
from api import Client
from shared_memory import Region
client = Client(sys.argv[1])
region = Region(client.call("GetServerInfo").shm_socket, 48 << 20)
rows = region.lines(b"some text\\n" * int(sys.argv[2]))
while True:
    client.call("Transform", input=rows, shared_output=region.span(16 << 20, 32 << 20))
"""


@pytest.mark.parametrize(("flags", "lines"), [([HOLD], 1), ([], 1_500_000)], ids=["waits", "runs"])
def test_client_killed_in_mid_request(start, flags, lines):
    server = start(*flags)
    command = [sys.executable, "-B", "-c", BUSY_CLIENT, server.address, str(lines)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, env=environment) as child:
        try:
            wait_for_metric(server, 1, "queue_requests")
        finally:
            child.kill()
    for gauge in ("queue_requests", "shm_regions", "shm_bytes", "queue_bytes", "unsent_bytes"):
        wait_for_metric(server, 0, gauge)
    with Client(server.address) as client, attach(client, 8):
        assert server.metrics().total("shm_regions") == 1


@contextlib.contextmanager
def rewriting(region, fills):
    """Overwrites all of the region again and again."""
    stop = threading.Event()

    def rewrite():
        chance = random.Random(1)
        while not stop.is_set():
            region.put(0, chance.choice(fills))
            stop.wait(0.0001)

    thread = threading.Thread(target=rewrite)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@each_operation
def test_client_that_rewrites_its_region_harms_nobody(client, method, fields, names):
    size, data_bytes, offsets_bytes = 4 * MIB, 128 << 10, 4 * 1025
    good_offsets = struct.pack("<1025i", *range(0, data_bytes + 1, 128))
    fills = [
        (unit * size)[:data_bytes] + offsets + (unit * size)[: size - data_bytes - offsets_bytes]
        for unit in (b"\n", b"\xff", b"ab", b"abc\r\n")
        for offsets in (good_offsets, (unit * offsets_bytes)[:offsets_bytes])
    ]
    fills.append(random.Random(2).randbytes(size))
    neighbour_rows = make_rows(some_rows(50))
    expected = other_fields(client.call(method, input=neighbour_rows, **fields))

    with attach(client, size) as region, rewriting(region, fills):
        data, offsets = region.span(0, data_bytes), region.span(data_bytes, offsets_bytes)
        layouts = [{"lines": True}, {"shared_offsets": offsets}, {"row_bytes": 64}]
        outputs = [{}, {"shared_output": region.span(MIB, 3 * MIB)}]
        succeeded = 0
        for turn in range(30):
            rows = {"packed": {"shared_data": data, **layouts[turn % 3]}}
            request = getattr(pb, f"{method}Request")(input=rows, **outputs[turn % 2], **fields)
            call = getattr(client.stub, method).future(request, timeout=PATIENCE_SECONDS)
            assert other_fields(client.call(method, input=neighbour_rows, **fields)) == expected
            allowed = [grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT]
            if turn % 6 == 3:  # The digests of nothing but line feeds outgrow the area.
                allowed.append(grpc.StatusCode.RESOURCE_EXHAUSTED)
            assert call.code() in allowed
            succeeded += call.code() == grpc.StatusCode.OK
        assert succeeded >= 10
