"""Lists, NumPy and Arrow: what goes in comes out. test_install.py repeats this on old versions."""

import hashlib
import re
import sys
import threading

import numpy as np
import pyarrow as pa
import pytest
from samples import mapped, texts

import warpstring as ws
from warpstring import steps

ROWS = texts(90)
TYPES = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
TYPES += [pa.dictionary(pa.int8(), pa.string()), pa.dictionary(pa.uint32(), pa.large_binary())]
if int(pa.__version__.partition(".")[0]) >= 18:
    TYPES += [pa.string_view(), pa.binary_view()]


def arrow_array(rows, arrow_type):
    if not pa.types.is_dictionary(arrow_type):
        return pa.array(rows, arrow_type)
    encoded = pa.array(rows, arrow_type.value_type).dictionary_encode()
    indices = encoded.indices.cast(arrow_type.index_type)
    return pa.DictionaryArray.from_arrays(indices, encoded.dictionary)


SHAPES = {
    "plain": lambda array: array,
    "sliced": lambda array: array[13:70],
    "chunked": lambda a: pa.chunked_array([a[3:20], a[:0], a[20:21], a[40:]]),
    "empty": lambda array: array[5:5],
    "no chunks": lambda array: pa.chunked_array([], array.type),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("arrow_type", TYPES, ids=str)
def test_arrow_answers_in_kind(each, arrow_type, shape):
    column = SHAPES[shape](arrow_array(ROWS, arrow_type))
    is_text = "string" in str(arrow_type)
    rows = column.to_pylist() if is_text else mapped(bytes.decode, column.to_pylist())

    def as_given(strings):
        return strings if is_text else mapped(str.encode, strings)

    upper = each.transform(column, steps.upper())
    upper.validate(full=True)
    assert (type(upper), upper.type) == (type(column), column.type)
    assert upper.to_pylist() == as_given(mapped(str.upper, rows))
    if shape == "chunked":
        assert list(map(len, upper.chunks)) == list(map(len, column.chunks))

    found = each.contains(column, "^$|warp")
    assert isinstance(found, pa.ChunkedArray) == isinstance(column, pa.ChunkedArray)
    assert found.to_pylist() == mapped(lambda row: not row or "warp" in row, rows)
    assert each.hash(column, "md5").to_pylist() == mapped(
        lambda row: hashlib.md5(row.encode()).digest(), rows
    )
    signatures = each.minhash(column, hash_count=3)
    assert signatures.type == pa.list_(pa.uint32(), 3)
    assert signatures.to_pylist() == each.minhash(rows, hash_count=3)

    kept = each.dedup(column, 1)
    assert (type(kept), kept.type) == (type(column), column.type)
    assert kept.to_pylist() == as_given(each.dedup(rows, 1))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("arrow_type", [TYPES[0], TYPES[4], TYPES[-2]], ids=str)
def test_groups_of_arrow_rows(each, arrow_type, shape):
    column = SHAPES[shape](arrow_array(ROWS, arrow_type))
    table = each.extract(column, r"(?P<key>\w+)=(\d+)")
    table.validate(full=True)
    matches = [row and re.search(r"(\w+)=(\d+)", row, re.ASCII) for row in column.to_pylist()]
    assert table.to_pydict() == {
        name: [match[group] if match else None for match in matches]
        for group, name in ((1, "key"), (2, "2"))
    }


def test_a_result_that_outgrows_its_type(whole, monkeypatch):
    monkeypatch.setattr("warpstring._arrow.MOST_INT32", 5)
    grown = whole.transform(pa.chunked_array([["a"], ["bcd", None]]), steps.encode("hex"))
    assert (grown.type, grown.to_pylist()) == (pa.large_string(), ["61", "626364", None])


def test_a_result_that_outgrows_its_type_between_pieces(each, monkeypatch):
    monkeypatch.setattr("warpstring._arrow.MOST_INT32", 1000)
    rows = ["abc", None, "de"] * 150
    expected = mapped(lambda row: row.encode().hex(), rows)
    grown = each.transform(pa.array(rows), steps.encode("hex"))
    assert (grown.type, grown.to_pylist()) == (pa.large_string(), expected)
    halves = each.transform(pa.chunked_array([rows[:200], rows[200:]]), steps.encode("hex"))
    assert (halves.type, halves.to_pylist()) == (pa.string(), expected)


def test_bytes_under_a_null_are_not_sent(each):
    offsets = np.array([0, 2, 5, 7], np.int32)
    buffers = [pa.py_buffer(b"\x05"), pa.py_buffer(offsets), pa.py_buffer(b"61xyz62")]
    column = pa.Array.from_buffers(pa.string(), 3, buffers)
    assert each.transform(column, steps.decode("hex")).to_pylist() == ["a", None, "b"]


def test_other_arrow_columns(whole):
    with_null_value = pa.DictionaryArray.from_arrays([1, 0, None], pa.array(["a", None]))
    assert whole.transform(with_null_value, steps.upper()).to_pylist() == [None, "A", None]
    assert whole.hash(pa.nulls(2)).to_pylist() == [None, None]
    digests = whole.hash(pa.array(["a", None]), "md5")
    hexadecimal = whole.transform(digests, steps.encode("hex")).to_pylist()
    assert hexadecimal == [hashlib.md5(b"a").hexdigest().encode(), None]


def test_arrow_text_must_stay_utf8(each):
    rows = ["6869"] * 200
    rows[3], rows[141], rows[170] = None, "ff", "fe"
    column = pa.chunked_array([rows[:100], rows[100:]])
    with pytest.raises(ws.InvalidArgumentError, match=r"^row 141: .*transform_to_bytes"):
        each.transform(column, steps.decode("hex"))
    decoded = each.transform_to_bytes(column, steps.decode("hex"))
    assert decoded.type == pa.binary()
    assert decoded.to_pylist() == mapped(bytes.fromhex, rows)


@pytest.mark.parametrize("arrow_type", [TYPES[0], TYPES[4], TYPES[-2]], ids=str)
def test_python_work_does_not_grow_with_arrow_rows(whole, arrow_type):
    def lines_run(copies):
        column = pa.concat_arrays([arrow_array(ROWS, arrow_type)] * copies)
        count = 0

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        threading.settrace(trace)
        sys.settrace(trace)
        try:
            whole.transform(column, steps.add_bytes(0))
            whole.search(column, ws.literals({"w": "warp"}))
            whole.hash(column, "sha256")
            whole.edit_distance(column, column)
            whole.nearest(column, ["warp"])
        finally:
            sys.settrace(None)
            threading.settrace(None)
        return count

    assert lines_run(1000) - lines_run(1) < 1000 * len(ROWS) / 2


def test_lists_and_tuples(whole):
    rows = ["a\udcffé", None, float("nan"), ""]
    assert whole.transform(rows, steps.upper()) == ["A\udcffÉ", None, None, ""]
    assert whole.transform(("a", "b"), [steps.upper()]) == ("A", "B")
    assert whole.transform(iter([b"\xff", bytearray(b"a")]), steps.add_bytes(1)) == [b"\0", b"b"]
    assert whole.transform([], steps.upper()) == whole.hash([]) == whole.minhash([]) == []
    assert whole.contains([None, None], "") == [None, None]


@pytest.mark.parametrize("dtype", ["U", "S", "O", *["T"] * hasattr(np, "strings")])
def test_numpy(whole, dtype):
    column = np.array(["b ", "-", " longer", "-"], dtype)[::2]
    encoded = whole.transform(column, steps.trim(), steps.encode("hex"))
    assert encoded.dtype.kind == dtype
    assert encoded.tolist() == np.array(["62", "6c6f6e676572"], dtype).tolist()
    assert whole.contains(column, "b").dtype == bool
    assert whole.minhash(column, hash_count=5).shape == (2, 5)
    assert whole.search(column, "g")["start"].tolist() == [4]


def test_numpy_nulls_and_trailing_nuls(whole):
    masked = np.ma.masked_array(["a", "b", "c"], [False, True, False])
    assert whole.transform(masked, steps.upper()).tolist() == ["A", None, "C"]
    assert whole.count(np.array(["aa", None], object), "a").tolist() == [2, None]
    assert whole.minhash(masked, hash_count=2).mask.tolist() == [[0, 0], [1, 1], [0, 0]]
    assert whole.transform(np.array([b"a\x01"]), steps.add_bytes(-1)).tolist() == [b"`\0"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("abc", "put it in a list"),
        (["a", 7], "row 1 is int"),
        ([None, "a", b"b"], "row 2 is bytes"),
        (pa.array([1]), "not of int64"),
        (pa.table({"text": ["a"]}), "pick one"),
        (np.array([["a"]]), "one dimension"),
        (None, "not NoneType"),
    ],
)
def test_what_is_no_column_of_strings(whole, data, message):
    with pytest.raises(TypeError, match=message):
        whole.hash(data)


def test_lone_surrogate(whole):
    with pytest.raises(ws.InvalidArgumentError, match="row 1: character 2 is a lone surrogate"):
        whole.hash(["a", "ab\ud800"])
