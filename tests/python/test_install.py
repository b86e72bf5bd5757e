"""A new user's installation: a fresh virtual environment, PyPI, and no checkout nearby."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "client/python/pyproject.toml").read_text())["project"]

FIRST_USE = """
import sys
from pathlib import Path
import warpstring as ws

assert Path(ws.__file__).is_relative_to(sys.prefix)
assert Path(ws.__file__).with_name("py.typed").exists()
print(ws.Client(sys.argv[1]).transform(["string0", None], ws.steps.add_bytes(1)))
"""


def run(*command, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture
def sources(tmp_path):
    """What a checkout holds of the package: no file that git ignores."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in run(*listing, ".gitignore", "client/python", "proto", folder=ROOT).splitlines():
        (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "checkout" / name)
    return tmp_path / "checkout"


def install(folder, *requirements):
    """Gives the Python of a new environment. Our pip serves it, which saves installing one."""
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", *requirements, folder=folder)
    return python


def test_from_a_git_url_with_the_newest_dependencies(sources, server, tmp_path):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]):
        run(*git, *command, folder=sources)
    python = install(tmp_path, f"git+{sources.as_uri()}#subdirectory=client/python")
    shutil.rmtree(sources)
    assert run(python, "-c", FIRST_USE, server.address, folder=tmp_path) == "['tusjoh1', None]\n"


def test_from_a_wheel_with_the_oldest_dependencies(sources, server, bin_dir, tmp_path):
    # As `python -m build` does: the wheel comes from a source distribution, which has no proto/.
    hatchling = [sys.executable, "-m", "hatchling", "build", "--target", "sdist"]
    run(*hatchling, "--directory", tmp_path, folder=sources / "client/python")
    shutil.rmtree(sources)
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"]
    run(*pip, *tmp_path.glob("*.tar.gz"), folder=tmp_path)
    (wheel,) = tmp_path.glob("warpstring-*-py3-none-any.whl")

    oldest = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]
    python = install(tmp_path, wheel, "pytest", *oldest)
    assert run(python, "-c", FIRST_USE, server.address, folder=tmp_path) == "['tusjoh1', None]\n"
    tests = [
        ROOT / "tests/python" / f"test_{name}.py" for name in ("arrow", "operations", "streams")
    ]
    variables = {"PYTHONPATH": str(ROOT / "tests/e2e"), "WARPSTRING_BIN": str(bin_dir)}
    pytest_command = [python, "-B", "-m", "pytest", "--quiet", "--tb=short", "-k", "not whole-"]
    run(*pytest_command, *tests, folder=tmp_path, **variables)


def test_the_version_is_the_projects():
    cmake = re.search(r"project\(warpstring VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert PROJECT["version"] == cmake[1]
