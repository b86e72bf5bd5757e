"""Compressed and UTF-16 input, FASTA and FASTQ, --output and progress."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import pty
import random
import select
import shutil
import signal
import subprocess
import textwrap
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from command_process import Command, assert_same
from server_process import PATIENCE_SECONDS, Server

UPPER = ["transform", "--step=upper=ascii"]
TEXT = b"".join(b"line %d\r\n" % number for number in range(300_000))
COMPLEMENT = str.maketrans("ACGTN", "TGCAN")


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def _zstd(data: bytes, *flags: str) -> bytes:
    if shutil.which("zstd") is None:
        pytest.skip("no zstd")
    return subprocess.check_output(["zstd", "-qc", *flags], input=data)


def _gzip(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=1)


@pytest.mark.parametrize(("pack", "between"), [(_gzip, b"\0\0"), (_zstd, b"P*M\x18\1\0\0\0x")])
def test_members_are_one_text(
    command: Command, tmp_path: Path, pack: Callable[[bytes], bytes], between: bytes
) -> None:
    data = pack(b"") + pack(TEXT[:1001]) + between + pack(TEXT[1001:]) + between
    path = tmp_path / "no suffix"
    path.write_bytes(data)
    assert_same(command.output(*UPPER, path), TEXT.upper())
    expected = b"300000:%d:line 299999\r\n" % TEXT.index(b"line 299999")
    assert command.output("search", "-nb", "299999", stdin=data) == expected
    assert_same(command.output("transform", "--step=add-bytes=0", "--raw", path), data)


@pytest.mark.parametrize("pack", [_gzip, _zstd])
def test_damage_is_never_taken_for_the_end(
    command: Command, pack: Callable[[bytes], bytes]
) -> None:
    data = pack(TEXT)
    flipped = data[:-2] + bytes([data[-2] ^ 1]) + data[-1:]
    for broken in (
        data[:4],
        data[: len(data) // 2],
        data[:-1],
        flipped,
        data + b"x",
        data + data[:5],
    ):
        ended = command.run(*UPPER, stdin=broken)
        assert ended.returncode == 2 and TEXT.upper().startswith(ended.stdout)
        assert ended.stdout[-1:] in (b"", b"\n")
        assert b"(standard input):%d: " % (ended.stdout.count(b"\n") + 1) in ended.stderr


def test_a_flushed_gzip_stream_is_answered_at_once(command: Command) -> None:
    with command.start(*UPPER) as running:
        for byte in _gzip(b"one\n"):
            running.send(bytes([byte]))
        assert running.receive() == b"ONE\n"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_read_as_utf8(command: Command, tmp_path: Path, encoding: str) -> None:
    text = "上 é😀 x\r\n" * 30_000
    data = ("\ufeff" + text).encode(encoding)
    assert_same(command.output(*UPPER, stdin=data), text.encode().upper())
    patterns = tmp_path / "patterns"
    patterns.write_bytes(_gzip("\ufeff\r\né😀\r\n\r\n".encode(encoding)))
    assert command.output("search", "-cf", patterns, stdin=data) == b"30000\n"
    for end in b"x", "\ud800".encode(encoding, "surrogatepass") * 2:
        message = command.error(*UPPER, stdin=data + end, output=text.encode().upper())
        assert ":30001: the UTF-16 text" in message


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (lzma.compress(b"x"), "xzcat"),
        (bz2.compress(b"x"), "bzcat"),
        ("x".encode("utf-32"), "iconv"),
    ],
)
def test_other_kinds_are_named(command: Command, tmp_path: Path, data: bytes, hint: str) -> None:
    assert hint in command.error("hash", stdin=data)
    (tmp_path / "in").write_bytes(data)
    assert command.run("search", "-r", "nowhere", tmp_path).returncode == 1


def test_a_pattern_of_spaces_gets_a_warning(command: Command, tmp_path: Path) -> None:
    (tmp_path / "words").write_bytes(b"x\n \n")
    ended = command.run("search", "-Ff", tmp_path / "words", stdin=b"a b\n")
    assert ended.stdout == b"a b\n" and b"words:2: the line looks blank" in ended.stderr


def _wrap(text: str, width: int) -> str:
    return "".join(line + "\r\n" for line in textwrap.wrap(text, width))


def test_wrapping_and_case_change_no_result(command: Command, tmp_path: Path) -> None:
    rng = random.Random(1)
    bases = ["".join(rng.choices("ACGTNacgt", k=rng.randrange(8, 90))) for _ in range(200)]
    clean = [each.upper() for each in bases]

    def fasta(sequences: list[str]) -> bytes:
        return "".join(f">r{i} x\r\n{_wrap(each, 7)}" for i, each in enumerate(sequences)).encode()

    path = tmp_path / "in.fa.gz"
    path.write_bytes(_gzip(fasta(bases)))
    lines = "".join(each + "\n" for each in clean).encode()
    for words in "hash", "windows --window-bytes=9", "minhash --hash-count=2":
        assert command.output(*words.split(), path) == command.output(*words.split(), stdin=lines)
    turned = fasta([each[::-1].translate(COMPLEMENT) for each in clean])
    assert command.output("transform", "--step=reverse-complement", stdin=fasta(bases)) == turned
    grown = fasta([each.replace("AC", "ANNC") for each in clean])
    assert command.output("replace", "-eAC", "--with=ANNC", path) == grown
    masked = fasta([each.replace("AC", "NN") for each in bases])
    assert command.output("replace", "-eAC", "--mask=N", "--keep-case", path) == masked
    renamed = fasta(bases).replace(b" x", b"")
    assert command.output("replace", "-e x", "--with=", "--column=name", path) == renamed
    count = sum("ACG" in each for each in clean)
    assert command.output("search", "-c", "ACG", "--format=fasta", path) == b"%d\n" % count
    as_grep = command.run("search", "-c", "^>", path)
    assert as_grep.stdout == b"200\n" and b"--format fasta" in as_grep.stderr
    assert command.output("dedup", path, path) == fasta(bases)
    sketches = [command.output("sketch", "-k5", stdin=x) for x in (path.read_bytes(), fasta(clean))]
    assert json.loads(sketches[0]) == json.loads(sketches[1])


def test_sketch_takes_a_column_or_lines(command: Command) -> None:
    words = ["sketch", "-k3", "--scaled=1"]
    expected = command.output(*words, stdin=b">a\nACGTTGA\n>b\nGGCAT\n")
    for flag, data in [
        ("--column=dna", b'id;DNA\n1;"ACGT\r\ntga"\n2;\n3;GGCAT\n'),
        ("--column=dna", b'{"dna":"ACGTTGA"}\n{}\n{"dna":"GGCAT"}\n'),
        ("--format=lines", b"ACGTTGA\n\nGGCAT"),
        ("--format=fastq", b"@a\nACGTTGA\n+\nIIIIIII\n@b\nGGCAT\n+\nIIIII\n"),
    ]:
        assert command.output(*words, flag, stdin=data) == expected
    assert "cut short" in command.error(*words, stdin=_gzip(b">a\nACGT\n")[:-1])


def test_qualities_follow_their_bases(command: Command, data_dir: Path, tmp_path: Path) -> None:
    lines = (data_dir / "corpus/dna/reads.fq").read_text().splitlines() * 3
    path = tmp_path / "reads.fastq"
    path.write_text("\n".join(lines) + "\n")
    digests = [hashlib.md5(each.upper().encode()).hexdigest() for each in lines[1::4]]
    assert command.output("hash", "--algorithm=md5", path).decode().split() == digests
    lines[1::4] = [each.upper()[3:-1][::-1].translate(COMPLEMENT) for each in lines[1::4]]
    lines[3::4] = [each[3:-1][::-1] for each in lines[3::4]]
    result = command.output("transform", "--step=slice=3:-1", "--step=reverse-complement", path)
    assert_same(result, ("\n".join(lines) + "\n").encode())


@pytest.mark.parametrize(
    ("words", "rest", "message"),
    [
        ("replace -eG --with=NN", b"@b\nAG\n+\nII\n", ":7: the result has 3 letters"),
        ("replace -eG --with=+", b"@b\nGA\n+\nII\n", ":7: the result holds"),
        ("replace -eG --with= --column=quality", b"@b\nAA\n+\nGI\n", ":7: the result has 1"),
        ("dedup", b"@b\nAG\n+\nIII\n", ":10: a FASTQ record's quality"),
        ("dedup", b"@b\nAG\n@c\n", ":9: a FASTQ record lacks"),
        ("dedup", b"@b\nAG\n+\n", ":9: the file ends in the middle"),
        ("dedup", b">b\n", ":7: a FASTQ record must start with @"),
    ],
)
def test_fastq_stays_valid(command: Command, words: str, rest: bytes, message: str) -> None:
    good = b"@a\nAC\nT\n+a\n@I\n+\n"
    flags = [*words.split(), "--format=fastq"]
    assert message in command.error(*flags, stdin=good + rest, output=good)


@pytest.mark.parametrize(
    ("data", "done", "message"),
    [
        (b";old\n>a\nAT\n", b"", ":1: FASTA comments"),
        (b">a\nAT\n>b\nAC\n;old\nGT\n", b">a\nAT\n", ":5: FASTA comments"),
        (b">a\nAT\n>b\nAC>c\nGT\n", b">a\nAT\n", ":4: a sequence holds a >"),
    ],
)
def test_other_text_is_not_taken_for_bases(
    command: Command, data: bytes, done: bytes, message: str
) -> None:
    words = ["transform", "--step=reverse-complement"]
    assert message in command.error(*words, stdin=data, output=done)


def test_a_lower_case_pattern_for_sequences_gets_a_warning(command: Command) -> None:
    words, data = ["search", "-c", "--format=fasta"], b">a\nacgt\n"
    assert b"pattern 1: sequences are read as upper" in command.run(*words, "cg", stdin=data).stderr
    for more in "CG", "-i cg", "--keep-case cg", "(?i)cg", r"C\w", "--column=name a":
        assert command.output(*words, *more.split(), stdin=data) == b"1\n"


def test_a_name_alone_makes_no_fasta(command: Command, tmp_path: Path) -> None:
    (tmp_path / "messages.fa").write_bytes(b"salam\n")
    assert command.output(*UPPER, tmp_path / "messages.fa") == b"SALAM\n"
    assert command.output(*UPPER, stdin=b"> quoted\nreply\n") == b"> QUOTED\nREPLY\n"


def test_output_may_be_the_input(command: Command, tmp_path: Path) -> None:
    path, link = tmp_path / "in", tmp_path / "link"
    path.write_bytes(TEXT)
    path.chmod(0o640)
    link.symlink_to("in")
    assert command.output(*UPPER, "--output", link, link) == b""
    assert_same(path.read_bytes(), TEXT.upper())
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert command.run("search", "nowhere", "--output", path, path).returncode == 1
    assert path.read_bytes() == b"" and sorted(tmp_path.iterdir()) == [path, link]


@pytest.mark.parametrize(
    ("name", "unpack"), [("a.gz", gzip.decompress), ("a.zst", lambda data: _zstd(data, "-d"))]
)
def test_output_is_compressed_as_its_name_says(
    command: Command, tmp_path: Path, name: str, unpack: Callable[[bytes], bytes]
) -> None:
    for data in b"", random.Random(2).randbytes(300_000) + TEXT:
        command.output(*UPPER, "--output", tmp_path / name, stdin=data)
        assert_same(unpack((tmp_path / name).read_bytes()), data.upper())


def test_output_stays_as_it_was_after_an_error(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "out"
    command.error("transform", "--step=decode", "--output", path, stdin=b"AAAA\n!\n")
    assert list(tmp_path.iterdir()) == []
    path.write_bytes(b"old\n")
    command.error(*UPPER, "--output", path, path, tmp_path / "missing")
    command.error(*UPPER, "--output", path, stdin=_gzip(b"new\n")[:-1])
    assert "-q prints nothing" in command.error("search", "-q", "old", "--output", path, path)
    assert "only .gz and .zst" in command.error(*UPPER, "--output", tmp_path / "out.xz")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old\n"
    assert "No such file" in command.error(*UPPER, "--output", tmp_path / "no" / "out")
    assert "Is a directory" in command.error(*UPPER, "--output", tmp_path)
    assert "No space left" in command.error(*UPPER, "--output=/dev/full", stdin=b"x")
    assert command.output(*UPPER, "--output=/dev/stdout", stdin=b"x") == b"X"


def test_an_interrupted_run_leaves_nothing(command: Command, tmp_path: Path) -> None:
    with command.start(*UPPER, "--output", tmp_path / "out") as running:
        running.send(TEXT)
        assert not (tmp_path / "out").exists()
        running.process.terminate()
        assert running.wait() == (-signal.SIGTERM, "")
    assert list(tmp_path.iterdir()) == []


def test_progress_shows_on_a_terminal_and_is_erased(command: Command) -> None:
    screen, terminal = pty.openpty()
    command.environment["TERM"] = "xterm"
    deadline = time.monotonic() + PATIENCE_SECONDS
    with command.start("hash", stdout=subprocess.DEVNULL, stderr=terminal) as running:
        while not select.select([screen], [], [], 0.2)[0]:
            assert time.monotonic() < deadline
            running.send(TEXT[:400_000])
        assert running.process.stdin is not None
        running.process.stdin.close()
        assert running.process.wait(PATIENCE_SECONDS) == 0
    shown = b""
    while not shown.endswith(b"\r\33[K"):
        assert select.select([screen], [], [], PATIENCE_SECONDS)[0], shown
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b" MB read, " in shown and b"(standard input)" in shown and b"\n" not in shown
