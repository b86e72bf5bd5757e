"""The regions of one client, which its pieces take turns to travel through."""

import sys
import threading
import time

from . import _wire
from ._errors import Error, NotFoundError, UnavailableError
from ._limit import Limit
from ._options import Options, is_local
from ._region import Region
from ._transport import Transport, method_path

_PIECES_IN_REGION = 4  # Leaves three quarters for the result.
_LEAST_REGION_BYTES = 4096
_MOST_REGION_BYTES = 1 << 30
_LEAST_INPUT_BYTES = 64 << 10
_ATTACH_AFTER_BYTES = 8 << 20  # A server pins a region, which takes longer than a small call.
_PADDING_BYTES = 1024  # For aligning the arrays of a piece and of its result.
_ATTACH_SECONDS = 2.0
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0


def _obstacle(options: Options) -> str:
    if options.shared_memory is False:
        return "it is turned off"
    if sys.platform != "linux":
        return "it needs Linux"
    if isinstance(options.shared_memory, str):
        return ""
    if len(options.targets) > 1:
        return "the address names several servers, and a region lives on only one"
    if not is_local(options.targets[0]):
        return (
            "the address is neither loopback nor a Unix socket; if the server is on this machine,"
            " give its --shm-socket as shared_memory="
        )
    return ""


class Regions:
    """Thread-safe. Whatever goes wrong, it only hands out no region for a while."""

    def __init__(self, options: Options, transport: Transport) -> None:
        wanted = _PIECES_IN_REGION * options.piece_bytes
        self.region_bytes = max(_LEAST_REGION_BYTES, min(wanted, _MOST_REGION_BYTES))
        self.most_weight = self.region_bytes - _PADDING_BYTES
        self._options = options
        self._transport = transport
        self._obstacle = _obstacle(options)
        self._finding = threading.Lock()
        self._lock = threading.Lock()  # Guards all below.
        self._socket = ""
        self._free: list[Region] = []
        self._lent = 0
        self._input_bytes = 0
        self._pause = 0.0
        self._paused_until = -_LONGEST_PAUSE

    def suit(self, input_bytes: int) -> bool:
        """Whether a call of this size should use regions."""
        if self._obstacle or input_bytes < _LEAST_INPUT_BYTES:
            return False
        with self._lock:
            self._input_bytes += input_bytes
            return self._input_bytes >= _ATTACH_AFTER_BYTES

    def find(self, limit: Limit) -> str:
        """The socket's path, once the server has shown that it holds a region from there."""
        if self._obstacle:
            raise UnavailableError(f"no shared memory: {self._obstacle}")
        with self._lock:
            if self._free and not self._free[-1].is_attached():
                self._forget()
            if self._socket:
                return self._socket
        path = self._options.shared_memory
        if not isinstance(path, str):
            info = self._transport.call(method_path("GetServerInfo"), b"", limit)
            if not (path := _wire.decode("GetServerInfoResponse", info).shm_socket):
                raise UnavailableError("no shared memory: the server has no --shm-socket")
        # A loopback address may lead into a container or a tunnel, where the same path is another
        # socket. So no rows go into a region before this.
        region = self._attach(path, limit)
        no_rows = {"packed": {"shared_data": region.span(0, 0), "lines": True}}
        try:
            self._transport.call(
                method_path("Hash"), _wire.encode("HashRequest", input=no_rows), limit
            )
        except NotFoundError:
            raise UnavailableError(f"no shared memory: {path} belongs to another server") from None
        with self._lock:
            self._socket = path
            self._input_bytes += _ATTACH_AFTER_BYTES  # The price is paid.
            self._free.append(region)
        return str(path)

    def try_to_find(self, limit: Limit) -> str | None:
        with self._finding:
            if not self._socket and time.monotonic() < self._paused_until:
                return None
            try:
                return self.find(limit)
            except Error:
                limit.check_stop()
                with self._lock:
                    self._start_pause()
                return None

    def take(self, limit: Limit) -> Region | None:
        """Each region must be given back."""
        if (path := self.try_to_find(limit)) is None:
            return None
        with self._lock:
            may_attach = self._lent < self._options.calls_in_flight
            if not self._free and (not may_attach or time.monotonic() < self._paused_until):
                return None
            self._lent += 1
            if self._free:
                return self._free.pop()
        try:
            return self._attach(path, limit)
        except Error:
            with self._lock:
                self._lent -= 1
                # With regions left, this is the server's quota. Else the socket may have moved.
                if self._lent == 0 and not self._free:
                    self._forget()
                self._start_pause()
            return None

    def give_back(self, region: Region, is_reusable: bool) -> None:
        with self._lock:
            self._lent -= 1
            if is_reusable and self._socket:
                self._free.append(region)

    def note_unknown(self, region: Region) -> None:
        """After a restart, attaching again will do. But not if calls reach another replica."""
        with self._lock:
            self._forget()
            if region.is_attached():
                self._start_pause()

    def close(self) -> None:
        with self._lock:
            self._forget()

    def _attach(self, path: str, limit: Limit) -> Region:
        # A socket that never answers must leave the call time to use gRPC.
        seconds = min(_ATTACH_SECONDS, (limit.seconds_left() or 2 * _ATTACH_SECONDS) / 2)
        return Region(path, self.region_bytes, seconds)

    def _forget(self) -> None:
        self._socket = ""
        self._free.clear()

    def _start_pause(self) -> None:
        now = time.monotonic()
        if now >= self._paused_until:  # Pieces that fail together count once.
            has_recovered = now - self._paused_until >= _LONGEST_PAUSE
            self._pause = _FIRST_PAUSE if has_recovered else min(2 * self._pause, _LONGEST_PAUSE)
            self._paused_until = now + self._pause
