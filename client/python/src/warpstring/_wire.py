"""The messages of proto/, and their large fields, which bypass protobuf to save copies.

The classes come from descriptors in a pool of their own, not from generated modules. So they suit
any version of protobuf, and cannot clash with stubs that the same program has loaded.
"""

import functools
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Array: TypeAlias = npt.NDArray[Any]
Message: TypeAlias = Any
Part: TypeAlias = bytes | memoryview

_VARINT, _FIXED64, _SIZED = 0, 1, 2
_Field = descriptor_pb2.FieldDescriptorProto
_ARRAY_TYPES = {
    _Field.TYPE_FIXED32: "<u4",
    _Field.TYPE_SFIXED32: "<i4",
    _Field.TYPE_FIXED64: "<u8",
    _Field.TYPE_BYTES: "u1",
}


def _load_pool() -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    content = resources.files(__package__).joinpath("api.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(content).file:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _load_pool()


@functools.cache
def message_class(name: str) -> Any:
    descriptor = _POOL.FindMessageTypeByName(f"warpstring.v1.{name}")
    factory: Any = message_factory
    if hasattr(factory, "GetMessageClass"):  # Since protobuf 4.22.
        return factory.GetMessageClass(descriptor)
    return factory.MessageFactory(_POOL).GetPrototype(descriptor)


def encode(message: str, /, **fields: object) -> bytes:
    """A field that is None stays unset. Encoded messages merge when they are joined."""
    encoded: bytes = message_class(message)(**fields).SerializeToString()
    return encoded


def checked_key(key: object) -> bytes:
    """Protobuf's own error could quote it."""
    if not isinstance(key, bytes):
        raise TypeError(f"a key must be bytes, not {type(key).__name__}")
    return key


def decode(message: str, content: Part) -> Message:
    return message_class(message).FromString(bytes(content))


@functools.cache
def enum_values(enum: str) -> dict[str, int]:
    """By their names in lower case, without the prefix that they share."""
    unspecified, *values = _POOL.FindEnumTypeByName(f"warpstring.v1.{enum}").values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {value.name.removeprefix(prefix).lower(): value.number for value in values}


def enum_value(enum: str, argument: str, name: str) -> int:
    """Letter case, - and _ do not matter, as in the command."""
    values = enum_values(enum)
    wanted = str(name).lower().replace("-", "").replace("_", "")
    for known, number in values.items():
        if known.replace("_", "") == wanted:
            return number
    raise ValueError(f"{argument} must be one of {', '.join(values)}, not {name!r}")


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    digits.append(value)
    return bytes(digits)


@functools.cache
def field_number(message: str, field: str) -> int:
    return int(message_class(message).DESCRIPTOR.fields_by_name[field].number)


def nest(message: str, field: str, parts: Sequence[Part]) -> list[Part]:
    """The parts as the content of that field, without copying them."""
    tag = _varint(field_number(message, field) << 3 | _SIZED)
    return [tag + _varint(sum(map(len, parts))), *parts]


def _read_varint(content: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = content[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
        shift += 7


def fields(content: Part) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each field's number, its value, and the whole of it with its tag."""
    view = memoryview(content)
    end = 0
    while end < len(view):
        start = end
        tag, value = _read_varint(view, start)
        if tag & 7 == _VARINT:
            _, end = _read_varint(view, value)
        elif tag & 7 == _SIZED:
            size, value = _read_varint(view, value)
            end = value + size
        else:
            end = value + (8 if tag & 7 == _FIXED64 else 4)
        yield tag >> 3, view[value:end], view[start:end]


def find(message: str, field: str, content: Part) -> Part:
    """The value of a field that has a size, or nothing if it is unset."""
    wanted = field_number(message, field)
    return next((value for number, value, _ in fields(content) if number == wanted), b"")


@functools.cache
def array_types(response: str) -> dict[str, str]:
    """The dtype of each array that such a message can hold, by its name in shared_arrays."""
    if response == "TransformResponse":
        return {"data": "u1", "offsets": "<i4"}
    described = message_class(response).DESCRIPTOR.fields
    return {each.name: _ARRAY_TYPES[each.type] for each in described if each.type in _ARRAY_TYPES}


def split_response(response: str, content: Part) -> tuple[dict[str, Array], Message]:
    """The arrays, as views of the content, and a message with all other fields."""
    types = array_types(response)
    described = message_class(response).DESCRIPTOR.fields_by_number
    found: dict[str, Part] = {}
    rest = []
    for number, value, whole in fields(content):
        name = described[number].name if number in described else ""
        if name == "output":
            packed = find("Rows", "packed", value)
            found = {each: find("Packed", each, packed) for each in types}
        elif name in types:
            found[name] = b"".join([found[name], value]) if name in found else value
        else:
            rest.append(whole)
    arrays = {name: np.frombuffer(found.get(name, b""), dtype) for name, dtype in types.items()}
    return arrays, decode(response, b"".join(rest))
