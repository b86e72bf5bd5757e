"""The little of protobuf's wire format that spares Python from touching each array element."""

import random
from typing import Any

from api import pb
from google.protobuf.message import DecodeError

UNKNOWN_FIELD = b"\x98\x06\x01"  # Field 99 is 1.


def message(name: str) -> Any:
    return getattr(pb, name)


def encode(name: str, **fields: Any) -> bytes:
    """Protobuf merges such strings when they are joined."""
    return message(name)(**fields).SerializeToString()


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def delimited(name: str, field: str, content: bytes) -> bytes:
    """A field of that message that holds bytes, a message or a packed array."""
    number = message(name).DESCRIPTOR.fields_by_name[field].number
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def corrupt(dice: random.Random, name: str, good: bytes) -> bytes:
    """Damages a message until Python's protobuf cannot parse it."""
    damaged = bytearray(good + UNKNOWN_FIELD)
    while True:
        at = dice.randrange(min(len(damaged), dice.choice([20, 200, len(damaged)])))
        if dice.random() < 0.3:
            del damaged[at + 1 :]
        damaged[at] = dice.getrandbits(8)
        try:
            message(name).FromString(bytes(damaged))
        except DecodeError:
            return bytes(damaged)
