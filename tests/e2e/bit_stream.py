"""A client's side of EditBits."""

import queue
from collections.abc import Iterable
from typing import Any

from api import SERVICE, Client, pb
from server_process import PATIENCE_SECONDS

Op = dict[str, dict[str, Any]]


def open_bits(client: Client, messages: Iterable[Any], timeout: float = PATIENCE_SECONDS) -> Any:
    """The replies, as an iterator. A message is an EditBitsRequest's fields, or bytes."""
    call = client.channel.stream_stream(
        f"/{SERVICE}/EditBits", response_deserializer=pb.EditBitsResponse.FromString
    )
    encoded = (m if isinstance(m, bytes) else encode(**m) for m in messages)
    return call(encoded, timeout=timeout, metadata=client.metadata)


def encode(**fields: Any) -> bytes:
    return pb.EditBitsRequest(**fields).SerializeToString()


def read(start: int, count: int) -> Op:
    return {"read": {"start": start, "count": count}}


class Buffer:
    """A stream that stays open, and takes one message at a time."""

    def __init__(self, client: Client, timeout: float = PATIENCE_SECONDS, **opening: Any) -> None:
        self.outbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.replies = open_bits(client, iter(self.outbox.get, None), timeout)
        self.replies.add_done_callback(lambda _: self.outbox.put(None))
        self.send({"open": opening})

    def send(self, message: Any) -> Any:
        self.outbox.put(message)
        return next(self.replies)

    def apply(self, *ops: Op) -> Any:
        return self.send({"ops": ops})
