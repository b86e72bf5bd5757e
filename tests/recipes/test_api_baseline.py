"""scripts/lint, in a copy of the checkout whose proto/ has been edited."""

import shutil
import subprocess
from pathlib import Path

import pytest
from pages import ROOT

SEED = "  uint64 seed = 4;\n"


@pytest.fixture
def checkout(tmp_path: Path) -> Path:
    for folder in ("proto", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    return tmp_path


def edit(checkout: Path, old: str, new: str) -> None:
    [path] = [path for path in checkout.glob("proto/**/*.proto") if old in path.read_text()]
    path.write_text(path.read_text().replace(old, new))


def lint(checkout: Path, *arguments: str) -> tuple[int, str]:
    ended = subprocess.run([checkout / "scripts/lint", *arguments], capture_output=True, text=True)
    return ended.returncode, ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (SEED, "", 'field "4" with name "seed" on message "HashRequest" was deleted'),
        (SEED, "  fixed64 seed = 4;\n", 'changed type from "uint64" to "fixed64"'),
        (SEED, "  uint64 salt = 4;\n", 'changed name from "seed" to "salt"'),
        ("  HASH_ALGORITHM_MD5 = 7;\n", "", 'value "7" on enum "HashAlgorithm" was deleted'),
        ("rpc Hash(HashRequest)", "rpc Hash(stream HashRequest)", "to client streaming"),
    ],
)
def test_a_break_fails_and_fix_does_not_hide_it(
    checkout: Path, old: str, new: str, complaint: str
) -> None:
    edit(checkout, old, new)
    status, said = lint(checkout, "--fix", "--only", "proto")
    assert status == 1 and complaint in said, said


def test_an_addition_passes_and_a_renewed_baseline_guards_it(checkout: Path) -> None:
    added = "  bool pepper = 99;\n"
    edit(checkout, SEED, SEED + added)
    assert lint(checkout, "--only", "proto")[0] == 0
    assert lint(checkout, "--only", "baseline")[0] == 1
    assert lint(checkout, "--only", "baseline", "--fix")[0] == 0
    edit(checkout, added, "")
    status, said = lint(checkout, "--only", "proto")
    assert status == 1 and '"pepper"' in said, said
