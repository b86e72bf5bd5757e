"""A client's options, and the environment variables that stand in for them."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

FileName: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = bool | Callable[[int, int], object] | None

_TARGET = re.compile(
    r"(unix|unix-abstract|dns|ipv4|ipv6|vsock|xds):[^\0-\x1f]+|[^/\0- ]+:(?P<port>[0-9]{1,5})"
)
_LOOPBACK = re.compile(r"(dns:(///)?|ipv[46]:)?(127\.[0-9.]+|localhost|\[::1\]):[0-9]+")
_MOST_PIECE_BYTES = 1 << 30


@dataclass(frozen=True)
class Tls:
    """Files in PEM, which are read again when they change.

    Attributes:
        ca_file: The CAs to trust in place of the usual ones.
        cert_file: A client certificate.
        key_file: Its key, with no password.
        server_name: The name that the server's certificate must hold, if not the address's host.
    """

    ca_file: FileName | None = None
    cert_file: FileName | None = None
    key_file: FileName | None = None
    server_name: str | None = None


@dataclass(frozen=True)
class Retry:
    """For a busy or lost server. The back-off, in seconds, doubles from the initial to the most."""

    max_attempts: int = 12
    initial_backoff: float = 0.02
    max_backoff: float = 1.0

    def __post_init__(self) -> None:
        if self.max_attempts < 1 or not 0 <= self.initial_backoff <= self.max_backoff:
            raise ValueError("Retry needs an attempt, and 0 <= initial_backoff <= max_backoff")


@dataclass(frozen=True)
class Options:
    """What the clients on one set of connections share."""

    targets: tuple[str, ...]
    tls: Tls | None
    token: str = field(repr=False)
    token_file: FileName | None
    shared_memory: bool | str  # A string is the socket.
    piece_bytes: int
    calls_in_flight: int
    retry: Retry

    def __post_init__(self) -> None:
        if not 1 <= self.piece_bytes <= _MOST_PIECE_BYTES:
            raise ValueError(f"piece_bytes must be from 1 to 1 GiB, not {self.piece_bytes}")
        if self.calls_in_flight < 1:
            raise ValueError(f"calls_in_flight must be at least 1, not {self.calls_in_flight}")


@dataclass(frozen=True)
class CallOptions:
    timeout: float | None
    progress: Progress

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout < 1e9:
            raise ValueError(f"timeout must be a number of seconds or None, not {self.timeout}")


def is_local(target: str) -> bool:
    return target.startswith(("unix:", "unix-abstract:")) or bool(_LOOPBACK.fullmatch(target))


def _variable(name: str) -> str | None:
    return os.environ.get(f"WARPSTRING_{name}") or None


def _switch(name: str, default: bool) -> bool:
    value = (_variable(name) or str(default)).lower()
    if value not in ("true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"):
        raise ValueError(f"WARPSTRING_{name} must be true, false, 1 or 0")
    return value[0] in "ty1"


def resolve_targets(address: str | Sequence[str] | None) -> tuple[str, ...]:
    if address is None:
        address = _variable("SERVER") or "127.0.0.1:50051"
    entries: list[str] = [] if isinstance(address, str) else list(address)
    for piece in address.split(",") if isinstance(address, str) else ():
        if entries and entries[-1].startswith("unix") and piece and ":" not in piece:
            entries[-1] += f",{piece}"  # A socket's path may hold a comma.
        else:
            entries.append(piece.strip())
    for entry in entries or [""]:
        match = _TARGET.fullmatch(entry)
        if not match or not 0 < int(match["port"] or 1) < 65536:
            raise ValueError(f"a server's address must be host:port or unix:PATH, not {entry!r}")
    return tuple(dict.fromkeys(entries))


def resolve_tls(tls: Tls | bool | None) -> Tls | None:
    if isinstance(tls, Tls):
        return tls
    if not isinstance(tls, bool | None):
        raise TypeError("tls must be True, False or a warpstring.Tls")
    found = Tls(*(_variable(f"CLIENT_TLS_{name}") for name in ("CA", "CERT", "KEY", "SERVER_NAME")))
    if tls is None:
        tls = _switch("CLIENT_TLS", False) or found != Tls()
    return found if tls else None


def resolve_token(token: str | None, file: FileName | None) -> tuple[str, FileName | None]:
    if token is not None and file is not None:
        raise ValueError("give a token or a token file, not both")
    if token is None and file is None:
        file = _variable("CLIENT_TOKEN_FILE")
        token = None if file else _variable("TOKEN")
    return token or "", file


def resolve_shared_memory(given: bool | FileName | None) -> bool | str:
    if not isinstance(given, bool | None):
        return os.fspath(given)
    is_on = _switch("CLIENT_SHM", True) if given is None else given
    return is_on and (_variable("SHM_SOCKET") or True)
