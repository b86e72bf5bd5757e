"""One request fills the server's buffers with a marker, and no other may show a byte of it.

A result that read the marker differs from that of a server which has never seen it.
"""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from api import Client, failure, pb, wait_for_metric
from bit_stream import Buffer, read
from every_call import KINDS, make_request, result_of, stream_field_of
from server_process import PATIENCE_SECONDS, Server
from shared_memory import Region

KIB = 1 << 10
MIB = 1 << 20
MARKER = b"Z"
UNTOUCHED = b"\xee"
# Below and above the sizes at which rows are staged, mapped, parsed into pinned memory and cut.
SIZES = [1, 45, 5 * KIB + 1, 300 * KIB + 3]

each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module")
def used(bin_dir: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """One lane a side, so that all requests get the same buffers. jemalloc fills freed ones with
    0x5A, which is the marker, and new ones with 0xA5."""
    folder = tmp_path_factory.mktemp("used")
    flags = ["--cpu-threads=1", "--cuda-streams=1", f"--shm-socket={folder}/shm"]
    environment = {"MALLOC_CONF": "junk:true"}
    running = Server(bin_dir / "warpstring-server", flags, folder / "log", environment)
    yield running
    assert running.stop() == 0, running.log()


def plain_rows(size: int) -> list[bytes]:
    """Of every alignment. The last has no white space to trim, so that it reaches the end."""
    numbers = random.Random(size)
    text = bytes(numbers.choices(b"aabbc ", k=size - 1)) + b"c"
    cuts = sorted(numbers.choices(range(size), k=size // 100 + 2))
    return [text[begin:end] for begin, end in zip([0, *cuts], [*cuts, size], strict=True)]


def secret_rows(size: int) -> list[bytes]:
    """They cover all that `plain_rows(size)` take, and what lies beyond."""
    return [MARKER * 250] * (size // 200 + 20)


@each_kind
def test_a_reply_shows_nothing_of_earlier_requests(client: Client, used: Server, kind: str) -> None:
    with Client(used.address) as spy, Client(used.address) as victim:
        for size in SIZES:
            for form in ("blobs", "offsets", "lines"):
                for earlier in ("copy", kind):
                    victim.send(make_request(earlier, secret_rows(size), form))
                request = make_request(kind, plain_rows(size), form)
                assert result_of(spy.send(request)) == result_of(client.send(request)), (size, form)


def test_a_reply_shows_nothing_of_its_neighbours(client: Client, start_server: Any) -> None:
    server = start_server("--max-batch-delay-us=50000")
    plain = [make_request(kind, plain_rows(size)) for kind in KINDS for size in SIZES[:3]]
    secret = [make_request(kind, [MARKER * 37]) for kind in KINDS for _ in SIZES[:3]]
    requests = [r for spy, victim in zip(plain, secret, strict=True) for r in (victim, spy, victim)]
    with Client(server.address) as shared:
        messages = (pb.StreamRequest(**{stream_field_of(r): r}) for r in requests)
        replies = list(shared.stub.Stream(messages, timeout=PATIENCE_SECONDS))[1::3]
    results = [getattr(reply, stream_field_of(r)) for r, reply in zip(plain, replies, strict=True)]
    assert [result_of(r) for r in results] == [result_of(client.send(r)) for r in plain]
    assert max(result.execution.batch_requests for result in results) >= 3


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("distance", "multiply")])
def test_a_region_gets_only_its_own_results(used: Server, kind: str) -> None:
    start, room = 4099, 8 * MIB
    with Client(used.address) as client:
        path = client.call("GetServerInfo").shm_socket
        with Region(path, start + room + 99) as spy, Region(path, room) as victim:
            for size in SIZES:
                for earlier in ("copy", kind):
                    secret = make_request(earlier, secret_rows(size), "offsets")
                    secret.shared_output.CopyFrom(victim.span(0, room))
                    client.send(secret)
                victims_own = bytes(victim.memory)
                spy.put(0, UNTOUCHED * len(spy.memory))
                request = make_request(kind, plain_rows(size), "offsets")
                request.shared_output.CopyFrom(spy.span(start, room))
                reply = client.send(request)

                assert MARKER * 4 not in spy.memory[:] and victim.memory[:] == victims_own
                # The arrays of several pieces may move, and leave copies of themselves behind.
                whole = size < 8 * KIB
                for span in reply.shared_arrays.values() if whole else [request.shared_output]:
                    spy.put(span.offset, UNTOUCHED * span.size)
                assert spy.memory[:].count(UNTOUCHED) == len(spy.memory), size


def test_offsets_cannot_reach_past_the_rows_in_a_reused_buffer(used: Server) -> None:
    size = SIZES[-1]
    with Client(used.address) as client:
        client.send(make_request("copy", secret_rows(size), "offsets"))
        request = make_request("copy", [b"a" * size + b"a"], "offsets")
        request.input.packed.data = b"a" * size
        assert failure("INVALID_ARGUMENT", client.send, request).reason == "BAD_OFFSETS"


@pytest.mark.parametrize("size_bits", [1, 61, 8 * 64 * KIB - 3, 8 * 3 * MIB + 5])
def test_a_bit_buffer_shows_nothing_of_earlier_ones(used: Server, size_bits: int) -> None:
    def assert_zeros(reply: Any) -> None:
        bits = reply.size_bits
        count, find = {"count_ones": {"count": bits}}, {"find_one": {}}
        whole, tail, ones, first = spy.apply(read(0, bits), read(bits - 1, 1), count, find).results
        assert whole.data == bytes((bits + 7) // 8) and tail.data == b"\0"
        assert (ones.value, first.value) == (0, -1)

    with Client(used.address) as client:
        # Of the sizes that the later buffer starts with and grows to.
        for factor in (1, 1.5, 2, 3):
            victim = Buffer(client, data=b"\xff" * int(factor * max(size_bits // 8, 64 * KIB)))
            assert victim.apply(read(0, 8 * 64 * KIB)).results[0].data == b"\xff" * 64 * KIB
            victim.outbox.put(None)
        wait_for_metric(used, 0, "bit_buffers")

        spy = Buffer(client, size_bits=size_bits)
        assert_zeros(spy.apply())
        for count in (3, 64, size_bits + 8 * KIB, size_bits + 1):
            end = spy.apply().size_bits
            zeros = {"count": count, "data": bytes(count // 8 + 1)}
            assert_zeros(spy.apply({"insert": {"start": end, **zeros}}))
            assert_zeros(spy.apply({"insert": {"start": 0, **zeros}}, {"erase": {"count": count}}))
