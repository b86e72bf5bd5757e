"""What the clients on one set of connections share, and how they run an operation."""

import copy
import os
from collections.abc import Sequence
from typing import Any, Self, TypeVar

from . import _options
from ._call import Call, Plan, Reply, advance
from ._errors import Error, UnavailableError
from ._limit import Limit, Stop
from ._options import CallOptions, FileName, Options, Progress, Retry, Tls
from ._regions import Regions
from ._replicas import HEALTH_CHECK, SERVING
from ._sender import Sender
from ._server_info import ServerInfo, read_server_info
from ._split import PieceSize, SplitCall
from ._transport import Transport, method_path

R = TypeVar("R")

# How often a call starts again because its named set changed under it.
_NAMED_SET_ATTEMPTS = 3
_KEEP: Any = object()


class Session:
    """Thread-safe. It is pickled as its options, and starts afresh in a forked process."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._start()

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.options,)

    def _start(self) -> None:
        self._process = os.getpid()
        self._transport = Transport(self.options)
        self._regions = Regions(self.options, self._transport)
        self._sizes: dict[tuple[str, int], PieceSize] = {}

    def _leave_parent(self) -> None:
        if self._process != os.getpid():  # The parent's regions would be written by both.
            self._start()

    @property
    def transport(self) -> Transport:
        self._leave_parent()
        return self._transport

    def close(self) -> None:
        self.transport.close()
        self._regions.close()

    def info(self, limit: Limit) -> ServerInfo:
        return read_server_info(self.transport.call(method_path("GetServerInfo"), b"", limit))

    def is_serving(self, limit: Limit) -> bool:
        return self.transport.call(HEALTH_CHECK, b"", limit) == SERVING

    def find_shared_memory(self, limit: Limit) -> str:
        self._leave_parent()
        return self._regions.find(limit)

    def run(self, plan: Plan[R], options: CallOptions, stop: Stop | None = None) -> R:
        outcome: Reply | Error | None = None
        while True:
            try:
                call = advance(plan, outcome)
            except StopIteration as finished:
                result: R = finished.value
                return result
            try:
                outcome = self._on_one_version(call, options, stop)
            except Error as error:
                # The frames in between would tell the caller nothing.
                outcome = error.with_traceback(None)

    def _on_one_version(self, call: Call, options: CallOptions, stop: Stop | None) -> Reply:
        for _ in range(_NAMED_SET_ATTEMPTS - 1):
            try:
                return self._split(call, options, stop)
            except UnavailableError as error:
                if error.reason != "SET_CHANGED":
                    raise
        return self._split(call, options, stop)

    def _split(self, call: Call, options: CallOptions, stop: Stop | None) -> Reply:
        transport = self.transport
        regions = self._regions if self._regions.suit(call.weight(call.rows)) else None
        most = self.options.piece_bytes
        # Each piece holds the interpreter's lock for a while, whatever its size. Through shared
        # memory that limits the rate, so a long column goes in pieces that fill their regions.
        if regions is not None and call.weighs_result:
            is_long = call.weight(call.rows) >= self.options.calls_in_flight * regions.region_bytes
            if is_long and regions.try_to_find(Limit(options.timeout, stop)):
                most = regions.most_weight
        size = PieceSize(most)
        # What a server takes for Nearest depends on the candidates, so that is not remembered.
        if call.method != "Nearest":
            size = self._sizes.setdefault((call.method, most), size)
        split = SplitCall(call, Sender(call, transport, regions), size, options)
        return split.run(self.options.calls_in_flight, stop)


class BaseClient:
    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        timeout: float | None = 60,
        progress: Progress = None,
        token: str | None = None,
        token_file: FileName | None = None,
        tls: Tls | bool | None = None,
        shared_memory: bool | FileName | None = None,
        piece_bytes: int = 4 << 20,
        calls_in_flight: int = 8,
        retry: Retry | None = None,
    ) -> None:
        """Checks the options and reads their files. The first call connects.

        Args:
            address: "host:port" or "unix:PATH"; or several replicas, in a list or with commas
                between. By default $WARPSTRING_SERVER, or else 127.0.0.1:50051.
            timeout: Seconds for each piece of an operation, with its retries. None is no limit.
            progress: Whether to draw a bar on standard error: by default, for long work on a
                terminal or in a notebook. A function gets the rows done and the total instead.
            token: A bearer token. By default $WARPSTRING_TOKEN.
            token_file: In its place, a file with one, which is read again when it changes.
            tls: True for TLS with the usual CAs, or the files to use.
            shared_memory: False never to use it, or the server's socket as this process sees it.
            piece_bytes: About how much of a column travels in one request.
            calls_in_flight: How many pieces of one operation travel at once.
            retry: For a busy or lost server.
        """
        self._call_options = CallOptions(timeout, progress)
        self._session = Session(
            Options(
                _options.resolve_targets(address),
                _options.resolve_tls(tls),
                *_options.resolve_token(token, token_file),
                _options.resolve_shared_memory(shared_memory),
                piece_bytes,
                calls_in_flight,
                retry or Retry(),
            )
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({','.join(self._session.options.targets)!r})"

    def with_options(self, *, timeout: float | None = _KEEP, progress: Progress = _KEEP) -> Self:
        """A client with these options on the same connections. Closing either closes both."""
        old = self._call_options
        client = copy.copy(self)
        client._call_options = CallOptions(
            old.timeout if timeout is _KEEP else timeout,
            old.progress if progress is _KEEP else progress,
        )
        return client

    def _limit(self, stop: Stop | None = None) -> Limit:
        return Limit(self._call_options.timeout, stop)
