"""A bidirectional call in which each message gets one reply, in order."""

import collections
import contextlib
import copy
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import grpc

from ._errors import CancelledError, DeadlineExceededError, Error, UnavailableError
from ._limit import Limit, Stop
from ._transport import Route, Transport, method_path

T = TypeVar("T")


def running_future() -> Future[Any]:
    """One that cannot be cancelled, as a message cannot be called back."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


class Duplex:
    """Thread-safe. A thread always reads, so sending far ahead never blocks the server."""

    def __init__(self, route: Route, method: str) -> None:
        self._route = route
        self._requests = queue.SimpleQueue[bytes | None]()
        self._lock = threading.Lock()  # Guards the next two, and the order of the requests.
        self._waiting = collections.deque[Callable[[bytes | Error], None]]()
        self._ending: Error | None = None
        start = route.channel.stream_stream(method_path(method))
        self._call = start(iter(self._requests.get, None), metadata=route.metadata)
        threading.Thread(target=self._read, name="warpstring", daemon=True).start()

    @property
    def is_open(self) -> bool:
        return self._ending is None

    def send(self, request: bytes, receive: Callable[[bytes | Error], None]) -> None:
        """`receive` gets the reply, or why the call has ended. It must not block or raise."""
        with self._lock:
            if self._ending is None:
                self._waiting.append(receive)
                self._requests.put(request)
                return
        receive(copy.copy(self._ending))

    def wait(self, future: Future[T], limit: Limit) -> T:
        """For the result of a message. Giving up ends the call, as that may or may not have run."""
        with (limit.stop or Stop()).calling(self.end):
            try:
                future.exception(limit.seconds_left())
            except TimeoutError:
                self.end(DeadlineExceededError(f"{self._route.target} did not answer in time"))
        return future.result()

    def end(self, cause: Error | None = None) -> None:
        with self._lock:
            self._ending = self._ending or cause or CancelledError("the stream is closed")
        self._call.cancel()

    def _read(self) -> None:
        cause: Error = UnavailableError(f"{self._route.target} ended the stream")
        try:
            for reply in self._call:
                self._waiting.popleft()(reply)
        except grpc.RpcError as failed:
            cause = self._route.error_of(failed)
        finally:
            self.end(cause)
            self._requests.put(None)
            while self._waiting:
                self._waiting.popleft()(copy.copy(self._ending or cause))


def open_duplex(
    transport: Transport, method: str, first: bytes, limit: Limit
) -> tuple[Duplex, bytes]:
    """With the reply to a first message, which is retried like any call."""

    def attempt(route: Route) -> tuple[Duplex, bytes]:
        duplex, future = Duplex(route, method), running_future()
        duplex.send(
            first,
            lambda r: future.set_exception(r) if isinstance(r, Error) else future.set_result(r),
        )
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(duplex.end)
            reply = duplex.wait(future, limit)
            on_failure.pop_all()
        return duplex, reply

    return transport.retry(attempt, limit, len(first))
