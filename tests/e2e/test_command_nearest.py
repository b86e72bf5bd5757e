"""`warpstring nearest`, beside RapidFuzz."""

import random
from collections.abc import Callable
from pathlib import Path

import pytest
from command_process import BOM, Command
from server_process import Server

_dice = random.Random(6)
CANDIDATES, QUERIES = (
    ["".join(_dice.choices("abcé😀", k=_dice.choice([1, 3, 5, 8, 70]))) for _ in range(count)]
    for count in (400, 150)
)


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


@pytest.fixture
def files(tmp_path: Path) -> list[Path]:
    (tmp_path / "candidates").write_text("\n".join(CANDIDATES), encoding="utf-8")
    (tmp_path / "queries").write_text("\r\n".join(QUERIES), encoding="utf-8")
    return [tmp_path / "candidates", tmp_path / "queries"]


def nearest(top_k: int, max_distance: int = 1000) -> list[list[tuple[int, int]]]:
    """For each query, the distance and the number of its candidates."""
    measure = pytest.importorskip("rapidfuzz.distance.Levenshtein").distance
    ranked = (sorted((measure(q, c), n) for n, c in enumerate(CANDIDATES)) for q in QUERIES)
    return [[pair for pair in pairs[:top_k] if pair[0] <= max_distance] for pairs in ranked]


@pytest.mark.parametrize(
    "limits",
    [
        "",
        "--max-request-bytes=4KiB",
        "--max-distance-cells=2000000 --max-row-distance-cells=500000",
    ],
)
def test_any_limits_give_what_rapidfuzz_gives(
    bin_dir: Path, start_server: Callable[..., Server], files: list[Path], limits: str
) -> None:
    command = Command(bin_dir, start_server(*limits.split()).address)
    lines = command.output("nearest", "--candidates", *files).decode().splitlines()
    assert lines == [
        f"{query}\t{CANDIDATES[number]}\t{distance}"
        for query, [(distance, number)] in zip(QUERIES, nearest(1), strict=True)
    ]
    records = command.records("nearest", "--top-k=5", "--max-distance=2", "--candidates", *files)
    assert [(record["line"], record["text"]) for record in records] == list(enumerate(QUERIES, 1))
    assert [record["matches"] for record in records] == [
        [{"line": n + 1, "text": CANDIDATES[n], "distance": distance} for distance, n in pairs]
        for pairs in nearest(5, 2)
    ]


def test_bench(command: Command, files: list[Path]) -> None:
    brief = ["--seconds=0.05", "--warm-up=0", "--request-bytes=1KB"]
    (report,) = command.records("bench", "nearest", *brief, "--top-k=2", "--candidates", *files)
    terms = [r * (n + 1) * (d + 1) for r, pairs in enumerate(nearest(2), 1) for d, n in pairs]
    assert report["digest"] == f"{len(terms)} matches, sum {sum(terms)}"


def test_steps_apply_to_both_sides_and_blank_lines_are_no_candidates(
    command: Command, tmp_path: Path
) -> None:
    (tmp_path / "words").write_bytes(BOM + b"\r\nCat\r\n\ncart\nd\xffg\n")
    words = ["nearest", "--step=lower=ascii", "--top-k=2", "--max-distance=1"]
    words += [f"--candidates={tmp_path}/words"]
    printed = command.output(*words, stdin=b"cAT\nx\nDOG")
    assert printed == b"cAT\tCat\t0\ncAT\tcart\t1\nx\t\t\nDOG\td\xffg\t1\n"
    (record,) = command.records(*words, stdin=b"cat\n")
    assert [match["line"] for match in record["matches"]] == [2, 4]


def test_a_bad_row_is_named_on_its_own_side(command: Command, tmp_path: Path) -> None:
    words = ["nearest", "--step=decode=hex", f"--candidates={tmp_path}/words"]
    (tmp_path / "words").write_bytes(b"00\n\n6x\n")
    assert "words:3: " in command.error(*words, stdin=b"00\n")
    (tmp_path / "words").write_bytes(b"00\n")
    assert "input):2: " in command.error(*words, stdin=b"00\n6x\n", output=b"00\t00\t0\n")
