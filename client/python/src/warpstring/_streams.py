"""The two bidirectional calls: Stream and EditBits."""

import concurrent.futures
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar

from . import _errors, _wire
from ._call import Call, Plan, Reply, advance
from ._duplex import Duplex, open_duplex, running_future
from ._errors import AbortedError, Error, UnavailableError
from ._join import Join
from ._limit import Limit
from ._operations import described_as, hashes, near_duplicates, pairs, searches, transforms
from ._request_bytes import joined
from ._transport import Transport
from .bits import Op

P = ParamSpec("P")
R = TypeVar("R")
BitResults: TypeAlias = list[Any]

_FIELDS = {
    each.message_type.name.removesuffix("Request"): each.name
    for each in _wire.message_class("StreamRequest").DESCRIPTOR.oneofs_by_name["operation"].fields
}


class _Link:
    """Owns a call, which ends when this object is closed or gone."""

    def __init__(self, duplex: Duplex, timeout: float | None) -> None:
        self._duplex = duplex
        self._timeout = timeout
        self._unfinished: set[Future[Any]] = set()
        weakref.finalize(self, duplex.end)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close(wait=error_type is None)

    @property
    def is_open(self) -> bool:
        """False once the call has ended, for whatever reason."""
        return self._duplex.is_open

    def close(self, wait: bool = True) -> None:
        """Ends the call: once all replies have come, or with the timeout; or else at once."""
        try:
            while wait and (unfinished := self._unfinished.copy()):
                first = concurrent.futures.FIRST_COMPLETED
                wait = bool(concurrent.futures.wait(unfinished, self._timeout, first).done)
        finally:
            self._duplex.end()

    def _new_future(self) -> Future[Any]:
        future = running_future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future


def _submitted(
    operation: Callable[P, Plan[R]],
) -> Callable[Concatenate["Stream", P], Future[R]]:
    def method(self: "Stream", /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        return self._submit(operation(*args, **kwargs))

    return described_as(operation, method)


class Stream(_Link):
    """Carries many small operations over one call. Each returns a future at once. Thread-safe."""

    def __init__(self, transport: Transport, timeout: float | None, limit: Limit) -> None:
        nothing = _wire.encode("StreamRequest", multiply={})
        super().__init__(open_duplex(transport, "Stream", nothing, limit)[0], timeout)
        micros = None if timeout is None else max(int(timeout * 1e6), 1)
        self._timeout_field = _wire.encode("StreamRequest", timeout_micros=micros)

    transform = _submitted(transforms.transform)
    transform_to_bytes = _submitted(transforms.transform_to_bytes)
    replace = _submitted(transforms.replace)
    search = _submitted(searches.search)
    contains = _submitted(searches.contains)
    count = _submitted(searches.count)
    first_pattern = _submitted(searches.first_pattern)
    first_label = _submitted(searches.first_label)
    extract = _submitted(searches.extract)
    hash = _submitted(hashes.hash)
    hash_windows = _submitted(hashes.hash_windows)
    minhash = _submitted(hashes.minhash)
    edit_distance = _submitted(pairs.edit_distance)
    nearest = _submitted(pairs.nearest)
    multiply = _submitted(pairs.multiply)
    dedup = _submitted(near_duplicates.dedup)
    duplicated = _submitted(near_duplicates.duplicated)
    duplicates = _submitted(near_duplicates.duplicates)

    def _submit(self, plan: Plan[R]) -> Future[R]:
        future = self._new_future()
        self._continue(plan, None, future)
        return future

    def _continue(
        self, plan: Plan[R], outcome: Reply | Exception | None, future: Future[R]
    ) -> None:
        try:
            call = advance(plan, outcome)
            references = [each.refer() for each in call.sets]
            self._send(call, references, lambda reply: self._continue(plan, reply, future))
        except StopIteration as finished:
            future.set_result(finished.value)
        except Exception as error:
            future.set_exception(error)

    def _send(
        self, call: Call, references: list[int], then: Callable[[Reply | Exception], None]
    ) -> None:
        def receive(content: bytes | Error) -> None:
            try:
                outcome = content if isinstance(content, Error) else self._read(call, content)
                if isinstance(outcome, Error) and outcome.reason == "UNKNOWN_SET_ID":
                    self._send(call, [0] * len(references), then)
                    return
            except Exception as error:
                then(error)
            else:
                then(outcome)

        request = call.encode_rows(call.rows) + call.encode_rest(references)
        parts = _wire.nest("StreamRequest", _FIELDS[call.method], request)
        self._duplex.send(joined([*parts, self._timeout_field]), receive)

    @staticmethod
    def _read(call: Call, content: bytes) -> Reply | Error:
        if detail := _wire.find("StreamResponse", "error", content):
            return _errors.from_detail(_wire.decode("ErrorDetail", detail))
        reply = call.read(_wire.find("StreamResponse", _FIELDS[call.method], content))
        if call.refine is not None:
            reply.arrays = call.refine(call.rows, reply.arrays)
        join = Join(call)
        join.reserve(call.rows, reply, 1)()
        return join.finish()


class BitBuffer(_Link):
    """A bit vector that the server keeps until it is closed. Ops come from `warpstring.bits`.

    Attributes:
        size_bits: The buffer's size, as of the latest reply.
    """

    def __init__(
        self,
        transport: Transport,
        timeout: float | None,
        limit: Limit,
        data: bytes,
        size_bits: int | None,
    ) -> None:
        fields = {"data": bytes(memoryview(data)), "size_bits": size_bits}
        request = _wire.encode("EditBitsRequest", open=fields)
        duplex, reply = open_duplex(transport, "EditBits", request, limit)
        super().__init__(duplex, timeout)
        self.size_bits: int = _wire.decode("EditBitsResponse", reply).size_bits

    def apply(self, *ops: Op) -> BitResults:
        """Applies all the ops or none, and gives each one's bytes, number or None."""
        return self._duplex.wait(self.submit(*ops), Limit(self._timeout, None))

    def submit(self, *ops: Op) -> Future[BitResults]:
        """The same without waiting, so that several messages can be in flight, in order."""
        if not all(isinstance(op, Op) for op in ops):
            raise TypeError("ops come from warpstring.bits; write apply(*ops) for a list of them")
        if not self.is_open:
            raise AbortedError("the buffer is closed; open it again", reason="BUFFER_LOST")
        request = joined([op._encoded for op in ops])
        future: Future[BitResults] = self._new_future()

        def receive(content: bytes | Error) -> None:
            try:
                future.set_result(self._read(ops, content))
            except Exception as error:
                future.set_exception(error)

        self._duplex.send(request, receive)
        return future

    def _read(self, ops: tuple[Op, ...], content: bytes | Error) -> BitResults:
        if isinstance(content, UnavailableError):  # That would ask for the message again.
            raise AbortedError(f"the buffer was lost: {content}", reason="BUFFER_LOST")
        if isinstance(content, Error):
            raise content
        reply = _wire.decode("EditBitsResponse", content)
        self.size_bits = reply.size_bits
        if reply.HasField("error"):
            raise _errors.from_detail(reply.error)
        fields = {"read": "data", "count_ones": "value", "find_one": "value"}
        return [
            getattr(result, fields[op.name]) if op.name in fields else None
            for op, result in zip(ops, reply.results, strict=True)
        ]
