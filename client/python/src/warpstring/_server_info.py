"""What a server says about itself."""

from dataclasses import dataclass

from . import _wire


@dataclass(frozen=True)
class Device:
    """A GPU that the server has opened."""

    index: int
    name: str
    memory_bytes: int
    streams: int
    healthy: bool


@dataclass(frozen=True)
class NamedSet:
    """A set in the server's --patterns-dir. `set_id` changes with its content."""

    set_id: str
    pattern_count: int


@dataclass(frozen=True)
class ServerInfo:
    """`backend` is "cuda" or "cpu", `limits` go by flag name, and `degraded` means a failed GPU."""

    version: str
    backend: str
    degraded: bool
    devices: list[Device]
    unicode_version: str
    limits: dict[str, int]
    pattern_sets: dict[str, NamedSet]
    shm_socket: str


def read_server_info(content: bytes) -> ServerInfo:
    info = _wire.decode("GetServerInfoResponse", content)
    backends = {number: name for name, number in _wire.enum_values("Backend").items()}
    return ServerInfo(
        version=info.version,
        backend=backends.get(info.backend, "unknown"),
        degraded=info.degraded,
        devices=[
            Device(d.index, d.name, d.memory_bytes, d.streams, d.healthy) for d in info.devices
        ],
        unicode_version=info.unicode_version,
        limits=dict(sorted(info.limits.items())),
        pattern_sets={s.name: NamedSet(s.set_id, s.pattern_count) for s in info.pattern_sets},
        shm_socket=info.shm_socket,
    )
