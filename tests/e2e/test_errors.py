"""Malformed requests and the size limits, as a client sees them."""

import threading

import grpc
import pytest
from api import SERVICE, Client, failure, make_rows, pb

TO_HEX = {"encode": {"encoding": pb.ENCODING_HEX}}


@pytest.mark.parametrize(
    ("method", "fields", "field"),
    [
        ("Transform", {"steps": [{"translate": {}}]}, "steps.translate.table"),
        ("Transform", {"input": {"packed": {"offsets": b"\1"}}}, "input.packed.offsets"),
        ("Search", {"patterns": {"literals": ["a", ""]}}, "patterns"),
        ("Search", {"report": 99}, "report"),
        ("Hash", {"algorithm": "HASH_ALGORITHM_MURMUR3_32", "seed": 2**32}, "seed"),
        ("HashWindows", {"window_bytes": -1}, "window_bytes"),
        ("Multiply", {"left": [1]}, "right"),
    ],
)
def test_refusal_names_the_field(client, method, fields, field):
    assert failure("INVALID_ARGUMENT", client.call, method, **fields).field == field


@pytest.mark.parametrize(
    "method", ["Transform", "Search", "Hash", "HashWindows", "Multiply", "GetServerInfo"]
)
@pytest.mark.parametrize(
    ("request_bytes", "reason"),
    [(b"\x0a\x05cut", "MALFORMED_REQUEST"), (b"\xf8\x06\x01", "UNKNOWN_FIELD")],
)
def test_bad_message_is_explained_and_counted(server, client, method, request_bytes, reason):
    def count():
        return server.metrics().total("requests_total", method=method, code="INVALID_ARGUMENT")

    before = count()
    detail = failure("INVALID_ARGUMENT", client.call_raw, f"/{SERVICE}/{method}", request_bytes)
    assert detail.reason == reason
    assert count() == before + 1


def test_texts_row_that_is_not_utf8(client):
    request = pb.HashRequest(input={"texts": ["fine", "ab?"]}).SerializeToString()
    path = f"/{SERVICE}/Hash"
    detail = failure("INVALID_ARGUMENT", client.call_raw, path, request.replace(b"?", b"\xff"))
    assert (detail.reason, detail.field, detail.row) == ("INVALID_UTF8", "input.texts", 1)
    assert "blobs" in detail.message


def test_call_that_ends_before_its_request_is_not_blamed_on_the_request(start_server):
    server = start_server()
    given_up = threading.Event()

    def late_request():
        given_up.wait()
        yield b""

    with Client(server.address) as client:
        call = client.channel.stream_unary(f"/{SERVICE}/Hash")
        assert failure("CANCELLED", call, iter([])).reason == "CANCELLED"
        expired = call.future(late_request(), timeout=0.5).code()
        given_up.set()
    assert expired == grpc.StatusCode.DEADLINE_EXCEEDED
    assert server.metrics().total("requests_total", code="CANCELLED") >= 1
    assert server.metrics().total("requests_total", code="INVALID_ARGUMENT") == 0


def test_request_limit(start_server):
    request = pb.HashRequest(input=make_rows([bytes(1000)]))
    with Client(start_server(f"--max-request-bytes={request.ByteSize()}").address) as client:
        assert len(client.stub.Hash(request).values) == 1
        request.input.blobs[0] += b"x"
        detail = failure("RESOURCE_EXHAUSTED", client.stub.Hash, request)
        assert (detail.reason, detail.needed) == ("REQUEST_TOO_LARGE", request.ByteSize())
        assert "--max-request-bytes" in detail.message

        with pytest.raises(grpc.RpcError) as far_over:
            client.call("Hash", input=make_rows([bytes(33 << 20)]))
        assert far_over.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_row_limit(start_server):
    with Client(start_server("--max-row-bytes=1KiB").address) as client:
        rows = make_rows([bytes(1024), bytes(1025)], "lines")
        detail = failure("RESOURCE_EXHAUSTED", client.call, "Hash", input=rows)
    assert (detail.reason, detail.row, detail.needed) == ("ROW_TOO_LARGE", 1, 1025)
    assert "--max-row-bytes" in detail.message


def test_response_limit(start_server):
    rows = make_rows([b"a" * 1000])
    too_large = [
        ("Transform", {"steps": [TO_HEX] * 3}),
        ("Hash", {"steps": [TO_HEX] * 60}),
        ("HashWindows", {"window_bytes": 1}),
        ("Search", {"patterns": {"literals": ["a"]}}),
        ("Search", {"patterns": {"literals": ["a" * 1000], "labels": ["x" * 5000]}}),
    ]
    with Client(start_server("--max-response-bytes=4KiB").address) as client:
        for method, fields in too_large:
            detail = failure("RESOURCE_EXHAUSTED", client.call, method, input=rows, **fields)
            assert "--max-response-bytes" in detail.message
        assert client.call("Transform", input=rows, steps=[TO_HEX]).output.blobs == [b"61" * 1000]
