"""Runs clang-tidy for scripts/lint, and remembers which translation units were clean.

The build joins the files of a target into a few units, as most of the time goes into their headers.
A .cu file is read twice: as CUDA, and as C++ through the wrapper that emulates it on the host.
A unit is skipped if it once passed with the same tool, checks, flags and included files.
"""

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / ".clang-tidy"


@dataclass(frozen=True)
class Unit:
    """A file to read, and the flags with which clang reads it."""

    path: Path
    flags: Sequence[str]
    built: bool = True


@dataclass(frozen=True)
class Verdict:
    passed: bool
    remembered: bool = False
    message: str = ""


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def source_flags(command: Sequence[str]) -> Iterator[str]:
    """The flags of a g++ or nvcc command that decide what the source means."""
    arguments = iter(command)
    for argument in arguments:
        if argument in ("-isystem", "-include"):
            yield from (argument, next(arguments))
        elif argument.startswith("-I") and not Path(argument[2:]).is_relative_to(ROOT):
            yield from ("-isystem", argument[2:])  # Not ours to report on.
        elif argument.startswith(("-I", "-D", "-U", "-std=", "-m")):
            yield argument


def toolchain_flags(compiler: str) -> list[str]:
    """Makes clang use this g++'s standard libraries."""
    libgcc = Path(run(compiler, "-print-libgcc-file-name").stdout.strip())
    return [
        f"--target={run(compiler, '-dumpmachine').stdout.strip()}",
        f"--sysroot={run(compiler, '-print-sysroot').stdout.strip()}",
        f"--gcc-install-dir={libgcc.parent}",
        f"-isystem{Path(compiler).parents[1] / 'include'}",
    ]


def cuda_flags(nvcc: str, build_dir: Path) -> list[str]:
    toolkit = next((Path(nvcc).parents[1] / "targets").iterdir())
    # clang's CUDA prelude includes this header of cuRAND, which is neither used nor installed.
    stand_ins = build_dir / "tidy-include"
    stand_ins.mkdir(exist_ok=True)
    (stand_ins / "curand_mtgp32_kernel.h").touch()
    return [
        "-xcuda",
        "--cuda-host-only",
        "-nocudalib",
        "-Wno-unknown-cuda-version",
        f"--cuda-path={toolkit}",
        f"-isystem{toolkit / 'include' / 'cccl'}",
        f"-isystem{stand_ins}",
    ]


def sources_of(path: Path, build_dir: Path) -> set[Path]:
    """The files of ours that a unit stands for: itself, unless CMake wrote it to include others."""
    if not path.is_relative_to(build_dir):
        return {path}
    names = re.findall(r'^#include "(.*\.c[cu])"', path.read_text(), re.MULTILINE)
    return {source for name in names for source in sources_of(ROOT / name, build_dir)}


def find_units(build_dir: Path, sources: set[Path]) -> list[Unit]:
    entries = json.loads((build_dir / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}
    common = toolchain_flags(next(cmd[0] for path, cmd in commands.items() if path.suffix == ".cc"))

    units = []
    built: set[Path] = set()
    for path, command in commands.items():
        own = sources_of(path, build_dir)
        built |= own
        if own & sources:
            language = cuda_flags(command[0], build_dir) if path.suffix == ".cu" else []
            units.append(Unit(path, [*language, *source_flags(command), *common]))
    # Such as the Hyperscan peer, which the system's compiler builds against the system's headers.
    plain = ["-xc++", "-std=c++20", f"-I{ROOT}", *common, "-idirafter/usr/include"]
    units += [Unit(path, plain, built=False) for path in sorted(sources - built)]
    return units


def portable(text: bytes) -> bytes:
    """The text without this checkout's path, so that all checkouts share their results."""
    return text.replace(bytes(ROOT), b"")


@functools.cache
def file_digest(path: str) -> bytes:
    return hashlib.sha256(portable(path.encode() + b"\0" + Path(path).read_bytes())).digest()


def check(unit: Unit, tools: Path, cache_dir: Path) -> Verdict:
    scan = run(next(tools.glob("clang-[0-9]*")), "-M", "-MT", "unit", *unit.flags, unit.path)
    if scan.returncode != 0:
        if unit.built:
            return Verdict(passed=False, message=scan.stderr)
        return Verdict(passed=True, message=f"Skipped {unit.path}: its headers are not installed\n")
    included = [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |[^\s\\])+", scan.stdout)]

    # The tools' folder is named after their versions.
    digest = hashlib.sha256(portable(shlex.join([str(tools), *unit.flags]).encode()))
    for path in [str(CONFIG), *included[1:]]:
        digest.update(file_digest(path))
    marker = cache_dir / digest.hexdigest()
    if marker.exists():
        return Verdict(passed=True, remembered=True)

    tidy = run(
        tools / "clang-tidy", "--quiet", f"--config-file={CONFIG}", unit.path, "--", *unit.flags
    )
    if tidy.returncode != 0:
        return Verdict(passed=False, message=tidy.stdout + tidy.stderr)
    marker.touch()
    return Verdict(passed=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, required=True, help="the folder of clang-tidy")
    parser.add_argument("--build-dir", type=Path, required=True)
    parser.add_argument("--cache-dir", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    options.cache_dir.mkdir(parents=True, exist_ok=True)
    units = find_units(options.build_dir, {source.resolve() for source in options.sources})
    failed = remembered = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for verdict in pool.map(lambda unit: check(unit, options.tools, options.cache_dir), units):
            print(verdict.message, end="", flush=True)
            failed += not verdict.passed
            remembered += verdict.remembered
    print(f"clang-tidy: {len(units)} units, {remembered} unchanged, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
