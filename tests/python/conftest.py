"""Run with scripts/test-python, which installs the package and puts tests/e2e on the path."""

import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from server_process import Server

import warpstring as ws


def pytest_configure(config: pytest.Config) -> None:
    # The fixtures of tests/e2e. By path, because that module's name is this one's too.
    path = Path(__file__).resolve().parents[1] / "e2e" / "conftest.py"
    spec = importlib.util.spec_from_file_location("e2e_fixtures", path)
    spec.loader.exec_module(
        sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    )
    config.pluginmanager.register(sys.modules[spec.name], spec.name)


@pytest.fixture(autouse=True)
def _no_client_variables(monkeypatch: pytest.MonkeyPatch) -> None:
    prefixes = ("WARPSTRING_CLIENT", "WARPSTRING_TOKEN", "WARPSTRING_SERVER", "WARPSTRING_SHM")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        monkeypatch.delenv(name)


@pytest.fixture
def socket_path() -> Iterator[str]:
    """pytest's own folders may be too long for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/shm"


@pytest.fixture(scope="session")
def whole(server: Server) -> Iterator[ws.Client]:
    with ws.Client(server.address) as client:
        yield client


@pytest.fixture(scope="session", params=[4 << 20, 300], ids=["whole", "in pieces"])
def each(request: pytest.FixtureRequest, server: Server) -> Iterator[ws.Client]:
    """A client that sends small input at once, and then one that cuts it up."""
    with ws.Client(server.address, piece_bytes=request.param, calls_in_flight=3) as client:
        yield client
