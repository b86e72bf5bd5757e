"""Requests that gRPC's clients have compressed."""

import gzip
import os
import random
import zlib

import grpc
import pytest
import xxhash
from api import SERVICE, failure, is_served, make_rows, pb, wait_for_metric
from raw_client import RawClient, message_header
from server_process import PATIENCE_SECONDS

MIB = 1 << 20
HASH, STREAM = f"/{SERVICE}/Hash", f"/{SERVICE}/Stream"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


def hash_request(row):
    return pb.HashRequest(input=make_rows([row]), algorithm="HASH_ALGORITHM_XXH64")


def send_compressed(raw, path, *messages):
    call = raw.start(path, "gzip")
    data = b"".join(message_header(len(message), True) + message for message in messages)
    raw.write(call, data, last=True)
    return call


def ask(server, path, *messages):
    with RawClient(server.address) as raw:
        call = send_compressed(raw, path, *messages)
        assert raw.wait(lambda: call.ended)
    return call


def zeros(mebibytes):
    packer = zlib.compressobj(1, wbits=31)
    return b"".join(packer.compress(bytes(MIB)) for _ in range(mebibytes)) + packer.flush()


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_calls_and_streams_get_the_same_answers(client, compression):
    draw = random.Random(2)
    sizes = [0, *range(4080, 4100), *(draw.randrange(1 << bits) for bits in range(8, 24))]
    rows = [draw.randbytes(size // 2).hex().encode() + b"x" * (size % 2) for size in sizes]
    expected = [[xxhash.xxh64_intdigest(row)] for row in rows]
    options = {"compression": compression, "timeout": PATIENCE_SECONDS}
    calls = [client.stub.Hash.future(hash_request(row), **options) for row in rows]
    assert [call.result().values for call in calls] == expected
    messages = (pb.StreamRequest(hash=hash_request(row)) for row in rows)
    assert [reply.hash.values for reply in client.stub.Stream(messages, **options)] == expected


def test_a_message_may_be_cut_into_frames_anywhere(server):
    packed = gzip.compress(pb.StreamRequest(hash=hash_request(b"row")).SerializeToString())
    message = message_header(len(packed), True) + packed
    with RawClient(server.address) as raw:
        for frame_bytes in range(1, 2 * len(message)):
            call = raw.start(STREAM, "gzip")
            raw.write(call, message * 3, frame_bytes=frame_bytes)
            raw.finish(call)  # With an empty frame.
            assert raw.wait(lambda call=call: call.ended)
            assert call.data.count(xxhash.xxh64_intdigest(b"row").to_bytes(8, "little")) == 3


def test_every_other_kind_of_call_takes_them(server):
    assert ask(server, "/grpc.health.v1.Health/Check", gzip.compress(b"")).data[5:] == b"\x08\x01"
    assert SERVICE.encode() in ask(server, REFLECTION, gzip.compress(b"\x3a\x00")).data
    edit = pb.EditBitsRequest(open={"size_bits": 77}).SerializeToString()
    reply = ask(server, f"/{SERVICE}/EditBits", gzip.compress(edit)).data[5:]
    assert pb.EditBitsResponse.FromString(reply).size_bits == 77


def test_a_damaged_message_is_named_and_the_replies_before_it_still_come(server):
    good = gzip.compress(pb.StreamRequest(hash=hash_request(b"row")).SerializeToString())
    for bad in (b"", b"rubbish", good[:-1], good + b"x", good[:-5] + b"\xff" + good[-4:]):
        assert b"the compressed message is damaged" in ask(server, HASH, bad).headers
        stream = ask(server, STREAM, good, bad, good)
        assert b"the compressed message is damaged" in stream.headers
        reply = pb.StreamResponse.FromString(stream.data[5:])
        assert reply.hash.values == [xxhash.xxh64_intdigest(b"row")]


def test_the_limit_on_a_request_is_on_its_content(start_server, connect):
    client = connect(start_server("--max-request-bytes=1MiB").address)
    for size in (2 * MIB, 40 * MIB):
        request, options = hash_request(bytes(size)), {"compression": grpc.Compression.Gzip}
        detail = failure("RESOURCE_EXHAUSTED", client.stub.Hash, request, **options)
        assert detail.reason == "REQUEST_TOO_LARGE" and "--max-request-bytes" in detail.message


def test_small_messages_that_grow_a_lot_hurt_nobody_else(start_server, connect):
    server = start_server("--max-request-bytes=1MiB")
    before = server.metrics().total("process_resident_memory_bytes")
    bomb, modest = zeros(64), connect(server.address)
    assert b"not a HealthCheckRequest" in ask(server, "/grpc.health.v1.Health/Check", bomb).headers
    with RawClient(server.address) as raw:
        for _ in range(400):
            send_compressed(raw, STREAM, bomb)
        call = modest.stub.Hash(hash_request(bytes(999)), compression=grpc.Compression.Gzip)
        assert call.values == [xxhash.xxh64_intdigest(bytes(999))] and is_served(modest)
        metrics = server.metrics()
        assert metrics.total("open_streams") > 0, "the modest client has waited for all of them"
        if "WARPSTRING_SHORT_TESTS" not in os.environ:  # A sanitizer keeps what is freed.
            assert metrics.total("process_resident_memory_bytes") - before < 768 * MIB
    wait_for_metric(server, 0, "open_streams")
