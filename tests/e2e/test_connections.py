"""What a connection can make the server hold, and that only its own client pays for it."""

import contextlib
import gzip
import os
import queue
import random
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
import xxhash
from api import SERVICE, Client, failure, is_served, make_rows, pb, wait_for_metric
from operator_files import make_identity
from raw_client import RawClient, message_header
from server_process import PATIENCE_SECONDS, wait_until

MIB = 1 << 20
LIMIT = 64 * MIB
HASH, STREAM, BITS = (f"/{SERVICE}/{name}" for name in ("Hash", "Stream", "EditBits"))
CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
ROW = random.Random(1).randbytes(5 * MIB)
REQUEST = pb.HashRequest(input=make_rows([ROW]), algorithm="HASH_ALGORITHM_XXH64")
ANSWER = [xxhash.xxh64_intdigest(ROW)]


def has_shares(server):
    return "no shares of --max-receive-bytes" not in server.log()


@pytest.fixture
def start_site(start_server, connect, tmp_path_factory):
    """A server with little memory for what is arriving, and the ways to reach it."""

    def start(*more_flags, transport="tcp", tokens=True):
        folder = tmp_path_factory.mktemp("site")
        flags, credentials, context = [f"--max-receive-bytes={LIMIT}", *more_flags], None, None
        if tokens:
            (folder / "tokens").write_text("greedy\nmodest\n")
            flags.append(f"--token-file={folder}/tokens")
        if transport == "unix":
            flags.append(f"--listen=unix:{folder}/s")
        if transport == "tls":
            identity = make_identity(folder)
            flags += [f"--tls-cert={identity.cert}", f"--tls-key={identity.key}"]
            credentials = grpc.ssl_channel_credentials(identity.cert.read_bytes())
            context = ssl.create_default_context(cafile=identity.cert)
            context.set_alpn_protocols(["h2"])
        server = start_server(*flags)
        if not has_shares(server):
            pytest.skip("this version of gRPC gives clients no shares of the connections")
        return SimpleNamespace(
            server=server,
            client=lambda token="modest": connect(server.address, credentials, token),
            raw=lambda token="greedy": stack.enter_context(
                RawClient(server.address, context, token)
            ),
            held=lambda: server.metrics().total("receive_bytes"),
            hang_up=stack.close,
        )

    with contextlib.ExitStack() as stack:
        yield start


@contextlib.contextmanager
def bystander(site):
    """A client with an idle stream, a bit buffer and large calls, none of which may fail."""
    client, done = site.client(), threading.Event()
    messages, edits = queue.Queue(), queue.Queue()
    stream = client.stub.Stream(iter(messages.get, None), metadata=client.metadata)
    buffer = client.stub.EditBits(iter(edits.get, None), metadata=client.metadata)
    edits.put(pb.EditBitsRequest(open={"size_bits": 77}))
    assert next(buffer).size_bits == 77

    def call():
        while not done.wait(0.02):
            assert client.send(REQUEST).values == ANSWER
            assert site.held() <= LIMIT + 8 * MIB

    with ThreadPoolExecutor() as pool:
        calls = pool.submit(call)
        try:
            yield
            assert site.client().send(REQUEST).values == ANSWER
            messages.put(pb.StreamRequest(hash=REQUEST))
            assert next(stream).hash.values == ANSWER
            edits.put(pb.EditBitsRequest())
            assert next(buffer).size_bits == 77
        finally:
            done.set()
            messages.put(None)
            edits.put(None)
        calls.result()


@pytest.mark.parametrize("transport", ["tcp", "unix", "tls"])
def test_half_sent_bytes_are_counted_and_may_still_be_completed(start_site, transport):
    site = start_site(transport=transport)
    raw, request = site.raw(), REQUEST.SerializeToString()
    call = raw.start(HASH)
    raw.write(call, message_header(len(request)) + request[:-1])
    wait_until(lambda: abs(site.held() - len(request)) < MIB / 8, "the bytes are counted")
    for _ in range(3):  # What is dropped must not stay in the count.
        refused = raw.stall("/no/such", MIB)
        assert raw.wait(lambda refused=refused: refused.ended)
    wait_until(lambda: abs(site.held() - len(request)) < MIB / 8, "only those are counted")
    raw.write(call, request[-1:], last=True)
    assert raw.wait(lambda: call.ended)
    assert pb.HashResponse.FromString(call.data[5:]).values == ANSWER
    wait_for_metric(site.server, 0, "receive_bytes")


@pytest.mark.parametrize(
    ("transport", "path"),
    [("tcp", STREAM), ("tls", STREAM), ("unix", BITS), ("tcp", HASH), ("tls", HASH)],
)
def test_a_client_that_stalls_on_many_connections_loses_only_its_own_calls(
    start_site, transport, path
):
    site = start_site(transport=transport)
    with bystander(site):
        if path == HASH:  # Or else they would have to wait their turn.
            small = site.client("greedy")
            assert all(is_served(small) for _ in range(60))
        links = [site.raw() for _ in range(20)]
        calls = [link.stall(path, 11 * MIB) for link in links]
    wait_until(lambda: site.held() <= LIMIT * 3 / 4, "the memory is below the mark")
    assert site.server.metrics().total("requests_total", code="UNAVAILABLE") >= 16
    site.server.stop()
    for link, call in zip(links, calls, strict=True):
        link.wait(lambda call=call: call.ended)
    assert sum(b"(--max-receive-bytes)" in call.headers for call in calls) >= 16


@pytest.mark.parametrize("transport", ["tcp", "tls"])
def test_a_storm_of_stalls_resets_and_hang_ups_leaves_nothing_behind(start_site, transport):
    site = start_site("--upload-seconds=5", transport=transport)  # It may wait for itself.
    packed = gzip.compress(bytes(9 * MIB))

    def storm(seed):
        draw = random.Random(seed)
        for _ in range(12):
            with site.raw(draw.choice(["greedy", "greedy", "greedy", None])) as raw:
                for _ in range(draw.randrange(12)):
                    call = raw.start(draw.choice([HASH, HASH, STREAM, BITS, CHECK, WATCH]), "gzip")
                    body = draw.choice([b"", bytes(draw.randrange(12 * MIB)), packed])
                    message = message_header(len(body), body is packed) + body
                    raw.write(call, message[: -draw.randrange(4) or None], draw.random() < 0.2)
                    if draw.random() < 0.2:
                        raw.reset(call)

    with bystander(site), ThreadPoolExecutor(6) as pool:
        list(pool.map(storm, range(6)))
    for gauge in ("receive_bytes", "open_calls", "open_streams", "queue_bytes", "unsent_bytes"):
        wait_for_metric(site.server, 0, gauge)
    wait_for_metric(site.server, 2, "open_connections")


def test_without_credentials_stalled_connections_go_before_one_that_moves(start_site):
    site = start_site(tokens=False)
    for _ in range(23):
        site.raw().stall(STREAM, 2 * MIB)
    wait_until(lambda: site.held() > 44 * MIB, "the stalled messages have arrived")
    time.sleep(2.5)  # Until then they look like they move.
    with bystander(site):
        pass
    assert site.server.metrics().total("requests_total", code="UNAVAILABLE") >= 1


def test_small_stalled_messages_make_way_for_the_largest_request(start_site):
    site = start_site()
    for _ in range(7):
        site.raw().stall(STREAM, 3 * MIB)
    time.sleep(2.5)
    request = pb.HashRequest(input=make_rows([ROW] * 6), algorithm=REQUEST.algorithm)
    assert site.client().send(request).values == ANSWER * 6


def test_a_few_bytes_count_as_the_buffers_that_they_keep(start_site):
    site = start_site()
    raw = site.raw()
    call = raw.start(STREAM)
    raw.write(call, message_header(MIB))
    for _ in range(2000):
        raw.write(call, bytes(40), padding=4000)
    wait_until(lambda: site.held() > 7 * MIB, "the buffers are counted")


def test_so_do_a_few_among_records_that_are_too_short_to_keep_any(start_site):
    site = start_site(transport="tls")
    raw = site.raw()
    call = raw.start(STREAM)
    raw.write(call, message_header(MIB))
    for _ in range(20):
        raw.write(call, bytes(40))
        for _ in range(3000):
            raw.send(b"\0\0\x0d\xf0" + bytes(18))  # A frame of no meaning.
    wait_until(lambda: site.held() > MIB, "the buffers are counted")


@pytest.mark.parametrize("transport", ["tcp", "tls"])
def test_tiny_frames_count_until_their_message_is_answered(start_site, transport):
    site = start_site(transport=transport)
    raw, row = site.raw(), ROW[: MIB // 2]
    request = pb.StreamRequest(hash={"input": make_rows([row]), "algorithm": REQUEST.algorithm})
    message = message_header(request.ByteSize()) + request.SerializeToString()
    answered, dropped = raw.start(STREAM), raw.start(STREAM)
    for call in (answered, dropped):
        raw.write(call, message[:-1], frame_bytes=15)
    wait_until(lambda: site.held() > 4 * MIB, "the frames are counted")
    raw.reset(dropped)
    raw.write(answered, message[-1:])
    assert raw.wait(lambda: answered.data)
    assert pb.StreamResponse.FromString(answered.data[5:]).hash.values == [
        xxhash.xxh64_intdigest(row)
    ]
    wait_for_metric(site.server, 0, "receive_bytes")


def test_a_lone_client_may_send_the_largest_request_and_is_told_of_a_larger_one(start_site):
    site = start_site("--max-row-bytes=32MiB", tokens=False)
    client, edits = site.client(), queue.Queue()
    buffer = client.stub.EditBits(iter(edits.get, None))
    edits.put(pb.EditBitsRequest(open={"size_bits": 77}))
    assert next(buffer).size_bits == 77
    rows = [ROW] * 6 + [ROW[:MIB] + bytes(MIB // 2)]
    request = pb.HashRequest(input=make_rows(rows), algorithm=REQUEST.algorithm)
    for compression in (None, grpc.Compression.Gzip):
        assert client.stub.Hash(request, compression=compression).values[:6] == ANSWER * 6
    with pytest.raises(grpc.RpcError) as refused:
        client.call("Hash", input=make_rows([ROW] * 12))
    assert refused.value.code().name == "RESOURCE_EXHAUSTED"
    edits.put(pb.EditBitsRequest())
    edits.put(None)
    assert next(buffer).size_bits == 77


@pytest.mark.parametrize("transport", ["tcp", "tls"])
def test_a_stranger_that_stalls_in_health_checks_is_disconnected(start_site, transport):
    site = start_site(transport=transport)
    with bystander(site):
        stranger = site.raw(None)
        for _ in range(8):
            stranger.stall(CHECK, 11 * MIB)
        assert not stranger.wait(lambda: False)
    wait_for_metric(site.server, 0, "receive_bytes")


def test_a_stranger_cannot_keep_any_number_of_calls_open(start_site):
    site = start_site()
    with bystander(site):
        stranger = site.raw(None)
        for _ in range(2000):
            stranger.write(stranger.start(WATCH), message_header(0), last=True)
        assert not stranger.wait(lambda: False)
    wait_for_metric(site.server, 0, "receive_bytes")


@pytest.mark.parametrize("path", [HASH, STREAM, "/no/such"])
def test_refusals_that_are_not_read_count_too(start_site, path):
    site = start_site(transport="unix")
    stranger = site.raw(None)

    def refusals_pile_up():
        for _ in range(100):
            stranger.start(path)
        return site.held() > 16 * MIB

    wait_until(refusals_pile_up, "they are counted")
    site.hang_up()
    wait_for_metric(site.server, 0, "receive_bytes")


@pytest.mark.parametrize("as_one_client", [False, True])
def test_too_many_large_messages_at_once_are_answered_or_clearly_refused(start_site, as_one_client):
    site = start_site(tokens=as_one_client)
    message = pb.StreamRequest(
        hash={"input": make_rows([ROW] * 4), "algorithm": "HASH_ALGORITHM_XXH64"}
    )

    def send_until_answered(client):
        while True:
            stream = client.stub.Stream(iter([message]), PATIENCE_SECONDS, client.metadata)
            try:
                return list(next(stream).hash.values)
            except grpc.RpcError:
                assert failure("UNAVAILABLE", next, stream).reason == "RECEIVE_FULL"

    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(send_until_answered, [site.client() for _ in range(12)])
        assert list(answers) == [ANSWER * 4] * 12


def test_new_clients_that_stall_keep_no_other_waiting(start_site):
    site = start_site(tokens=False)
    for _ in range(200):  # If each held a place for a second, a call would miss its deadline.
        site.raw().start(HASH)
    wait_for_metric(site.server, 200, "open_calls")
    assert site.client().send(REQUEST).values == ANSWER


def test_strangers_and_one_client_cannot_take_all_connections(start_site):
    site = start_site("--max-connections=16")
    greedy = [site.client("greedy") for _ in range(15)]
    assert all(is_served(client) for client in greedy[:14])
    refusal = failure("UNAVAILABLE", is_served, greedy[14])
    assert refusal.reason == "TOO_MANY_CONNECTIONS" and "--max-connections" in refusal.message
    strangers = [site.raw(None) for _ in range(20)]
    assert is_served(site.client())
    assert not any(stranger.wait(lambda: False) for stranger in strangers[:-1])
    assert all(is_served(client) for client in greedy[:14])
    assert site.server.metrics().total("open_connections") == 16


def is_served_afresh(server):
    with Client(server.address) as client, contextlib.suppress(grpc.RpcError):
        return is_served(client)


def test_connections_beyond_the_limit_are_closed(start_server, connect):
    server = start_server("--max-connections=2")
    if "has no limit on connections" in server.log():
        pytest.skip("this version of gRPC cannot limit connections")
    first, second = connect(server.address), connect(server.address)
    assert is_served(first) and is_served(second)
    with pytest.raises(grpc.RpcError) as refused:
        is_served(connect(server.address))
    assert refused.value.code().name == "UNAVAILABLE"
    assert is_served(second)
    first.channel.close()
    wait_until(lambda: is_served_afresh(server), "the closed connection is noticed")


def test_half_sent_messages_stay_within_their_memory_with_any_version_of_grpc(start_server):
    nothing_freed_is_kept = {"MALLOC_CONF": "dirty_decay_ms:0"}
    server = start_server("--max-receive-bytes=32MiB", environment=nothing_freed_is_kept)
    before = server.metrics().total("process_resident_memory_bytes")

    def stall(link):
        with contextlib.suppress(TimeoutError):
            link.stall(STREAM, 11 * MIB)

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        list(pool.map(stall, [stack.enter_context(RawClient(server.address)) for _ in range(16)]))
        wait_until(lambda: server.metrics().total("open_streams") <= 2, "most have ended")
        wait_until(lambda: is_served_afresh(server), "another client is served")
        if "WARPSTRING_SHORT_TESTS" not in os.environ:  # A sanitizer keeps what is freed.
            assert server.metrics().total("process_resident_memory_bytes") - before < 8 * 11 * MIB
    wait_for_metric(server, 0, "open_streams")
