"""Transform, and the input forms that all calls on rows share."""

import random
import struct

import oracles
import pytest
from api import FORMS, failure, make_rows, pb, read_rows
from server_process import backend_under_test

TEXT_ROWS = [b"string0", b"", "Grüße, 世界".encode(), b"a\0b", b"lone\rreturn", b""]
BINARY_ROWS = [bytes(range(256)), *(random.Random(n).randbytes(n) for n in (0, 1, 7, 33, 5000))]
TABLE = bytes(reversed(range(256)))
UPPER = {"upper": {"ascii_only": True}}
TO_HEX = {"encode": {"encoding": pb.ENCODING_HEX}}
FROM_HEX = {"decode": {"encoding": pb.ENCODING_HEX}}

CHAINS = {
    "none": ([], lambda row: row),
    "add": ([{"add_bytes": {"delta": -300}}], lambda row: oracles.add_bytes(row, -300)),
    "translate": ([{"translate": {"table": TABLE}}], lambda row: row.translate(TABLE)),
    "upper": ([UPPER], bytes.upper),
    "lower": ([{"lower": {"ascii_only": True}}], bytes.lower),
    "encode": ([TO_HEX], lambda row: row.hex().encode()),
    "round_trip": ([TO_HEX, UPPER, FROM_HEX], lambda row: row),
    "shift_right": ([{"shift_bits": {"delta": 11}}], lambda row: oracles.shift_bits(row, 11)),
    "shift_left": ([{"shift_bits": {"delta": -3}}], lambda row: oracles.shift_bits(row, -3)),
    "shift_away": ([{"shift_bits": {"delta": -(2**63)}}], lambda row: bytes(len(row))),
    "rotate": ([{"rotate_bits": {"delta": -77}}], lambda row: oracles.rotate_bits(row, -77)),
    "in_order": (
        [{"add_bytes": {"delta": 1}}, TO_HEX, {"rotate_bits": {"delta": 2**62 + 5}}],
        lambda row: oracles.rotate_bits(oracles.add_bytes(row, 1).hex().encode(), 2**62 + 5),
    ),
}


def transform(client, rows, *steps):
    return read_rows(client.call("Transform", input=rows, steps=steps).output)


@pytest.mark.parametrize("form", ["blobs", "offsets"])
@pytest.mark.parametrize("chain", CHAINS)
def test_steps_agree_with_python(client, chain, form):
    steps, oracle = CHAINS[chain]
    assert transform(client, make_rows(BINARY_ROWS, form), *steps) == list(map(oracle, BINARY_ROWS))


@pytest.mark.parametrize(("start", "count", "delta"), [(8, 3, -3), (1, 200, 5), (13, 200, -13)])
def test_move_bits(client, start, count, delta):
    rows = [row for row in BINARY_ROWS if len(row) > 30]
    step = {"move_bits": {"start": start, "count": count, "delta": delta}}
    expected = [oracles.move_bits(row, start, count, delta) for row in rows]
    assert transform(client, make_rows(rows), step) == expected


@pytest.mark.parametrize("rows", [TEXT_ROWS, [b""] * 3], ids=["text", "empty_rows"])
@pytest.mark.parametrize("form", FORMS)
def test_output_has_the_form_of_the_input(client, form, rows):
    response = client.call("Transform", input=make_rows(rows, form), steps=[UPPER])
    expected = make_rows([row.upper() for row in rows], "offsets" if form == "lines" else form)
    assert response.output == expected
    assert pb.Backend.Name(response.execution.backend) == f"BACKEND_{backend_under_test().upper()}"
    assert response.execution.batch_requests == 1


@pytest.mark.parametrize("form", FORMS)
def test_no_rows(client, form):
    response = client.call("Transform", input=make_rows([], form), steps=[TO_HEX])
    assert response.output == make_rows([], "offsets" if form == "lines" else form)


@pytest.mark.parametrize(
    ("packed", "rows"),
    [
        ({"data": b"a\r\n\nb\rc\nlast", "lines": True}, [b"a", b"", b"b\rc", b"last"]),
        ({"data": b"abcdef", "row_bytes": 2}, [b"ab", b"cd", b"ef"]),
        ({"data": b"abcdef", "offsets": struct.pack("<4i", 1, 3, 3, 5)}, [b"bc", b"", b"de"]),
    ],
)
def test_packed_layouts(client, packed, rows):
    assert transform(client, {"packed": packed}) == rows


@pytest.mark.parametrize("form", FORMS)
def test_request_of_many_batches(client, form):
    rows = [b"row %d " % number * (number % 50) for number in range(40_000)]
    assert transform(client, make_rows(rows, form), UPPER) == [row.upper() for row in rows]


def test_bad_row_is_named_and_not_quoted(client):
    rows = [b"00ff" * 50] * 30_000 + [b"secret", b"z"]
    detail = failure("INVALID_ARGUMENT", transform, client, make_rows(rows), UPPER, FROM_HEX)
    assert (detail.reason, detail.row, detail.index) == ("BAD_ENCODING", 30_000, 1)
    assert "secret" not in detail.message.lower()


def test_keep_invalid(client):
    step = {"decode": {"encoding": pb.ENCODING_HEX, "keep_invalid": True}}
    assert transform(client, make_rows([b"4a4B", b"4", b"zz"]), step) == [b"JK", b"4", b"zz"]


def test_bit_range_outside_a_row(client):
    step = {"move_bits": {"start": 8, "count": 3, "delta": -3}}
    detail = failure("OUT_OF_RANGE", transform, client, make_rows([b"ab", b"a"]), step)
    assert (detail.row, detail.index) == (1, 0)


def test_texts_result_must_be_utf8(client):
    rows = make_rows([b"41", b"41ff"], "texts")
    detail = failure("INVALID_ARGUMENT", transform, client, rows, FROM_HEX)
    assert (detail.reason, detail.row) == ("RESULT_NOT_UTF8", 1)
    assert "blobs" in detail.message
