"""bench/run.py on tiny inputs: that it runs, checks answers and writes the page. Never speed."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "bench" / "run.py"
PARTS = ("summary", "chart", "tables")
PAGE = "".join(
    f"before {part}\n<!-- begin generated {part} -->\nstale\n<!-- end generated {part} -->\n"
    for part in PARTS
)

Run = Callable[..., subprocess.CompletedProcess[str]]


@pytest.fixture
def run(bin_dir: Path, data_dir: Path, tmp_path: Path) -> Run:
    if not SCRIPT.exists() or not (bin_dir / "hyperscan-peer").exists():
        pytest.skip("the benchmarks are not built")
    (tmp_path / "page.md").write_text(PAGE)

    def run_script(*arguments: str, programs: Path = bin_dir) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-B", SCRIPT, "--no-gpu", "--quick", "--bin", programs]
        command += ["--data", data_dir, "--results", tmp_path / "results.json"]
        command += ["--page", tmp_path / "page.md", *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)

    return run_script


def errors(folder: Path) -> dict[str, str]:
    saved = json.loads((folder / "results.json").read_text())
    return {f"{entry['target']} {entry['case']}": entry["error"] for entry in saved}


def with_stand_in(bin_dir: Path, folder: Path, name: str, script: str) -> Path:
    """The programs, with a shell script in place of one."""
    programs = folder / "bin"
    programs.mkdir()
    for program in bin_dir.iterdir():
        if program.name != name:
            (programs / program.name).symlink_to(program)
    (programs / name).write_text(f"#!/bin/sh\n{script}\n")
    (programs / name).chmod(0o755)
    return programs


def test_every_target_runs_and_the_page_comes_from_the_results_alone(
    run: Run, tmp_path: Path
) -> None:
    ended = run()
    assert ended.returncode == 0, ended.stdout + ended.stderr
    page = (tmp_path / "page.md").read_text(encoding="utf-8")
    assert "stale" not in page and all(f"before {part}\n" in page for part in PARTS)
    for number in (4, 5, 6, 7, 9, 11, 12, 13, 14, 16, 17, 18, 19):
        assert f"### T{number}: " in page and f"| T{number}: " in page
    assert "Hyperscan" in ElementTree.parse(tmp_path / "page.svg").getroot().itertext()

    (tmp_path / "page.md").write_text(PAGE)
    assert run("--render", programs=tmp_path / "absent").returncode == 0
    assert (tmp_path / "page.md").read_text(encoding="utf-8") == page


def test_a_wrong_answer_fails_its_case_alone_and_a_rerun_replaces_it(
    run: Run, bin_dir: Path, tmp_path: Path
) -> None:
    wrong = """echo '{"rate": 1, "digest": "1 hashes, sum 1"}'"""
    programs = with_stand_in(bin_dir, tmp_path, "hash-peer", f"{wrong}; {wrong}")
    assert run("T17:xxh3, lines", "T17:words-10k, lines", programs=programs).returncode == 1
    found = errors(tmp_path)
    assert "but xxHash 1 hashes, sum 1" in found.pop("T17 xxh3, lines")
    assert found == {"T17 words-10k, lines": ""}
    assert "**failed**" in (tmp_path / "page.md").read_text(encoding="utf-8")

    assert run("T17:xxh3, lines").returncode == 0
    assert errors(tmp_path) == {"T17 xxh3, lines": "", "T17 words-10k, lines": ""}


def test_a_hanging_program_is_given_up(run: Run, bin_dir: Path, tmp_path: Path) -> None:
    programs = with_stand_in(bin_dir, tmp_path, "scheduler-bench", "exec sleep 600")
    assert run("T18:compiling", "--set", "timeout=0.2", programs=programs).returncode == 1
    hung = "scheduler-bench took over 0.2 s"
    assert list(errors(tmp_path).values()) == [hung, hung, "not tried, as earlier cases hung"]


def test_a_server_that_refuses_a_flag_is_quoted(run: Run) -> None:
    ended = run("clients:cpu", "--server-flag", "--no-such-flag")
    assert ended.returncode == 1
    assert "FAILED: warpstring-server ended" in ended.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["T99"], "unknown target T99"),
        (["T3"], "T3 cannot run with --no-gpu"),
        (["T4:nothing"], "no case of T4 holds 'nothing'"),
        (["--set", "rounds=many"], "'many' is no value for rounds"),
        (["--render", __file__], "is not a file of results"),
    ],
)
def test_bad_arguments_are_explained(run: Run, arguments: list[str], message: str) -> None:
    ended = run(*arguments)
    assert ended.returncode == 2 and message in ended.stderr
