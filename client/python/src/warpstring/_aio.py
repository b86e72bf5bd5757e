"""The client for asyncio.

It runs the blocking code on threads rather than using grpc.aio, because converting and copying a
column takes long enough to stall an event loop. So a client is also tied to no loop.
"""

import asyncio
import contextlib
import functools
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ._call import Plan
from ._errors import DeadlineExceededError
from ._limit import Stop
from ._operations import described_as, hashes, near_duplicates, pairs, searches, transforms
from ._server_info import ServerInfo
from ._session import BaseClient
from ._streams import BitBuffer, BitResults, Stream
from .bits import Op

P = ParamSpec("P")
R = TypeVar("R")
Link = TypeVar("Link", Stream, BitBuffer)

_MOST_THREADS = 64


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """For each process, as threads do not survive a fork."""
    return ThreadPoolExecutor(_MOST_THREADS, "warpstring")


async def _on_thread(work: Callable[[Stop], R]) -> R:
    stop = Stop()
    try:
        return await asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), work, stop)
    except asyncio.CancelledError:
        stop.request()
        raise


@contextlib.asynccontextmanager
async def _opened(make: Callable[[Stop], Link]) -> AsyncIterator[Link]:
    link = await _on_thread(make)
    try:
        yield link
        await _on_thread(lambda _: link.close())
    finally:
        link.close(wait=False)


def _awaited(
    operation: Callable[P, Plan[R]],
) -> Callable[Concatenate["_Operations", P], Coroutine[Any, Any, R]]:
    async def method(self: "_Operations", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(operation(*args, **kwargs))

    return described_as(operation, method)


class _Operations(ABC):
    @abstractmethod
    async def _run(self, plan: Plan[R]) -> R: ...

    transform = _awaited(transforms.transform)
    transform_to_bytes = _awaited(transforms.transform_to_bytes)
    replace = _awaited(transforms.replace)
    search = _awaited(searches.search)
    contains = _awaited(searches.contains)
    count = _awaited(searches.count)
    first_pattern = _awaited(searches.first_pattern)
    first_label = _awaited(searches.first_label)
    extract = _awaited(searches.extract)
    hash = _awaited(hashes.hash)
    hash_windows = _awaited(hashes.hash_windows)
    minhash = _awaited(hashes.minhash)
    edit_distance = _awaited(pairs.edit_distance)
    nearest = _awaited(pairs.nearest)
    multiply = _awaited(pairs.multiply)
    dedup = _awaited(near_duplicates.dedup)
    duplicated = _awaited(near_duplicates.duplicated)
    duplicates = _awaited(near_duplicates.duplicates)


class AsyncStream(_Operations):
    """Carries many small operations over one call. Run them side by side, as with `gather`."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    async def _run(self, plan: Plan[R]) -> R:
        return await asyncio.wrap_future(self._stream._submit(plan))


class AsyncBitBuffer:
    """A bit vector that the server keeps. Ops come from `warpstring.bits`."""

    def __init__(self, buffer: BitBuffer) -> None:
        self._buffer = buffer

    @property
    def size_bits(self) -> int:
        """The buffer's size, as of the latest reply."""
        return self._buffer.size_bits

    @property
    def is_open(self) -> bool:
        """False once the buffer is gone."""
        return self._buffer.is_open

    async def apply(self, *ops: Op) -> BitResults:
        """Applies all the ops or none, and gives each one's bytes, number or None."""
        reply = asyncio.wrap_future(self._buffer.submit(*ops))
        try:
            return await asyncio.wait_for(reply, self._buffer._timeout)
        except TimeoutError:
            self._buffer.close(wait=False)
            raise DeadlineExceededError("the server did not answer in time") from None


class AsyncClient(BaseClient, _Operations):
    """Like `Client`, with methods to await. Cancelling a task cancels its calls."""

    async def _run(self, plan: Plan[R]) -> R:
        return await _on_thread(lambda stop: self._session.run(plan, self._call_options, stop))

    async def info(self) -> ServerInfo:
        """One replica's version, devices, limits and named sets."""
        return await _on_thread(lambda stop: self._session.info(self._limit(stop)))

    async def is_serving(self) -> bool:
        """The health check: False while the server drains. It raises if none can be reached."""
        return await _on_thread(lambda stop: self._session.is_serving(self._limit(stop)))

    async def find_shared_memory(self) -> str:
        """The path of the server's socket, or an UnavailableError that says why gRPC is used."""
        return await _on_thread(lambda stop: self._session.find_shared_memory(self._limit(stop)))

    @contextlib.asynccontextmanager
    async def stream(self) -> AsyncIterator[AsyncStream]:
        """Opens a stream, which keeps many small operations in flight without a thread each."""
        transport, timeout = self._session.transport, self._call_options.timeout
        async with _opened(lambda stop: Stream(transport, timeout, self._limit(stop))) as stream:
            yield AsyncStream(stream)

    @contextlib.asynccontextmanager
    async def bit_buffer(
        self, data: bytes = b"", size_bits: int | None = None
    ) -> AsyncIterator[AsyncBitBuffer]:
        """Opens a buffer with the bits of `data`, and zeros after them up to `size_bits`."""
        transport, timeout = self._session.transport, self._call_options.timeout
        async with _opened(
            lambda stop: BitBuffer(transport, timeout, self._limit(stop), data, size_bits)
        ) as buffer:
            yield AsyncBitBuffer(buffer)

    async def close(self) -> None:
        """Ends the connections and all calls on them, and frees the shared memory."""
        await asyncio.to_thread(self._session.close)  # Our own threads may all be in those calls.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
