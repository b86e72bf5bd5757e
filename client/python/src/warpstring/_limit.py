"""Deadlines, and stopping calls from another thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ._errors import CancelledError


class Stop:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []
        self.requested = threading.Event()

    def request(self) -> None:
        with self._lock:
            self.requested.set()
            callbacks = list(self._callbacks)
        for callback in callbacks:
            callback()

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Calls back if a stop has been requested, or is while the block runs."""
        with self._lock:
            self._callbacks.append(callback)
        try:
            if self.requested.is_set():
                callback()
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


class Limit:
    """For one request with its retries. Without a `stop`, a call is cheaper to make."""

    def __init__(self, timeout: float | None, stop: Stop | None) -> None:
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self.stop = stop

    def seconds_left(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    def allows(self, seconds: float) -> bool:
        left = self.seconds_left()
        return left is None or left > seconds

    def check_stop(self) -> None:
        if self.stop is not None and self.stop.requested.is_set():
            raise CancelledError("the call was cancelled")

    def sleep(self, seconds: float) -> None:
        (self.stop or Stop()).requested.wait(seconds)
        self.check_stop()
