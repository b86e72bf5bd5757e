"""Between NumPy arrays and Arrow arrays, by their buffers.

pyarrow's own `array` and `scalar` import pandas wherever it is installed, so they are avoided.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from ._errors import InvalidArgumentError, lone_surrogate
from ._wire import Array

ArrowArray: TypeAlias = Any
ArrowType: TypeAlias = Any

MOST_INT32 = 2**31 - 1
_TEXT_TYPES = ("string", "large_string", "string_view")
_BINARY_TYPES = ("binary", "large_binary", "binary_view")


def value_type(arrow_type: ArrowType) -> ArrowType:
    return arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type


def is_text(arrow_type: ArrowType) -> bool:
    return str(value_type(arrow_type)) in _TEXT_TYPES


def is_binary(arrow_type: ArrowType) -> bool:
    values = value_type(arrow_type)
    return str(values) in _BINARY_TYPES or pa.types.is_fixed_size_binary(values)


def is_large(arrow_type: ArrowType) -> bool:
    return str(arrow_type).startswith("large_")


def _is_view(arrow_type: ArrowType) -> bool:
    return str(arrow_type).endswith("_view")


def _large_type(text: bool) -> ArrowType:
    return pa.large_string() if text else pa.large_binary()


def _buffer(values: Array) -> Any:
    if values.dtype == np.bool_:
        values = np.packbits(values, bitorder="little")
    return pa.py_buffer(np.require(values, requirements=["C", "A"]).reshape(-1))


def _bitmap(valid: Array | None) -> Any:
    return None if valid is None else _buffer(valid)


def numbers(values: Array, valid: Array | None = None) -> ArrowArray:
    """Numbers or booleans; from two dimensions, lists of a fixed size."""
    if values.ndim == 2:
        items = numbers(values.reshape(-1))
        list_type = pa.list_(items.type, values.shape[1])
        return pa.Array.from_buffers(list_type, len(values), [_bitmap(valid)], children=[items])
    buffers = [_bitmap(valid), _buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def lists(offsets: Array, values: Array) -> ArrowArray:
    return pa.LargeListArray.from_arrays(numbers(offsets), numbers(values))


def digests(values: Array, valid: Array | None) -> ArrowArray:
    rows, size = values.shape
    return pa.Array.from_buffers(pa.binary(size), rows, [_bitmap(valid), _buffer(values)])


def strings(offsets: Array, data: Array, text: bool, valid: Array | None = None) -> ArrowArray:
    """Large or not, as the offsets are. Nothing checks that text is UTF-8."""
    small_type = pa.string() if text else pa.binary()
    arrow_type = _large_type(text) if offsets.itemsize == 8 else small_type
    buffers = [_bitmap(valid), _buffer(offsets), _buffer(data)]
    return pa.Array.from_buffers(arrow_type, len(offsets) - 1, buffers)


def _bits(buffer: Any, array: ArrowArray) -> Array:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(buffer, np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def validity(array: ArrowArray) -> Array | None:
    """None if there is no null."""
    return _bits(array.buffers()[0], array) if array.null_count else None


def values_of(array: ArrowArray) -> Array:
    """The inverse of `numbers`. What stands in a null's place is undefined."""
    if pa.types.is_fixed_size_list(array.type):
        size = array.type.list_size
        return values_of(array.values).reshape(-1, size)[array.offset :][: len(array)]
    buffer = array.buffers()[1] or b""
    if pa.types.is_boolean(array.type):
        return _bits(buffer, array)
    dtype = np.dtype("float64" if pa.types.is_floating(array.type) else str(array.type))
    return np.frombuffer(buffer, dtype, array.offset + len(array))[array.offset :]


def buffers_of(array: ArrowArray) -> tuple[Array, Array]:
    """The offsets and the data of strings that are neither views nor a dictionary."""
    _, offsets, data = array.buffers()
    dtype = np.int64 if is_large(array.type) else np.int32
    if len(array) == 0:
        return np.zeros(1, dtype), np.empty(0, np.uint8)
    bounds = np.frombuffer(offsets, dtype, array.offset + len(array) + 1)[array.offset :]
    return bounds, np.frombuffer(data or b"", np.uint8)


def plain(array: ArrowArray) -> ArrowArray:
    """The same strings, as offsets and data."""
    large = _large_type(is_text(array.type))
    if pa.types.is_dictionary(array.type):
        return plain(array.dictionary).cast(large).take(array.indices)
    if _is_view(array.type) or pa.types.is_fixed_size_binary(array.type):
        return array.cast(large)
    return array


def retyped(array: ArrowArray, like: ArrowType) -> ArrowArray:
    """Strings in the layout of another type. Large ones stay so if they would not fit."""
    if pa.types.is_dictionary(like):
        encoded = array.dictionary_encode()
        fits = len(encoded.dictionary) <= np.iinfo(str(like.index_type)).max + 1
        indices = encoded.indices.cast(like.index_type) if fits else encoded.indices
        return pa.DictionaryArray.from_arrays(indices, retyped(encoded.dictionary, like.value_type))
    offsets, data = buffers_of(array)
    if is_large(like) or offsets[-1] - offsets[0] > MOST_INT32:
        return array
    small, text = array, is_text(array.type)
    if is_large(array.type):
        narrow = np.subtract(offsets, offsets[0], out=np.empty(len(offsets), np.int32))
        small = strings(narrow, data[offsets[0] : offsets[-1]], text, validity(array))
    if _is_view(like):
        return small.cast(pa.string_view() if text else pa.binary_view())
    return small


def substrings(array: ArrowArray, rows: Array, starts: Array, ends: Array) -> ArrowArray:
    """For ascending rows, those bytes of each. Every other row gives null."""
    offsets, data = buffers_of(array)
    # As rows of their own, the wanted ranges alternate with the gaps between them.
    bounds = np.zeros(2 * len(rows) + 1, np.int64)
    bounds[1::2] = offsets[rows] + starts
    bounds[2::2] = offsets[rows] + ends
    places = np.zeros(len(array), np.int64)
    places[rows] = np.arange(1, len(bounds), 2)
    return strings(bounds, data, is_text(array.type)).take(numbers(places, places > 0))


def has_trailing_nul(array: ArrowArray) -> bool:
    offsets, data = buffers_of(array)
    ends = offsets[1:][offsets[1:] > offsets[:-1]]
    return not data[ends - 1].all()


def is_utf8(array: ArrowArray) -> bool:
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def check_utf8(array: ArrowArray) -> None:
    if is_utf8(array):
        return
    row, size = 0, len(array)
    while size > 1:
        half = size // 2
        row, size = (row + half, size - half) if is_utf8(array.slice(row, half)) else (row, half)
    raise InvalidArgumentError(
        "the result is not UTF-8: use transform_to_bytes, or give the rows as bytes",
        reason="RESULT_NOT_UTF8",
        row=row,
    )


def _is_null(value: object) -> bool:
    is_nan = isinstance(value, float) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def validity_of_objects(values: Sequence[Any]) -> Array:
    return ~np.fromiter(map(_is_null, values), bool, len(values))


def _joined(rows: Sequence[Any], data: bytes, text: bool, valid: Array | None) -> ArrowArray:
    offsets = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, rows), np.int64, len(rows)), out=offsets[1:])
    return strings(offsets, np.frombuffer(data, np.uint8), text, valid)


def from_objects(values: Sequence[Any]) -> ArrowArray:
    """From str or bytes, and nulls. Text may hold bytes that are not UTF-8, as surrogates."""
    if set(map(type, values)) == {str} and (whole := "".join(values)).isascii():
        return _joined(values, whole.encode(), True, None)
    valid = validity_of_objects(values)
    text = not valid.any() or isinstance(values[int(valid.argmax())], str)
    rows = [b""] * len(values)
    for row in np.flatnonzero(valid).tolist():
        value = values[row]
        if not issubclass(type(value), str if text else bytes | bytearray | memoryview):
            raise TypeError(f"row {row} is {type(value).__name__}; give all str or all bytes")
        try:
            rows[row] = value.encode("utf-8", "surrogateescape") if text else bytes(value)
        except UnicodeEncodeError as error:
            raise lone_surrogate(error.start, row=row) from None
    return _joined(rows, b"".join(rows), text, valid)


def to_objects(array: ArrowArray) -> Array:
    """The inverse of `from_objects`, as an array of objects."""
    if is_text(array.type) and not is_utf8(array):
        rows = array.view(pa.large_binary()).to_pylist()
        values = [None if row is None else row.decode("utf-8", "surrogateescape") for row in rows]
    else:
        values = array.to_pylist()
    return np.fromiter(values, object, len(array))
