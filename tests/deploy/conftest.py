"""Makes the fixtures and helper modules of tests/e2e usable here. Run with scripts/test-deploy."""

import importlib.util
import sys
from pathlib import Path

import pytest

E2E = Path(__file__).resolve().parents[1] / "e2e"
sys.path.append(str(E2E))

# The image's tests need an image, so they run only where scripts/test-image names them.
collect_ignore = ["test_image.py"]


def pytest_configure(config: pytest.Config) -> None:
    # By path, because its name is this module's too.
    spec = importlib.util.spec_from_file_location("e2e_fixtures", E2E / "conftest.py")
    assert spec and spec.loader
    fixtures = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(fixtures)
    config.pluginmanager.register(fixtures, spec.name)
