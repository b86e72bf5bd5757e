"""One client takes all that it can of something, and another is still served."""

import contextlib
import os
import socket
import threading

import grpc
import pytest
from api import SERVICE, failure, is_served, make_rows, pb, wait_for_metric
from server_process import PATIENCE_SECONDS, wait_until
from shared_memory import Region

MIB = 1 << 20
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


@pytest.fixture
def held():
    """held(*messages) gives those, and then nothing more until the test ends."""
    ended = threading.Event()

    def messages(*first):
        yield from first
        ended.wait()

    yield messages
    ended.set()


def fill(start):
    """Starts streams until one is refused. Returns the others, and the refusal."""
    streams = []
    while True:
        streams.append(start())
        try:
            next(streams[-1])
        except grpc.RpcError as error:
            return streams[:-1], failure("UNAVAILABLE", throw, error)


def throw(error):
    raise error


def open_stream(client, held):
    message = pb.StreamRequest(multiply=pb.MultiplyRequest(left=[1], right=[2]))
    return client.stub.Stream(held(message), metadata=client.metadata)


def begin_upload(client, held):
    """A unary call whose request never comes."""
    call = client.channel.stream_unary(f"/{SERVICE}/Hash")
    return call.future(held(), metadata=client.metadata)


@pytest.mark.parametrize("unix", [False, True])
def test_a_connection_is_a_client_with_a_share_of_the_streams(
    start_server, connect, held, tmp_path_factory, unix
):
    listen = [f"--listen=unix:{tmp_path_factory.mktemp('s')}/s"] if unix else []
    server = start_server("--max-streams=16", *listen)
    greedy, modest = connect(server.address), connect(server.address)
    streams, refusal = fill(lambda: open_stream(greedy, held))
    assert len(streams) == 14
    assert refusal.reason == "TOO_MANY_STREAMS" and "--max-streams" in refusal.message
    for path in (f"/{SERVICE}/EditBits", REFLECTION):
        assert failure("UNAVAILABLE", greedy.call_raw, path, b"").reason == "TOO_MANY_STREAMS"
    assert is_served(greedy)
    assert next(open_stream(modest, held)).multiply.products == [2]
    for stream in streams:
        stream.cancel()
    wait_for_metric(server, 0, "open_streams")
    assert server.metrics().total("clients") == 2


def test_a_token_is_one_client_on_any_connection(start_server, connect, held, tmp_path):
    (tmp_path / "tokens").write_text("greedy\nmodest\n")
    server = start_server("--max-calls=16", f"--token-file={tmp_path}/tokens")
    uploads = [begin_upload(connect(server.address, token="greedy"), held) for _ in range(14)]
    wait_for_metric(server, 14, "open_calls")
    refusal = failure("UNAVAILABLE", is_served, connect(server.address, token="greedy"))
    assert refusal.reason == "TOO_MANY_CALLS" and "--max-calls" in refusal.message
    assert is_served(connect(server.address, token="modest"))

    stranger = begin_upload(connect(server.address, token="stranger"), held)
    assert failure("UNAUTHENTICATED", stranger.result, PATIENCE_SECONDS).reason == "BAD_TOKEN"
    for upload in uploads:
        upload.cancel()
    wait_for_metric(server, 14, "requests_total", code="CANCELLED")
    wait_for_metric(server, 0, "open_calls")


def test_a_request_that_never_arrives_is_given_up(start_server, connect, held):
    server = start_server("--upload-seconds=1")
    client = connect(server.address)
    for upload in [begin_upload(client, held) for _ in range(6)]:
        detail = failure("DEADLINE_EXCEEDED", upload.result, PATIENCE_SECONDS)
        assert detail.reason == "UPLOAD_TOO_SLOW" and "--upload-seconds" in detail.message
    assert is_served(client)


def test_large_requests_that_wait_are_refused_before_they_fill_the_buffers(
    start_server, connect, held
):
    server = start_server("--max-receive-bytes=128MiB", "--max-request-bytes=64MiB")
    greedy, request = connect(server.address), pb.HashRequest(input=make_rows([bytes(2 * MIB)]))
    bystander = open_stream(connect(server.address), held)
    next(bystander)
    expected = greedy.stub.Hash(request).values
    stalled = begin_upload(greedy, held)
    wait_for_metric(server, 1, "open_calls")
    calls = [greedy.stub.Hash.future(request) for _ in range(100)]
    wait_until(lambda: sum(call.done() for call in calls) == 87, "all but 28 MiB are refused")
    waiting = [call for call in calls if not call.done()]
    for call in set(calls) - set(waiting):
        assert failure("UNAVAILABLE", call.result).reason == "UPLOADS_FULL"
    stalled.cancel()
    assert all(call.result(PATIENCE_SECONDS).values == expected for call in waiting)
    assert not bystander.done()


def test_requests_in_shared_memory_leave_room_in_the_queue(start_server, connect, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    flags = ["--backend=cpu", "--cpu-threads=1", "--max-queue-bytes=17MiB", f"--shm-socket={path}"]
    server = start_server(*flags)
    greedy, modest = connect(server.address), connect(server.address)
    with Region(str(path), 256 * MIB) as region:
        rows = {"packed": {"shared_data": region.span(0, 256 * MIB), "row_bytes": 4096}}
        request = pb.MinHashRequest(input=rows, hash_count=2048, band_size=2048)
        calls = [greedy.stub.MinHash.future(request) for _ in range(60)]
        wait_until(lambda: any(call.done() for call in calls), "one is refused")
        refused = next(call for call in calls if call.done())
        assert failure("UNAVAILABLE", refused.result).reason == "QUEUE_FULL"
        assert server.metrics().total("queue_bytes") <= 17 * MIB * 7 / 8
        assert len(modest.call("Hash", input=make_rows([bytes(MIB)])).values) == 1
        for call in calls:
            call.cancel()
        wait_for_metric(server, 0, "queue_bytes")


def test_bit_buffers_leave_room_for_another_client(start_server, connect, held):
    server = start_server("--max-bit-memory-bytes=16MiB")
    greedy, modest = connect(server.address), connect(server.address)
    request = pb.EditBitsRequest(open={"size_bits": 8 * MIB})
    streams, refusal = fill(lambda: greedy.stub.EditBits(held(request)))
    assert len(streams) == 14 and refusal.reason == "BUFFERS_FULL"
    assert next(modest.stub.EditBits(held(request))).size_bits == 8 * MIB


WORDS = [f"{number:05}" for number in range(40_000)]
LARGE_REPLIES = {  # Of about half a MiB.
    "matches": {"input": make_rows([b"a" * 32_000]), "patterns": {"literals": ["a"]}},
    "labels": {
        "input": make_rows([b"a"]),
        "patterns": {"literals": ["a"], "labels": ["x" * 500_000]},
    },
    "sums": {
        "input": make_rows([" ".join(WORDS).encode()]),
        "patterns": {"literals": WORDS},
        "report": "REPORT_PATTERN_COUNTS",
    },
}


@pytest.mark.parametrize("search", LARGE_REPLIES.values(), ids=LARGE_REPLIES.keys())
def test_unread_replies_leave_room_for_another_client(start_server, connect, held, search):
    server = start_server("--max-unsent-bytes=16MiB", "--cpu-threads=1")
    # Without probing, flow control lets out only 64 KiB of each reply.
    greedy = connect(server.address, more_options=[("grpc.http2.bdp_probe", 0)])
    modest = connect(server.address)
    streams = []

    def count(**labels):
        return server.metrics().total("requests_total", method="Search", **labels)

    while count(code="UNAVAILABLE") == 0:
        assert len(streams) < 100
        streams.append(greedy.stub.Stream(held(pb.StreamRequest(search=search))))
        wait_until(lambda: count() == len(streams), "the message has run")
    assert next(streams[-1]).error.reason == "REPLIES_FULL"
    assert 12 * MIB <= server.metrics().total("unsent_bytes") <= 15 * MIB
    assert modest.call("Search", **search).ByteSize() > 400_000


def test_rows_count_with_the_memory_that_parsing_gives_them(start_server, connect):
    client = connect(start_server("--max-queue-bytes=1MiB").address)
    rows = [b""] * 100_000
    detail = failure("RESOURCE_EXHAUSTED", client.call, "Hash", input=make_rows(rows))
    assert "--max-queue-bytes" in detail.message and detail.needed > 40 * len(rows)
    message = pb.StreamRequest(hash={"input": make_rows(rows)})
    assert next(client.stub.Stream(iter([message]))).error.needed == detail.needed
    assert len(client.call("Hash", input=make_rows(rows, "offsets")).values) == len(rows)


HALF_MIB_ROWS = {"packed": {"data": bytes(MIB // 2), "row_bytes": 64}}
ONE_ROW = make_rows([b"a"])
REPLACE_BY_MUCH = {"patterns": {"literals": ["a"]}, "replacements": [{"text": "x" * (MIB // 2)}]}
COPIED_REQUESTS = {  # Of half a MiB.
    "Nearest": {"input": ONE_ROW, "candidates": HALF_MIB_ROWS},
    "EditDistance": {"left": HALF_MIB_ROWS, "right": ONE_ROW},
    "Multiply": {"left": [6] * (MIB // 16), "right": [7] * (MIB // 16)},
    "Search": {"input": ONE_ROW, "patterns": {"literals": ["a"], "labels": ["x" * (MIB // 2)]}},
    "Transform": {"input": ONE_ROW, "steps": [{"replace": REPLACE_BY_MUCH}]},
}


@pytest.mark.parametrize("method", COPIED_REQUESTS)
def test_the_copy_that_work_needs_counts_in_the_queue(start_server, connect, method):
    fields = COPIED_REQUESTS[method]
    tight = connect(start_server("--max-queue-bytes=768KiB").address)
    detail = failure("RESOURCE_EXHAUSTED", tight.call, method, **fields)
    assert "copy" in detail.message and "--max-queue-bytes" in detail.message
    assert detail.needed == pytest.approx(MIB, rel=0.01)
    assert len(tight.call("Hash", input=HALF_MIB_ROWS).values) == MIB // 2 // 64

    enough = connect(start_server("--max-queue-bytes=1280KiB").address)
    assert enough.call(method, **fields).HasField("execution")


@pytest.mark.parametrize("layout", [{"row_bytes": 1}, {"lines": True}])
@pytest.mark.parametrize("method", ["Nearest", "EditDistance"])
def test_the_offsets_of_that_copy_count_too(start_server, connect, method, layout):
    server = start_server("--max-batch-delay-us=10000000")
    rows = {"packed": {"data": b"\n" * 10_000, **layout}}
    if method == "Nearest":
        request = pb.NearestRequest(input=ONE_ROW, candidates=rows)
    else:
        request = pb.EditDistanceRequest(left=rows, right=ONE_ROW)
    call = getattr(connect(server.address).stub, method).future(request)
    wait_for_metric(server, 1, "queue_requests")
    assert 45_000 < server.metrics().total("queue_bytes") < 65_000
    call.cancel()
    wait_for_metric(server, 0, "queue_bytes")

    # It never fits, so it must not be told to retry.
    tight = connect(start_server("--max-queue-bytes=45KB").address)
    assert failure("RESOURCE_EXHAUSTED", tight.send, request).reason == "REQUEST_TOO_LARGE"


def resident_bytes(server):
    return server.metrics().total("process_resident_memory_bytes")


@pytest.mark.skipif("WARPSTRING_SHORT_TESTS" in os.environ, reason="a sanitizer keeps memory")
def test_idle_threads_give_back_the_memory_of_a_burst(start_server, connect):
    server = start_server("--cpu-threads=16", environment={"MALLOC_CONF": "dirty_decay_ms:500"})
    client = connect(server.address)
    request = pb.TransformRequest(input=make_rows([bytes(6 * MIB)]), steps=[{"reverse": {}}] * 2)
    client.send(request)
    before = resident_bytes(server)
    for call in [client.stub.Transform.future(request) for _ in range(48)]:
        assert len(call.result(PATIENCE_SECONDS).output.blobs[0]) == 6 * MIB
    wait_until(lambda: resident_bytes(server) - before < 48 * MIB, "the memory is given back")


@pytest.mark.skipif("WARPSTRING_SHORT_TESTS" in os.environ, reason="a sanitizer keeps memory")
def test_large_requests_reuse_the_memory_of_earlier_ones(start_server, connect):
    one_heap_that_only_grows = {"MALLOC_CONF": "narenas:1,dirty_decay_ms:-1"}
    server = start_server(environment=one_heap_that_only_grows)
    client = connect(server.address)
    request = pb.HashRequest(input={"packed": {"data": bytes(24 * MIB), "row_bytes": MIB}})
    first = client.send(request)
    before = resident_bytes(server)
    for _ in range(40):
        assert client.send(request).values == first.values
    assert resident_bytes(server) - before < 128 * MIB


def test_slow_and_odd_clients_of_the_metrics_port_do_not_hold_up_probes(start_server):
    server = start_server()
    host, _, port = server.metrics_address.rpartition(":")

    def send(request):
        peer = socket.create_connection((host, int(port)), PATIENCE_SECONDS)
        peer.sendall(request)
        return peer

    def ask(request):
        with send(request) as peer, peer.makefile("rb") as reply:
            return reply.read()

    with contextlib.ExitStack() as stack:
        slow = [stack.enter_context(send(b"GET /readyz HT")) for _ in range(300)]
        assert server.get("/healthz") == (200, "ok\n")
        assert slow[0].recv(1) == b""
    assert ask(b"GET /readyz?verbose HTTP/1.0\n\n").endswith(b"\r\n\r\nok\n")
    assert ask(b"HEAD /readyz HTTP/1.1\r\n\r\n").endswith(b"\r\n\r\n")
    assert ask(b"GET /other HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 404 ")
    assert ask(b"DELETE /metrics HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 405 ")
    assert ask(b"\xff\r\n\r\n").startswith(b"HTTP/1.1 400 ")


def test_drain_ends_idle_streams_of_every_kind_and_stalled_uploads(start_server, connect, held):
    server = start_server()
    client = connect(server.address)
    paths = (f"/{SERVICE}/Stream", f"/{SERVICE}/EditBits", REFLECTION)
    streams = [client.channel.stream_stream(path)(held()) for path in paths]
    uploads = [begin_upload(client, held) for _ in range(10)]
    wait_for_metric(server, 3, "open_streams")
    wait_for_metric(server, 10, "open_calls")
    assert server.stop() == 0
    assert "--drain-seconds" not in server.log()
    for stream in streams:
        assert failure("UNAVAILABLE", next, stream).reason == "DRAINING"
    assert {upload.code().name for upload in uploads} == {"UNAVAILABLE"}
