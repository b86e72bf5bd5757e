"""`warpstring sketch`, beside sourmash's own command."""

import json
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from command_process import BOM, Command, Word
from server_process import PATIENCE_SECONDS, Server

MIB = 1 << 20


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def sourmash(*words: Word) -> bytes:
    pytest.importorskip("sourmash")
    ended = subprocess.run(
        [sys.executable, "-m", "sourmash", *words], capture_output=True, timeout=PATIENCE_SECONDS
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def sketch(command: Command, *words: Word, stdin: bytes = b"") -> Any:
    return json.loads(command.output("sketch", *words, stdin=stdin))


def bases(size: int, seed: int = 1) -> bytes:
    return random.Random(seed).randbytes(size).translate(b"ACGT" * 64)


def wrapped(text: bytes, width: int, ending: bytes = b"\n") -> bytes:
    return b"".join(text[at : at + width] + ending for at in range(0, len(text), width))


def test_sourmash_finds_the_signatures_identical(
    command: Command, data_dir: Path, tmp_path: Path
) -> None:
    files = [data_dir / "corpus/dna" / n for n in ("MT-human.fa", "chloroplast.fa", "reads.fq")]
    ours, theirs, table = tmp_path / "ours.sig", tmp_path / "theirs.sig", tmp_path / "table.csv"
    ours.write_bytes(command.output("sketch", *files))
    sourmash("sketch", "dna", *files, "-o", theirs)
    assert json.loads(ours.read_bytes()) == json.loads(theirs.read_bytes())
    sourmash("compare", ours, theirs, "--csv", table)
    rows = [line.split(",") for line in table.read_text().splitlines()[1:]]
    assert [float(rows[i][i + 3]) for i in range(3)] == [1, 1, 1] and float(rows[0][4]) < 1


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("-k21 -k51 --scaled=7 --abundance", "-p k=21,k=51,scaled=7,abund"),
        ("--scaled=1 --seed=0 --singleton", "-p scaled=1,seed=0 --singleton"),
        ("--scaled=30 --name-from-first", "-p scaled=30 --name-from-first"),
    ],
)
def test_untidy_files_cut_into_tiny_batches(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path, ours: str, theirs: str
) -> None:
    dice = random.Random(2)
    sequences = [bases(size, size) for size in (2500, 20, 31, 999, 1000, 1001, 50, 51, 4000)]
    sequences += [
        sequences[0].lower() * 2,
        bytes(dice.choices(b"ACGTNR- ", [50] * 4 + [1] * 4, k=3000)),
    ]
    fasta = b"".join(
        b'> contig %d "a"\r\n%b\r\n' % (number, wrapped(each, dice.randint(1, 90), b"\r\n"))
        for number, each in enumerate([b"", *sequences])
    )
    fastq = b"".join(
        b"@read %d\n%b+\n%b"
        % (
            number,
            wrapped(each, 70),
            wrapped(b"@+>" * (len(each) // 3) + b"@" * (len(each) % 3), 61),
        )
        for number, each in enumerate(sequences[:-1])
    )
    files = [tmp_path / "a.fa", tmp_path / "b.fq"]
    files[0].write_bytes(fasta)
    files[1].write_bytes(fastq.rstrip())
    sourmash("sketch", "dna", *theirs.split(), *files, "-o", tmp_path / "theirs.sig")
    command = Command(bin_dir, start_server("--max-row-bytes=1000").address)
    assert sketch(command, *ours.split(), *files) == json.loads(
        (tmp_path / "theirs.sig").read_bytes()
    )


def test_a_chromosome_has_every_kmer_once(command: Command) -> None:
    oracle = pytest.importorskip("sourmash").MinHash(0, 31, scaled=50, track_abundance=True)
    chromosome = bases(2 * MIB) + b"N" * 5000 + bases(MIB)
    oracle.add_sequence(chromosome.decode(), force=True)
    for body in chromosome, wrapped(chromosome.lower(), 60):
        (found,) = sketch(command, "--scaled=50", "--abundance", stdin=BOM + b">chr\n" + body)
        (part,) = found["signatures"]
        assert dict(zip(part["mins"], part["abundances"], strict=True)) == dict(oracle.hashes)


def test_a_name_merges_the_files(command: Command, tmp_path: Path) -> None:
    records = [b">a\n" + bases(900, seed) + b"\n" for seed in (1, 2)]
    (tmp_path / "a").write_bytes(records[0])
    (merged,) = sketch(command, "--scaled=5", "--name=both", tmp_path / "a", "-", stdin=records[1])
    (whole,) = sketch(command, "--scaled=5", stdin=b"".join(records))
    assert merged["name"] == "both" and "name" not in whole
    assert merged["signatures"] == whole["signatures"] and whole["signatures"][0]["mins"]


def test_one_endless_line_takes_flat_memory(command: Command) -> None:
    options = command.environment.get("ASAN_OPTIONS", "")
    command.environment["ASAN_OPTIONS"] = f"{options}:quarantine_size_mb=0"
    block = bases(1000).ljust(MIB, b"N")
    with command.start("sketch", stdout=subprocess.DEVNULL) as running:
        running.send(b">chr\n")
        peaks = []
        for blocks in [48, 144]:
            for _ in range(blocks):
                running.send(block)
            peaks.append(running.peak_memory_bytes())
        assert running.process.poll() is None
    assert peaks[1] - peaks[0] < 64 * MIB


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\nACGT\n", ":2: this is neither FASTA nor FASTQ"),
        (b"\x1f\x8b\x08", ":1: the gzip data is cut short"),
        (b">a\rACGT\rACGT\r", "CR but no LF"),
        (b">" + b"a" * 2 * MIB, "a header is over"),
        (b"@a\nACGT\n@b\n", ":3: a FASTQ record lacks the line with +"),
        (b"@a\nACGT\n+\nIIIII\n", ":4: a FASTQ record's quality"),
        (b"@a\nACGT\n+\nIIII\n>b\n", ":5: a FASTQ record must start with @"),
        (b"@a\nACGT\n+\nII", "in the middle of a FASTQ record"),
        (b"@a\nACGT\n", "in the middle of a FASTQ record"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_malformed_input_is_named(command: Command, content: bytes, message: str) -> None:
    assert message in command.error("sketch", stdin=content)


def test_missing_and_empty_files_are_reported_and_passed_over(command: Command) -> None:
    ended = command.run("sketch", "/missing/a.fa", "/dev/null", "-", stdin=b">a\nACGT\n")
    assert ended.returncode == 2 and len(json.loads(ended.stdout)) == 1
    assert b"a.fa: No such file" in ended.stderr and b"null: there are no seq" in ended.stderr
