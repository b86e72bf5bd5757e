"""The connections to each of a client's addresses, and which of them are serving."""

import itertools
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc

from ._credentials import TlsFiles
from ._errors import CancelledError
from ._limit import Limit
from ._options import Options, is_local

HEALTH_CHECK = "/grpc.health.v1.Health/Check"
SERVING = b"\x08\x01"

_ROUND_ROBIN = '"loadBalancingConfig": [{"round_robin": {}}]'
_CHANNEL_OPTIONS: dict[str, int | str] = {
    "grpc.service_config_disable_resolution": 1,
    "grpc.max_receive_message_length": -1,
    # Channels with equal options would otherwise share one connection.
    "grpc.use_local_subchannel_pool": 1,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # The default of 30 s is long enough for a rolling update to replace every replica.
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    # Drops the connection to a machine that has vanished. Servers refuse more frequent pings.
    "grpc.keepalive_time_ms": 360_000,
    "grpc.keepalive_timeout_ms": 20_000,
}
# gRPC reads and writes a connection on one thread at a time, and gains little beyond eight.
_LANES = 8
_LARGE_REQUEST_BYTES = 128 << 10
_PROBE_SECONDS = 5.0
_SECONDS_BETWEEN_PROBES = 1.0
# A new client waits this long for all replicas, so that the nearest does not get every first call.
_GRACE_SECONDS = 0.25


@dataclass
class Replica:
    target: str
    is_serving: bool
    is_probed: bool = False
    next_probe: float = 0
    # By lane, and by whether the channel avoids the servers behind the name that are not serving.
    channels: dict[tuple[int, bool], grpc.Channel] = field(default_factory=dict)


class Replicas:
    """Thread-safe. gRPC balances over the servers behind one name; this, over the names."""

    def __init__(self, options: Options, tls: TlsFiles) -> None:
        self.tls = tls
        self._options = options
        self._all = [Replica(target, len(options.targets) == 1) for target in options.targets]
        # Clients that start together must not all start on one replica, whatever their seeds.
        self._turns = itertools.count(random.SystemRandom().randrange(1 << 20))
        self._changed = threading.Condition()
        self._large_calls = [0] * _LANES
        self._grace_end: float | None = None
        self._is_closed = False

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            channels = [channel for each in self._all for channel in each.channels.values()]
        for channel in channels:
            channel.close()

    @contextmanager
    def lane(self, request_bytes: int) -> Iterator[int]:
        """Large requests that overlap get connections of their own."""
        is_large = request_bytes >= _LARGE_REQUEST_BYTES
        with self._changed:
            lane = self._large_calls.index(min(self._large_calls)) if is_large else 0
            self._large_calls[lane] += is_large
        try:
            yield lane
        finally:
            with self._changed:
                self._large_calls[lane] -= is_large

    def routes(self, limit: Limit) -> Iterator[tuple[Replica, bool]]:
        """Where to try a call: replicas that are serving, and then any, even one that drains."""
        turn = next(self._turns)
        for _ in self._all:
            if not (serving := self._wait_for_serving(limit)):
                break
            yield serving[turn % len(serving)], True
        for at in range(len(self._all)):
            yield self._all[(turn + at) % len(self._all)], False

    def channel(self, replica: Replica, lane: int, only_serving: bool) -> grpc.Channel:
        with self._changed:
            if self._is_closed:
                raise CancelledError("the client is closed")
            if (lane, only_serving) not in replica.channels:
                replica.channels[lane, only_serving] = self._open(replica.target, only_serving)
            return replica.channels[lane, only_serving]

    def note_unreachable(self, replica: Replica, channel: grpc.Channel) -> None:
        """A new channel tries at once, where this one would back off for up to two minutes."""
        with self._changed:
            replica.channels = {k: c for k, c in replica.channels.items() if c is not channel}
            replica.is_serving = len(self._all) == 1
            replica.next_probe = time.monotonic() + _SECONDS_BETWEEN_PROBES

    def _open(self, target: str, only_serving: bool) -> grpc.Channel:
        health = ', "healthCheckConfig": {"serviceName": ""}' if only_serving else ""
        options = _CHANNEL_OPTIONS | {"grpc.service_config": f"{{{_ROUND_ROBIN}{health}}}"}
        if is_local(target):  # gRPC would send even this to the environment's https_proxy.
            options["grpc.enable_http_proxy"] = 0
        tls = self._options.tls
        if tls is None:
            return grpc.insecure_channel(target, list(options.items()))
        if tls.server_name:
            options["grpc.ssl_target_name_override"] = tls.server_name
        credentials = grpc.ssl_channel_credentials(self.tls.ca, self.tls.key, self.tls.cert)
        return grpc.secure_channel(target, credentials, list(options.items()))

    def _wait_for_serving(self, limit: Limit) -> list[Replica]:
        if len(self._all) == 1:
            return self._all
        with self._changed:
            now = time.monotonic()
            self._grace_end = self._grace_end or now + _GRACE_SECONDS
            for replica in self._all:
                if not (replica.is_serving or replica.is_probed) and now >= replica.next_probe:
                    self._probe(replica)
            while True:
                serving = [replica for replica in self._all if replica.is_serving]
                may_go = serving and time.monotonic() >= self._grace_end
                if (
                    may_go
                    or not any(each.is_probed for each in self._all)
                    or not limit.allows(0.05)
                ):
                    return serving
                limit.check_stop()
                self._changed.wait(0.02)

    def _probe(self, replica: Replica) -> None:
        channel = self.channel(replica, 0, only_serving=True)

        def finish(call: Any) -> None:
            codes = grpc.StatusCode
            with self._changed:
                replica.is_probed = False
                # Any other answer, even a refusal, came through a channel that checks health.
                if call.code() in (codes.UNAVAILABLE, codes.DEADLINE_EXCEEDED, codes.CANCELLED):
                    self.note_unreachable(replica, channel)
                else:
                    replica.is_serving = True
                self._changed.notify_all()

        check: Any = channel.unary_unary(HEALTH_CHECK)
        replica.is_probed = True
        check.future(b"", timeout=_PROBE_SECONDS).add_done_callback(finish)
