"""Makes one request: picks a replica, adds the token, and retries."""

import contextlib
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import grpc

from . import _errors
from ._credentials import TlsFiles, can_read_again, read_tls_files, read_token
from ._errors import CancelledError, Error, UnauthenticatedError, UnavailableError
from ._explain import explain, was_never_sent
from ._limit import Limit
from ._options import Options
from ._replicas import Replicas

T = TypeVar("T")

_SECONDS_BETWEEN_READS = 1.0
# When a replica dies in mid-call, the code depends on the moment, and on any proxy.
_LOST_CODES = ("UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN")
_JITTER = random.SystemRandom()  # The caller's own generator is left alone.


def _is_lost(error: Error) -> bool:
    # HTTP/2's ENHANCE_YOUR_CALM, from a server whose buffers are full, says nothing of the request.
    is_reset = error.code.name == "RESOURCE_EXHAUSTED" and "RST_STREAM" in error.message
    return not error.reason and (is_reset or error.code.name in _LOST_CODES)


def method_path(method: str) -> str:
    return f"/warpstring.v1.StringService/{method}"


@dataclass(frozen=True)
class Route:
    target: str
    channel: Any
    token: str = field(repr=False)

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()

    def error_of(self, call: Any) -> Error:
        """Any call that was lost on the way gives UnavailableError, without a reason."""
        error = _errors.from_call(call)
        message = error.message
        if len(self.token) >= 6:  # A proxy may quote it. Hiding a shorter one would garble words.
            message = message.replace(self.token, "[token]")
        if isinstance(error, UnauthenticatedError):
            which = "with this" if self.token else "without a"
            message = f"{self.target} refused a call {which} token: {message}"
        elif not error.reason and error.code.name == "DEADLINE_EXCEEDED":
            message = f"{self.target} did not answer in time"
        elif _is_lost(error):
            return UnavailableError(f"the call to {self.target} failed: {message}")
        error.message, error.args = message, (message,)
        return error

    def call(self, path: str, request: bytes, limit: Limit) -> bytes:
        reply: bytes
        try:
            method = self.channel.unary_unary(path)
            if limit.stop is None:
                reply = method(request, limit.seconds_left(), self.metadata)
            else:
                future = method.future(request, limit.seconds_left(), self.metadata)
                try:
                    with limit.stop.calling(future.cancel):
                        reply = future.result()
                finally:
                    future.cancel()  # After a KeyboardInterrupt.
        except grpc.RpcError as failed:
            raise self.error_of(failed) from None
        except (grpc.FutureCancelledError, ValueError):  # The latter is for a closed channel.
            raise CancelledError("the call was cancelled") from None
        return reply


class Transport:
    """Thread-safe. It reads the credentials at once, and again as they change."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._token = read_token(options)
        tls = TlsFiles() if options.tls is None else read_tls_files(options.tls, TlsFiles())
        self._replicas = Replicas(options, tls)
        self._read_at = time.monotonic()
        self._has_connected = False
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._replicas.close()

    def _access(self, fresh: bool = False) -> tuple[Replicas, str]:
        """While a file is missing or damaged, its last good content stays in use."""
        options, tls = self._options, self._options.tls
        with self._lock:
            if self._is_closed:
                raise CancelledError("the client is closed")
            if fresh or time.monotonic() > self._read_at + _SECONDS_BETWEEN_READS:
                self._read_at = time.monotonic()
                if can_read_again(options.token_file):
                    with contextlib.suppress(ValueError):
                        self._token = read_token(options)
                if tls is not None and can_read_again(tls.ca_file, tls.cert_file, tls.key_file):
                    with contextlib.suppress(ValueError):
                        files = read_tls_files(tls, self._replicas.tls)
                        if files != self._replicas.tls:  # Calls in flight keep the old channels.
                            self._replicas = Replicas(options, files)
            return self._replicas, self._token

    def call(self, path: str, request: bytes, limit: Limit, repeat_lost: bool = True) -> bytes:
        def attempt(route: Route) -> bytes:
            return route.call(path, request, limit)

        return self.retry(attempt, limit, len(request), repeat_lost)

    def retry(
        self, attempt: Callable[[Route], T], limit: Limit, size: int = 0, repeat_lost: bool = True
    ) -> T:
        policy = self._options.retry
        backoff, attempts_left = policy.initial_backoff, policy.max_attempts
        while True:
            limit.check_stop()
            attempts_left -= 1
            access = self._access()
            try:
                return self._try_routes(attempt, *access, limit, size)
            except UnauthenticatedError:
                if attempts_left == 0 or self._access(fresh=True) == access:
                    raise
            except UnavailableError as error:
                pause = backoff * _JITTER.uniform(0.5, 1)
                may_repeat = self._has_connected and (repeat_lost or error.reason)
                if attempts_left == 0 or not may_repeat or not limit.allows(pause):
                    raise
                limit.sleep(pause)
                backoff = min(2 * backoff, policy.max_backoff)

    def _try_routes(
        self, attempt: Callable[[Route], T], replicas: Replicas, token: str, limit: Limit, size: int
    ) -> T:
        causes = {}
        with replicas.lane(size) as lane:
            for replica, only_serving in replicas.routes(limit):
                route = Route(replica.target, replicas.channel(replica, lane, only_serving), token)
                try:
                    result = attempt(route)
                except Error as error:
                    if error.reason or not was_never_sent(error.message):
                        self._has_connected |= error.code.name != "DEADLINE_EXCEEDED"
                        raise
                    replicas.note_unreachable(replica, route.channel)
                    cause = error.message.removeprefix(f"the call to {route.target} failed: ")
                    causes[route.target] = explain(route.target, self._options.tls, cause)
                else:
                    self._has_connected = True
                    return result
        raise UnavailableError("; ".join(causes.values()))
