"""`warpstring dedup`, judged by exact Jaccard similarity."""

import itertools
import json
import random
import subprocess
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import hash_oracles
import pytest
from command_process import BOM, Command, assert_same
from server_process import Server

ALPHA, BETA = (" ".join(f"{word}{n}" for n in range(120)).encode() for word in ("alpha", "beta"))


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def text_of(lines: list[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


@pytest.fixture(scope="module")
def planted(data_dir: Path) -> list[tuple[int, bytes]]:
    """Each document and two copies with up to 12 words changed, with the document's number."""
    dice = random.Random(5)
    lines = []
    source = (data_dir / "corpus/records/gsm8k.jsonl").read_bytes().splitlines()
    for number, record in enumerate(map(json.loads, source)):
        for edits in 0, dice.randint(0, 3), dice.randint(0, 12):
            words = f"{record['question']} {record['answer']}".split()
            for _ in range(edits):
                at = dice.randrange(len(words))
                words[at : at + dice.randint(0, 1)] = dice.choices(words, k=dice.randint(0, 1))
            lines.append((number, " ".join(words).encode()))
    dice.shuffle(lines)
    return lines


@pytest.mark.parametrize(
    ("words", "size", "threshold"),
    [(False, 24, 0.8), (True, 5, 0.8), (True, 5, 0.5), (False, 9, 0.9)],
)
def test_precision_and_recall(
    command: Command, planted: list[tuple[int, bytes]], words: bool, size: int, threshold: float
) -> None:
    """Different documents are far apart, so only the copies of each need comparing."""
    flags = [f"--shingle-size={size}", f"--threshold={threshold}", *["--words"] * words]
    records = command.records("dedup", *flags, stdin=text_of([line for _, line in planted]))
    printed = {record["line"] for record in records}
    kept = defaultdict(list)
    of_kept, of_dropped = [], []
    for number, (document, line) in enumerate(planted, 1):
        own = hash_oracles.shingles(line, size, words)
        similarity = max(
            (len(own & other) / len(own | other) for other in kept[document]), default=0
        )
        (of_kept if number in printed else of_dropped).append(similarity)
        if number in printed:
            kept[document].append(own)
    right = sum(similarity >= threshold for similarity in of_dropped)
    missed = sum(similarity >= threshold for similarity in of_kept)
    precision, recall = right / len(of_dropped), right / (right + missed)
    assert right > 800 and precision > 0.93 and recall > 0.93, (right, precision, recall)
    assert min(of_dropped) > threshold - 0.12 and max(of_kept) < threshold + 0.12


def test_the_output_does_not_depend_on_how_the_input_comes(
    command: Command,
    bin_dir: Path,
    start_server: Callable[..., Server],
    planted: list[tuple[int, bytes]],
    tmp_path: Path,
) -> None:
    lines = [line for _, line in planted]
    files = [tmp_path / "a", tmp_path / "b"]
    files[0].write_bytes(text_of(lines[:2500]))
    files[1].write_bytes(text_of(lines[2500:]))
    piped = command.output("dedup", "--words", stdin=text_of(lines))
    limited = Command(bin_dir, start_server("--max-response-bytes=100KB").address)
    assert_same(limited.output("dedup", "--words", *files), piped)
    assert_same(command.output("dedup", "--words", stdin=piped), piped)

    clusters = command.output("dedup", "--words", "--clusters", stdin=text_of(lines))
    members = [list(map(int, line.split(b"\t"))) for line in clusters.splitlines()]
    assert members == sorted(map(sorted, members))
    assert all(len({planted[number - 1][0] for number in cluster}) == 1 for cluster in members)
    dropped = {number for cluster in members for number in cluster[1:]}
    assert_same(text_of([line for n, line in enumerate(lines, 1) if n not in dropped]), piped)


def test_lines_are_printed_as_they_were_read(command: Command, tmp_path: Path) -> None:
    one, two = tmp_path / "one", tmp_path / "two"
    one.write_bytes(BOM + ALPHA + b"\r\n\n" + ALPHA.upper() + b"!\n\r\n\xff")
    two.write_bytes(BOM + BETA + b"\n\xff\n" + ALPHA + b"\nend")
    words = ["dedup", "--step=lower=ascii", one, two]
    assert command.output(*words) == BOM + ALPHA + b"\r\n\n\xff\n" + BETA + b"\nend"
    assert command.output(*words, "--clusters").decode().splitlines() == [
        f"{one}:1\t{one}:3\t{two}:3",
        f"{one}:2\t{one}:4",
        f"{one}:5\t{two}:2",
    ]
    first = command.records(*words, "--clusters")[0]
    assert (first["file"], first["line"]) == (str(one), 1)
    assert first["duplicates"][1] == {"file": str(two), "line": 3, "similarity": 1}
    assert command.output("dedup") == command.output("dedup", "--clusters", stdin=b"a\nb\n") == b""


def test_a_line_is_compared_only_with_those_that_were_kept(command: Command) -> None:
    """Each has a similarity of 0.67 to its neighbours, and of 0.43 to the next but one."""
    chain = [b" ".join(b"%d" % n for n in range(at, at + 100)) for at in range(0, 100, 20)]
    words = ["dedup", "--words", "--shingle-size=1", "--threshold=0.55"]
    assert command.output(*words, stdin=text_of(chain)) == text_of(chain[::2])


def test_short_lines_whose_hashes_collide_are_kept(command: Command) -> None:
    murmur = hash_oracles.mmh3().hash
    seen: dict[int, bytes] = {}
    for line in (b"user number %d" % number for number in itertools.count()):
        if (other := seen.setdefault(murmur(line, 42), line)) != line:
            break
    assert command.output("dedup", stdin=text_of([other, line] * 2)) == text_of([other, line])


def test_exact_duplicates_are_found_among_lines_from_one_template(command: Command) -> None:
    dice = random.Random(1)
    lines = [ALPHA[:400] + dice.randbytes(20).hex().encode() for _ in range(3000)]
    words = ["dedup", "--threshold=0.95"]
    once = command.output(*words, stdin=text_of(lines))
    assert once.count(b"\n") > 2900
    assert_same(command.output(*words, stdin=text_of(lines * 2)), once)


def test_a_bad_line_ends_the_output_before_it(command: Command, tmp_path: Path) -> None:
    lines = [b"%06d" % number for number in range(45_000)]
    (tmp_path / "in").write_bytes(text_of([*lines, b"odd", b"00"]))
    words = ["dedup", "--step=decode=hex", tmp_path / "in"]
    assert "in:45001: " in command.error(*words, output=text_of(lines))


def test_a_pipe_is_answered_line_by_line(command: Command) -> None:
    with command.start("dedup") as running:
        running.send(ALPHA + b"\n")
        assert running.receive() == ALPHA + b"\n"
        running.send(ALPHA + b" x\n" + BETA + b"\n")
        assert running.receive() == BETA + b"\n"


def test_memory_does_not_grow_with_the_lines_length(command: Command) -> None:
    options = command.environment.get("ASAN_OPTIONS", "")
    command.environment["ASAN_OPTIONS"] = f"{options}:quarantine_size_mb=0"
    numbers = itertools.count()
    with command.start("dedup", "--words", stdout=subprocess.DEVNULL) as running:
        peaks = []
        for count in [8000, 24_000]:
            for number in itertools.islice(numbers, count):
                running.send((b"%d" % number).ljust(4095, b"x") + b"\n")
            peaks.append(running.peak_memory_bytes())
        assert running.process.poll() is None
    assert peaks[1] - peaks[0] < 24_000 * 2048
