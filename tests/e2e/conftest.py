"""Fixtures for the tests that drive the real programs.

WARPSTRING_BIN           the folder of programs (build/bin)
WARPSTRING_TEST_BACKEND  the server's --backend (cpu)
WARPSTRING_TEST_DATA     the folder of test data (../shared/data)
WARPSTRING_STUBS         stubs that stubs.py wrote earlier, for a machine without protoc
"""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest
from server_process import PATIENCE_SECONDS, Server, clean_environment

ROOT = Path(__file__).resolve().parents[2]


def _check_exit(server: Server) -> None:
    """A crash or a sanitizer's report at exit fails the test. A test may kill its own server."""
    assert server.stop() in (0, -signal.SIGKILL), server.log()


@pytest.fixture(scope="session")
def bin_dir() -> Path:
    return Path(os.environ.get("WARPSTRING_BIN", ROOT / "build" / "bin")).resolve()


@pytest.fixture(scope="session")
def data_dir() -> Path:
    path = Path(os.environ.get("WARPSTRING_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not path.is_dir():
        pytest.skip(f"no test data in {path}; set WARPSTRING_TEST_DATA")
    return path


@pytest.fixture(scope="session")
def server(bin_dir: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """A server with the default limits, shared by all tests."""
    log_path = tmp_path_factory.mktemp("server") / "server.log"
    running = Server(bin_dir / "warpstring-server", [], log_path, {})
    yield running
    _check_exit(running)


@pytest.fixture
def start_server(bin_dir: Path, tmp_path: Path) -> Iterator[Callable[..., Server]]:
    """start_server(*flags, environment={}) gives a server that ends with the test."""
    started: list[Server] = []

    def start(*flags: str, environment: Mapping[str, str] | None = None) -> Server:
        log_path = tmp_path / f"server-{len(started)}.log"
        started.append(Server(bin_dir / "warpstring-server", flags, log_path, environment or {}))
        return started[-1]

    yield start
    for running in started:
        running.stop()
    for running in started:
        _check_exit(running)


@pytest.fixture
def refused_start(bin_dir: Path) -> Callable[..., tuple[int, str]]:
    """Runs a server that must not start, and returns its exit status and what it said."""

    def run(*flags: str, environment: Mapping[str, str] | None = None) -> tuple[int, str]:
        defaults = {
            "WARPSTRING_LISTEN": "127.0.0.1:0",
            "WARPSTRING_METRICS_LISTEN": "127.0.0.1:0",
            "WARPSTRING_BACKEND": "cpu",
        }
        ended = subprocess.run(
            [bin_dir / "warpstring-server", *flags],
            env={**clean_environment(), **defaults, **(environment or {})},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        return ended.returncode, ended.stderr

    return run


@pytest.fixture
def connect() -> Iterator[Callable[..., Any]]:
    """connect(address, ...) gives an api.Client that ends with the test."""
    from api import Client

    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Client(*arguments, **options))


@pytest.fixture(scope="session")
def client(server: Server) -> Iterator[Any]:
    """An api.Client of the shared server. The import is late because it may run protoc."""
    from api import Client

    with Client(server.address) as connected:
        yield connected
