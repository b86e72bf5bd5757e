"""Installs the C++ library, and builds examples/cpp with it outside the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pages import ROOT
from redact_example import check_redact
from server_process import Server

BUILD = Path(os.environ.get("WARPSTRING_LIBRARY_BUILD", ROOT / "build")).resolve()


def cache() -> dict[str, str]:
    text = (BUILD / "CMakeCache.txt").read_text()
    return dict(re.findall(r"^([\w-]+):\w+=(.*)$", text, re.MULTILINE))


def cmake(*arguments: str | Path, succeeds: bool = True) -> str:
    ended = subprocess.run([cache()["CMAKE_COMMAND"], *arguments], capture_output=True, text=True)
    assert (ended.returncode == 0) == succeeds, ended.stdout + ended.stderr
    return " ".join(ended.stderr.split())


def configure_example(folder: Path, prefix: Path, succeeds: bool = True) -> str:
    shutil.copytree(ROOT / "examples" / "cpp", folder, dirs_exist_ok=True)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-GNinja"]
    if sanitizers := cache()["WARPSTRING_SANITIZE"]:
        options.append(f"-DCMAKE_CXX_FLAGS=-fsanitize={sanitizers}")
    return cmake("-S", folder, "-B", folder / "build", *options, succeeds=succeeds)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An installation that has been moved since, so that no absolute path in it can work."""
    folder = tmp_path_factory.mktemp("installation")
    cmake("--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_example_builds_and_works(prefix: Path, server: Server, tmp_path: Path) -> None:
    configure_example(tmp_path, prefix)
    cmake("--build", tmp_path / "build")
    rules = (tmp_path / "build" / "build.ninja").read_text()
    assert f"{ROOT}/" not in rules and f"{BUILD}/" not in rules
    assert not re.search(r"libcuda|-lcuda|nvcc|-Werror", rules)
    check_redact(tmp_path / "build" / "redact", server.address)


def test_the_headers_need_none_that_stayed_behind(prefix: Path) -> None:
    include = prefix / "include"
    for header in (ROOT / "client" / "include" / "warpstring").iterdir():
        text = (include / "warpstring" / header.name).read_text()
        for name in re.findall(r'^#include "(?!absl/|google/)(.*)"', text, re.MULTILINE):
            assert (include / name).is_file(), f"{header.name} includes {name}"


def test_another_protobuf_is_refused(prefix: Path, tmp_path: Path) -> None:
    other = shutil.copytree(prefix, tmp_path / "prefix", copy_function=os.symlink)
    [config] = other.rglob("warpstring-config.cmake")
    text = re.sub(r'VERSION_EQUAL "[\d.]+"', 'VERSION_EQUAL "1.0"', config.read_text())
    config.unlink()
    config.write_text(text)
    said = configure_example(tmp_path / "example", other, succeeds=False)
    assert "Build both with the same packages" in said


def test_only_a_whole_build_has_programs_and_their_dependencies(prefix: Path) -> None:
    programs = sorted(prefix.glob("bin/*"))
    if cache()["WARPSTRING_LIBRARY_ONLY"] == "ON":
        assert programs == []
        others = re.compile(r"CMAKE_CUDA_COMPILER|CUDAToolkit|CLI11|GTest|prometheus|spdlog|XXHASH")
        assert [name for name in cache() if others.match(name)] == []
    else:
        assert [program.name for program in programs] == ["warpstring", "warpstring-server"]
        for program in programs:
            version = subprocess.check_output([program, "--version"], text=True)
            assert cache()["CMAKE_PROJECT_VERSION"] in version
