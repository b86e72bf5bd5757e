"""The EditBits RPC: its ops, errors and limits, and that every ending frees the buffer."""

import itertools
import queue
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import pytest
from api import Client, failure, pb, wait_for_metric
from bit_stream import Buffer, Op, encode, open_bits, read
from operator_files import Volume
from server_process import PATIENCE_SECONDS, Server, backend_under_test, wait_until

KIB = 1 << 10
MIB = 1 << 20


def as_op_field(body: bytes) -> bytes:
    """`blobs` has the field number and the wire type of `ops`."""
    return pb.Rows(blobs=[body]).SerializeToString()


def wait_until_all_is_freed(server: Server) -> None:
    for gauge in "bit_buffers", "bit_memory_bytes", "queue_bytes", "queue_requests", "unsent_bytes":
        wait_for_metric(server, 0, gauge)


def unpack(data: bytes) -> list[bool]:
    return [byte >> (7 - bit) & 1 == 1 for byte in data for bit in range(8)]


def pack(bits: list[bool]) -> bytes:
    digits = "".join("01"[bit] for bit in bits) + "0" * (-len(bits) % 8)
    return int(digits or "0", 2).to_bytes(len(digits) // 8, "big")


def edit_at_random(dice: random.Random, bits: list[bool]) -> tuple[Op, tuple[bytes, int]]:
    """Applies an op to `bits`, and returns it with its result."""
    start, end = sorted(dice.randint(0, len(bits)) for _ in range(2))
    kind = dice.choice([field.name for field in pb.BitOp.DESCRIPTOR.fields])
    if kind in ("insert", "erase") or dice.random() < 0.3:
        end = min(end, start + 200)
    count, data, value = end - start, b"", 0
    fields: dict[str, Any] = {"start": start, "count": count}
    match kind:
        case "move":
            target = dice.randint(0, len(bits) - count)
            fields["delta"] = target - start
            bits[target : target + count] = bits[start:end]
        case "write" | "insert":
            fields["data"] = dice.randbytes((count + 7) // 8)
            bits[start : end if kind == "write" else start] = unpack(fields["data"])[:count]
        case "fill":
            fields["value"] = dice.random() < 0.5
            bits[start:end] = [fields["value"]] * count
        case "erase":
            del bits[start:end]
        case "read":
            data = pack(bits[start:end])
        case "count_ones":
            value = sum(bits[start:end])
        case "find_one":
            fields["skip"] = fields.pop("count")
            ones = (at for at in range(start, len(bits)) if bits[at])
            value = next(itertools.islice(ones, count, None), -1)
    return {kind: fields}, (data, value)


def test_random_ops_on_many_streams_match_a_list_of_bools(start_server):
    server = start_server()

    def check(seed: int) -> None:
        dice = random.Random(seed)
        data = dice.randbytes(seed * 70)
        bits = unpack(data) + [False] * (seed * 3 + 100)
        messages: list[Any] = [{"open": {"data": data, "size_bits": len(bits)}}]
        expected: list[Any] = [([], len(bits))]
        for _ in range(25):
            edits = [edit_at_random(dice, bits) for _ in range(dice.randint(0, 60))]
            edits.append((read(0, len(bits)), (pack(bits), 0)))
            # An empty op of another kind, which the real one then replaces, is unusual but valid.
            bodies = [
                b"\x2a\x00" * (seed % 2) + pb.BitOp(**op).SerializeToString() for op, _ in edits
            ]
            messages.append(b"".join(map(as_op_field, bodies)))
            expected.append(([result for _, result in edits], len(bits)))
        replies = list(open_bits(client, messages))
        assert [([(r.data, r.value) for r in one.results], one.size_bits) for one in replies] == (
            expected
        )
        backends = {pb.Backend.Name(reply.execution.backend) for reply in replies}
        assert backends == {f"BACKEND_{backend_under_test().upper()}"}

    with Client(server.address) as client, ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(8)))
    wait_until_all_is_freed(server)
    assert server.metrics().total("requests_total", method="EditBits", code="OK") == 8 * 26
    assert server.metrics().total("input_bytes_total", method="EditBits") > 0


def test_the_largest_buffer(client):
    size = 64 * MIB * 8
    buffer = Buffer(client, data=b"\xa5", size_bits=size - 4)
    reply = buffer.apply(
        {"fill": {"start": size - 7, "count": 3, "value": True}},
        {"insert": {"start": 0, "count": 4, "data": b"\x10"}},
        {"count_ones": {"count": size}},
        {"find_one": {"skip": 5}},
        read(0, 16),
        read(size - 8, 8),
    )
    assert [result.value for result in reply.results[2:4]] == [8, size - 3]
    assert [result.data for result in reply.results[4:]] == [b"\x1a\x50", b"\x07"]
    error = buffer.apply({"insert": {"count": 1, "data": b"\0"}}).error
    assert (error.reason, error.needed) == ("BUFFER_TOO_LARGE", 64 * MIB + 1)
    assert "--max-bit-buffer-bytes" in error.message
    buffer.replies.cancel()


def test_a_bad_message_applies_nothing_and_the_stream_goes_on(start_server):
    server = start_server(
        "--max-bit-work-bytes=64KiB", "--max-response-bytes=1KiB", "--max-request-bytes=2MiB"
    )
    wipe = {"fill": {"count": 16}}
    shrink = {"erase": {"count": 16_000}}
    unknown_kind = encode(ops=[wipe]) + b"\x12\x02\x4a\x00"
    unknown_in_move = encode(ops=[wipe]) + b"\x12\x04\x0a\x02\x48\x01"
    cases: list[tuple[Any, str, str, int | None]] = [
        ({"ops": [wipe, shrink, read(0, 1)]}, "OUT_OF_RANGE", "BITS_OUT_OF_RANGE", 2),
        ({"ops": [wipe, read(0, -1)]}, "INVALID_ARGUMENT", "NEGATIVE_SIZE", 1),
        ({"ops": [wipe, {"write": {"count": 1}}]}, "INVALID_ARGUMENT", "LENGTH_MISMATCH", 1),
        ({"ops": [wipe, {}]}, "INVALID_ARGUMENT", "MISSING_FIELD", 1),
        ({"open": {}, "ops": [wipe]}, "INVALID_ARGUMENT", "CONFLICTING_FIELDS", None),
        (unknown_kind, "INVALID_ARGUMENT", "UNKNOWN_FIELD", 1),
        (unknown_in_move, "INVALID_ARGUMENT", "UNKNOWN_FIELD", 1),
        (encode(ops=[wipe]) + b"\x48\x01", "INVALID_ARGUMENT", "UNKNOWN_FIELD", None),
        (encode(ops=[wipe]) + b"\x12\x7f", "INVALID_ARGUMENT", "MALFORMED_REQUEST", None),
        ({"ops": [wipe] * 5}, "RESOURCE_EXHAUSTED", "TOO_MUCH_WORK", None),
        (encode(ops=[wipe]) * 300_000, "RESOURCE_EXHAUSTED", "TOO_MUCH_WORK", None),
        (encode(ops=[wipe]) * 400_000, "RESOURCE_EXHAUSTED", "REQUEST_TOO_LARGE", None),
        ({"ops": [wipe, read(0, 16_000)]}, "RESOURCE_EXHAUSTED", "RESPONSE_TOO_LARGE", None),
    ]
    with Client(server.address) as client:
        assert client.call("GetServerInfo").limits["max-bit-work-bytes"] == 64 * KIB
        buffer = Buffer(client, data=b"ab", size_bits=16_000)
        for message, code, reason, index in cases:
            reply = buffer.send(message)
            error = reply.error
            assert (error.code, error.reason) == (grpc.StatusCode[code].value[0], reason)
            assert (error.index if error.HasField("index") else None) == index
            assert code != "RESOURCE_EXHAUSTED" or "(--max-" in error.message
            assert not reply.results and reply.size_bits == 16_000
            assert buffer.apply(read(0, 16)).results[0].data == b"ab"


@pytest.mark.parametrize(
    ("message", "code", "reason"),
    [
        ({"ops": [read(0, 0)]}, "INVALID_ARGUMENT", "MISSING_FIELD"),
        (b"", "INVALID_ARGUMENT", "MISSING_FIELD"),
        (b"\xff", "INVALID_ARGUMENT", "MALFORMED_REQUEST"),
        (b"\x0a\x02\x48\x01", "INVALID_ARGUMENT", "UNKNOWN_FIELD"),
        ({"open": {"size_bits": -1}, "ops": [read(0, 0)]}, "INVALID_ARGUMENT", "NEGATIVE_SIZE"),
        ({"open": {"data": b"ab", "size_bits": 8}}, "INVALID_ARGUMENT", "LENGTH_MISMATCH"),
        ({"open": {"size_bits": 2**63 - 1}}, "RESOURCE_EXHAUSTED", "BUFFER_TOO_LARGE"),
    ],
)
def test_a_failed_open_ends_the_stream(client, message, code, reason):
    assert failure(code, next, open_bits(client, [message, {"open": {}}])).reason == reason


def test_ops_may_come_with_open_and_fail_without_it(client):
    opening = {"data": b"\xff\xff", "size_bits": 12}
    (reply,) = open_bits(client, [{"open": opening, "ops": [read(4, 8)]}])
    assert reply.results[0].data == b"\xff"
    for bad in read(0, 13), {}:
        first = {"open": opening, "ops": [{"fill": {"count": 12}}, bad]}
        refused, later = open_bits(client, [first, {"ops": [read(0, 12)]}])
        assert (refused.error.index, refused.size_bits) == (1, 12)
        assert later.results[0].data == b"\xff\xf0"
    assert list(open_bits(client, [])) == []


def test_all_buffers_share_a_quota(start_server):
    server = start_server("--max-bit-memory-bytes=256KiB")
    grow = {"insert": {"start": 8, "count": 8 * 100 * KIB, "data": bytes(100 * KIB)}}
    with Client(server.address) as client:
        first = Buffer(client, data=b"ab", size_bits=8 * 128 * KIB)
        second = Buffer(client, size_bits=8 * 100 * KIB)
        assert server.metrics().total("bit_buffers") == 2
        assert server.metrics().total("bit_memory_bytes") == 228 * KIB
        refusal = failure("UNAVAILABLE", Buffer, client)
        assert refusal.reason == "BUFFERS_FULL" and "--max-bit-memory-bytes" in refusal.message
        assert first.apply(grow).error.reason == "BUFFERS_FULL"
        second.replies.cancel()
        wait_for_metric(server, 128 * KIB, "bit_memory_bytes")
        reply = first.apply(grow, read(0, 8), read(8 + 8 * 100 * KIB, 8))
        assert [result.data for result in reply.results] == [b"", b"a", b"b"]
        assert server.metrics().total("bit_memory_bytes") == 228 * KIB
    wait_until_all_is_freed(server)


@pytest.mark.parametrize("ending", ["close", "cancel", "disconnect", "deadline"])
def test_every_ending_frees_the_buffer(start_server, ending):
    server = start_server()
    with Client(server.address) as client:
        buffer = Buffer(client, 2 if ending == "deadline" else PATIENCE_SECONDS, size_bits=8 * MIB)
        for _ in range(10):
            buffer.outbox.put({"ops": [{"move": {"count": 4 * MIB, "delta": 3}}] * 20})
        next(buffer.replies)
        if ending == "close":
            buffer.outbox.put(None)
            assert len(list(buffer.replies)) == 9
        elif ending == "cancel":
            buffer.replies.cancel()
        elif ending == "disconnect":
            client.channel.close()
        wait_until_all_is_freed(server)


def test_an_idle_stream_is_ended_and_a_busy_one_is_not(start_server):
    server = start_server("--bit-idle-seconds=2")
    with Client(server.address) as client:
        busy, idle = Buffer(client, data=b"a"), Buffer(client, data=b"b")
        while server.metrics().total("bit_buffers") == 2:
            busy.apply()
            time.sleep(0.1)
        error = failure("ABORTED", next, idle.replies)
        assert error.reason == "IDLE_TOO_LONG" and "--bit-idle-seconds" in error.message
        assert busy.apply(read(0, 8)).results[0].data == b"a"


def test_a_client_that_never_reads_holds_little_and_not_for_ever(start_server):
    server = start_server("--bit-idle-seconds=1")
    size = 8 * 4 * MIB
    messages = itertools.chain(
        [{"open": {"size_bits": size}}], itertools.repeat(encode(ops=[read(0, size)]))
    )
    with Client(server.address) as client:
        replies = open_bits(client, messages)
        wait_until(lambda: server.metrics().total("unsent_bytes") > 0, "a reply is stuck")
        while (metrics := server.metrics()).total("bit_buffers") > 0:
            assert metrics.total("unsent_bytes") < 9 * MIB
            time.sleep(0.05)
        wait_until_all_is_freed(server)
        assert server.metrics().total("requests_total", code="OK") < 50
        replies.cancel()


def test_drain_answers_the_running_message_and_ends_the_stream(start_server):
    server = start_server("--max-batch-delay-us=10000000", "--drain-seconds=3600")
    outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    outbox.put({"open": {"data": b"a"}, "ops": [read(0, 8)]})
    with Client(server.address) as client:
        replies = open_bits(client, iter(outbox.get, None))
        wait_for_metric(server, 1, "queue_requests")
        server.process.terminate()
        assert next(replies).results[0].data == b"a"
        assert failure("UNAVAILABLE", next, replies).reason == "DRAINING"
        outbox.put(None)
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_a_stream_needs_a_token_for_as_long_as_it_lives(start_server, tmp_path):
    volume = Volume(tmp_path / "secret", {"tokens": b"first-token\nsecond-token\n"})
    server = start_server(f"--token-file={volume.path}/tokens")
    with (
        Client(server.address) as stranger,
        Client(server.address, token="first-token") as revoked,
        Client(server.address, token="second-token") as kept,
    ):
        assert failure("UNAUTHENTICATED", Buffer, stranger).reason == "MISSING_TOKEN"
        ends, goes_on = Buffer(revoked, data=b"a"), Buffer(kept, data=b"b")
        volume.update({"tokens": b"second-token\n"})
        assert failure("UNAUTHENTICATED", next, ends.replies).reason == "BAD_TOKEN"
        assert server.metrics().total("bit_buffers") == 1
        assert goes_on.apply(read(0, 8)).results[0].data == b"b"
