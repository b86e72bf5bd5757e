"""Fixtures for the tests of examples/ and of the pages that show commands.

scripts/test-recipes runs them. Beside the variables of tests/e2e, they read:

WARPSTRING_LIBRARY_BUILD  a build folder to install the C++ library from
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from pages import Reader

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "e2e")]

from e2e import conftest as e2e  # noqa: E402

# Not as a plugin, whose fixtures pytest 7 would keep to their own folder.
bin_dir, data_dir, server, start_server = e2e.bin_dir, e2e.data_dir, e2e.server, e2e.start_server


@pytest.fixture
def reader(bin_dir: Path, start_server: Callable, tmp_path: Path) -> Iterator[Reader]:
    """Somebody in an empty folder, with the programs on the PATH and a server running."""
    (tmp_path / "home").mkdir()
    with ExitStack() as cleanup:
        person = Reader(tmp_path / "home", bin_dir, cleanup)
        start_server("--listen", person.address(50051))
        yield person
