"""The Stream RPC: order, bad messages, back-pressure, tokens and the drain."""

import itertools
import queue
import random
import time
from collections.abc import Iterable, Iterator
from typing import Any

import grpc
import oracles
import pytest
import xxhash
from api import SERVICE, Client, failure, make_rows, pb, read_rows, wait_for_metric
from operator_files import Volume
from server_process import PATIENCE_SECONDS, Server, wait_until


def open_stream(client: Client, messages: Iterable[Any]) -> Any:
    """The replies, as an iterator. A message is a StreamRequest's fields, or bytes."""
    call = client.channel.stream_stream(
        f"/{SERVICE}/Stream", response_deserializer=pb.StreamResponse.FromString
    )
    encoded = (m if isinstance(m, bytes) else encode(**m) for m in messages)
    return call(encoded, timeout=PATIENCE_SECONDS, metadata=client.metadata)


def encode(**fields: Any) -> bytes:
    return pb.StreamRequest(**fields).SerializeToString()


def square(number: int) -> dict[str, Any]:
    return {"multiply": {"left": [number], "right": [number]}}


def find_a(count: int) -> dict[str, Any]:
    """Its reply is 16 times as large as it is."""
    return {"search": {"input": {"blobs": [b"a" * count]}, "patterns": {"literals": ["a"]}}}


@pytest.fixture
def outbox() -> Iterator[queue.SimpleQueue[Any]]:
    """For `iter(outbox.get, None)`, which keeps a stream open until the test ends."""
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    yield messages
    messages.put(None)


def wait_until_stalled(server: Server) -> float:
    """Returns the number of messages that have been answered."""
    wait_until(lambda: server.metrics().total("unsent_bytes") > 0, "a reply is stuck")
    before = -1.0
    while (now := server.metrics().total("requests_total")) != before:
        before = now
        time.sleep(0.5)
    return now


def test_every_operation_in_order(start_server):
    server = start_server()
    dice = random.Random(1)
    rows = [bytes(dice.choices(b"abc", k=dice.choice([0, 5, 40, 900]))) for _ in range(120)]
    literals = [b"ab", b"abc", b"ca"]
    messages = []
    for number, row in enumerate(rows):
        one = make_rows([row])
        messages += [
            {"transform": {"input": one, "steps": [{"add_bytes": {"delta": number}}]}},
            {"search": {"input": one, "patterns": {"binary_literals": literals}}},
            {"hash": {"input": one, "seed": number}},
            {"hash_windows": {"input": one, "window_bytes": 3}},
            square(number),
        ]
    with Client(server.address) as client:
        replies = open_stream(client, messages)
        for number, row in enumerate(rows):
            assert read_rows(next(replies).transform.output) == [oracles.add_bytes(row, number)]
            found = next(replies).search
            matches = zip(found.rows, found.pattern_ids, found.starts, found.ends, strict=True)
            assert list(matches) == oracles.search([row], literals, "LEFTMOST_LONGEST")
            assert list(next(replies).hash.values) == [xxhash.xxh3_64_intdigest(row, number)]
            assert list(next(replies).hash_windows.values) == oracles.windows(row, 3)
            assert list(next(replies).multiply.products) == [number * number]
        assert not list(replies) and replies.code().name == "OK"
    metrics = server.metrics()
    for method in "Transform", "Search", "Hash", "HashWindows", "Multiply":
        assert metrics.total("requests_total", method=method, code="OK") == len(rows)
    assert metrics.total("requests_total") == len(messages)


def test_knows_every_operation_of_the_contract(client):
    names = [field.name for field in pb.StreamRequest.DESCRIPTOR.oneofs_by_name["operation"].fields]
    replies = open_stream(client, [{name: {}} for name in names])
    for name, reply in zip(names, replies, strict=True):
        assert reply.HasField(name) or reply.error.reason == "BAD_WINDOW"


def test_stream_of_no_messages(client):
    assert not list(open_stream(client, []))


def test_messages_of_one_stream_share_a_batch(start_server):
    server = start_server("--max-batch-delay-us=500000")
    with Client(server.address) as client:
        replies = list(open_stream(client, map(square, range(20))))
    assert max(reply.multiply.execution.batch_requests for reply in replies) > 1


def test_bad_message_gets_an_error_and_the_stream_goes_on(start_server):
    server = start_server("--max-request-bytes=64KiB", "--max-response-bytes=256KiB")
    good = encode(**square(3))
    not_hex = {
        "input": {"texts": ["00", "0g"]},
        "steps": [{"decode": {"encoding": "ENCODING_HEX"}}],
    }
    not_utf8 = encode(hash={"input": {"texts": ["ok", "?"]}}).replace(b"?", b"\xff")
    cases = [
        (b"", "Stream", "MISSING_FIELD"),
        (b"\xff", "Stream", "MALFORMED_REQUEST"),
        (b"\x00", "Stream", "MALFORMED_REQUEST"),
        (b"\xfa\x07\x00", "Stream", "UNKNOWN_FIELD"),
        (b"\x10\x01", "Stream", "UNKNOWN_FIELD"),  # `search` as a number.
        (good[:-1], "Multiply", "MALFORMED_REQUEST"),
        (good + b"\xfa\x07\x00", "Multiply", "UNKNOWN_FIELD"),
        (good + encode(hash={}), "Multiply", "CONFLICTING_FIELDS"),
        (b"\x1a\x01\xff", "Hash", "MALFORMED_REQUEST"),
        (b"\x1a\x03\xfa\x07\x00", "Hash", "UNKNOWN_FIELD"),
        (not_utf8, "Hash", "INVALID_UTF8"),
        ({"hash": {"algorithm": 99}}, "Hash", "UNKNOWN_ENUM_VALUE"),
        ({"hash": {}, "timeout_micros": -1}, "Hash", "NEGATIVE_SIZE"),
        ({**find_a(9), "timeout_micros": 1}, "Search", "DEADLINE_EXCEEDED"),
        (find_a(70_000), "Search", "REQUEST_TOO_LARGE"),
        (find_a(60_000), "Search", "RESPONSE_TOO_LARGE"),
        ({"search": {"patterns": {"id": "0" * 64}}}, "Search", "UNKNOWN_SET_ID"),
        ({"transform": not_hex}, "Transform", "BAD_ENCODING"),
    ]
    patient = encode(timeout_micros=2**63 - 1) + good
    with Client(server.address) as client:
        replies = list(open_stream(client, [m for bad, _, _ in cases for m in (bad, patient)]))
    assert [reply.error.reason for reply in replies[::2]] == [reason for _, _, reason in cases]
    assert [list(reply.multiply.products) for reply in replies[1::2]] == [[9]] * len(cases)
    errors = {reply.error.reason: reply.error for reply in replies[::2]}
    assert errors["BAD_ENCODING"].row == errors["INVALID_UTF8"].row == 1
    assert "--max-request-bytes" in errors["REQUEST_TOO_LARGE"].message
    assert f"{256 << 10} bytes (--max-response-bytes)" in errors["RESPONSE_TOO_LARGE"].message
    metrics = server.metrics()
    for method in {method for _, method, _ in cases}:
        counted = metrics.total("requests_total", method=method)
        failed = counted - metrics.total("requests_total", method=method, code="OK")
        assert failed == sum(method == case[1] for case in cases), method


def test_message_far_over_the_limit_ends_the_stream(start_server):
    server = start_server("--max-request-bytes=1KiB")
    with Client(server.address) as client, pytest.raises(grpc.RpcError) as raised:
        list(open_stream(client, [find_a(33 << 20)]))
    assert raised.value.code().name == "RESOURCE_EXHAUSTED"


def test_replies_far_larger_than_their_neighbours(start_server):
    """Together they are over --max-unsent-bytes, and each is over the stream's share."""
    server = start_server("--max-unsent-bytes=8MiB")
    labelled = find_a(3)
    labelled["search"]["patterns"]["labels"] = ["x" * 1_000_000]
    counts = [1, 2, 200_000, 3, 6000, 150_000, 4] * 4
    with Client(server.address) as client:
        by_id = find_a(3)
        by_id["search"]["patterns"] = {"id": client.call("Search", **labelled["search"]).set_id}
        replies = [r.search for r in open_stream(client, [by_id] * 4 + list(map(find_a, counts)))]
    assert [list(reply.starts) for reply in replies] == [list(range(n)) for n in [3] * 4 + counts]
    assert [len(reply.labels[0]) for reply in replies[:4]] == [1_000_000] * 4
    assert server.metrics().total("requests_total") == 1 + len(replies)


@pytest.mark.parametrize("leave", ["cancel", "disconnect"])
def test_client_that_never_reads(start_server, leave):
    server = start_server("--max-unsent-bytes=32MiB")
    message = find_a(1000)
    message["search"]["patterns"] = {
        "literals": ["a"] * 250,
        "match_kind": "MATCH_KIND_OVERLAPPING",
    }
    reply_bytes = 1000 * 250 * 16
    with Client(server.address) as stalled, Client(server.address) as other:
        replies = open_stream(stalled, itertools.repeat(encode(**message)))
        assert wait_until_stalled(server) < 50
        metrics = server.metrics()
        assert metrics.total("unsent_bytes") < 2 * reply_bytes
        assert metrics.total("queue_requests") == metrics.total("cuda_streams_busy") == 0
        assert other.call("Search", **find_a(1 << 20)["search"]).total == 1 << 20

        assert [next(replies).search.total for _ in range(10)] == [250_000] * 10
        if leave == "cancel":
            replies.cancel()
        else:
            stalled.channel.close()
        for gauge in "unsent_bytes", "queue_bytes", "queue_requests":
            wait_for_metric(server, 0, gauge)


def test_drain_answers_accepted_messages(start_server, outbox):
    server = start_server("--max-batch-delay-us=10000000", "--drain-seconds=3600")
    with Client(server.address) as client:
        replies = open_stream(
            client, itertools.chain(map(square, range(5)), iter(outbox.get, None))
        )
        wait_for_metric(server, 5, "queue_requests")
        server.process.terminate()
        assert [next(replies).multiply.products[0] for _ in range(5)] == [0, 1, 4, 9, 16]
        assert failure("UNAVAILABLE", next, replies).reason == "DRAINING"
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_revoked_token_ends_its_streams(start_server, tmp_path, outbox):
    volume = Volume(tmp_path / "secret", {"tokens": b"first-token\nsecond-token\n"})
    server = start_server(f"--token-file={volume.path}/tokens", "--max-unsent-bytes=32MiB")
    with (
        Client(server.address, token="first-token") as revoked,
        Client(server.address, token="first-token") as stalled,
        Client(server.address, token="second-token") as kept,
    ):
        idle = open_stream(revoked, itertools.chain([square(2)], iter(outbox.get, None)))
        assert next(idle).multiply.products[0] == 4
        later: queue.SimpleQueue[Any] = queue.SimpleQueue()
        goes_on = open_stream(kept, iter(later.get, None))
        unread = open_stream(stalled, itertools.repeat(encode(**find_a(1 << 20))))
        wait_until_stalled(server)

        volume.update({"tokens": b"second-token\n"})
        assert failure("UNAUTHENTICATED", next, idle).reason == "BAD_TOKEN"
        wait_for_metric(server, 0, "unsent_bytes")
        with pytest.raises(grpc.RpcError):
            list(unread)
        later.put(square(5))
        later.put(None)
        assert [reply.multiply.products[0] for reply in goes_on] == [25]
