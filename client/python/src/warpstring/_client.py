"""The blocking client."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, Self, TypeVar

from ._call import Plan
from ._operations import described_as, hashes, near_duplicates, pairs, searches, transforms
from ._server_info import ServerInfo
from ._session import BaseClient
from ._streams import BitBuffer, Stream

P = ParamSpec("P")
R = TypeVar("R")


def _blocking(operation: Callable[P, Plan[R]]) -> Callable[Concatenate["Client", P], R]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._session.run(operation(*args, **kwargs), self._call_options)

    return described_as(operation, method)


class Client(BaseClient):
    """Takes columns as lists, or from NumPy, pandas, Polars or Arrow, and answers in kind.

    It is thread-safe, cheap to make, and can be pickled.
    """

    transform = _blocking(transforms.transform)
    transform_to_bytes = _blocking(transforms.transform_to_bytes)
    replace = _blocking(transforms.replace)
    search = _blocking(searches.search)
    contains = _blocking(searches.contains)
    count = _blocking(searches.count)
    first_pattern = _blocking(searches.first_pattern)
    first_label = _blocking(searches.first_label)
    extract = _blocking(searches.extract)
    hash = _blocking(hashes.hash)
    hash_windows = _blocking(hashes.hash_windows)
    minhash = _blocking(hashes.minhash)
    edit_distance = _blocking(pairs.edit_distance)
    nearest = _blocking(pairs.nearest)
    multiply = _blocking(pairs.multiply)
    dedup = _blocking(near_duplicates.dedup)
    duplicated = _blocking(near_duplicates.duplicated)
    duplicates = _blocking(near_duplicates.duplicates)

    def info(self) -> ServerInfo:
        """One replica's version, devices, limits and named sets."""
        return self._session.info(self._limit())

    def is_serving(self) -> bool:
        """The health check: False while the server drains. It raises if none can be reached."""
        return self._session.is_serving(self._limit())

    def find_shared_memory(self) -> str:
        """The path of the server's socket, or an UnavailableError that says why gRPC is used."""
        return self._session.find_shared_memory(self._limit())

    def stream(self) -> Stream:
        """Opens a stream, which keeps many small operations in flight without a thread each."""
        return Stream(self._session.transport, self._call_options.timeout, self._limit())

    def bit_buffer(self, data: bytes = b"", size_bits: int | None = None) -> BitBuffer:
        """Opens a buffer with the bits of `data`, and zeros after them up to `size_bits`."""
        timeout = self._call_options.timeout
        return BitBuffer(self._session.transport, timeout, self._limit(), data, size_bits)

    def close(self) -> None:
        """Ends the connections and all calls on them, and frees the shared memory."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
