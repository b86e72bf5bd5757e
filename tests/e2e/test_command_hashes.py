"""The commands `hash`, `windows` and `minhash`, beside other libraries."""

import random
import subprocess
from pathlib import Path

import hash_oracles
import pytest
from command_process import BOM, Command
from server_process import Server

_dice = random.Random(3)
ROWS = [bytes(_dice.choices(b"ACGTn \xff", [9] * 4 + [1] * 3, k=size)) for size in range(150)]
TEXT = BOM + b"".join(row + _dice.choice([b"\n", b"\r\n"]) for row in ROWS)


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def printed(value: int | bytes) -> str:
    return value.hex() if isinstance(value, bytes) else f"{value:08x}"


@pytest.mark.parametrize(
    ("flags", "seed"),
    [
        ("murmur3-128 --seed 7", 7),
        ("spark-murmur3", 42),
        ("spark-murmur3 --seed 0", 0),
        ("crc32c", 0),
        ("md5", 0),
        ("SHA256", 0),
    ],
)
def test_algorithms(command: Command, flags: str, seed: int) -> None:
    algorithm = flags.split()[0].upper().replace("-", "_")
    expected = [printed(hash_oracles.row_hash(algorithm, row, seed)) for row in ROWS]
    words = ["hash", "--algorithm", *flags.split()]
    assert command.output(*words, stdin=TEXT).decode().splitlines() == expected
    assert [record["hash"] for record in command.records(*words, stdin=TEXT)] == expected


@pytest.mark.parametrize(
    ("content", "key"),
    [
        (b"secret", b"secret"),
        (b"s\xc3\xa9cret \n", b"s\xc3\xa9cret "),
        (b"secret\r\n", b"secret"),
        (b"\xef\xbb\xbfsecret\r\n", b"secret"),
        (b"\x01\xfe binary\n", b"\x01\xfe binary\n"),
        (b"two\nlines\n", b"two\nlines\n"),
    ],
)
def test_only_a_key_of_one_text_line_loses_its_ending(
    command: Command, tmp_path: Path, content: bytes, key: bytes
) -> None:
    (tmp_path / "key").write_bytes(content)
    words = ["hash", "--algorithm=hmac-sha256", f"--key-file={tmp_path}/key"]
    expected = [printed(hash_oracles.row_hash("HMAC_SHA256", row, key=key)) for row in ROWS]
    assert command.output(*words, stdin=TEXT).decode().splitlines() == expected


@pytest.mark.parametrize("words", ["--key=hunter2", "--key hunter2"])
def test_a_key_is_no_argument_and_is_not_repeated(command: Command, words: str) -> None:
    message = command.error("hash", "--algorithm=hmac-sha256", *words.split())
    assert "--key-file" in message and "hunter2" not in message


@pytest.mark.parametrize("selection", ["", "--minimizer-span=5", "--scaled=20"])
def test_dna_windows(command: Command, selection: str) -> None:
    expected = [hash_oracles.dna_windows(row, 7, seed=5) for row in ROWS]
    if selection:
        select = hash_oracles.scaled if "scaled" in selection else hash_oracles.minimizers
        expected = [select(row, int(selection.partition("=")[2])) for row in expected]
    words = ["windows", "--window-bytes=7", "--dna", "--seed=5", *selection.split()]
    found = [
        list(zip(record["positions"], (int(h, 16) for h in record["hashes"]), strict=True))
        for record in command.records(*words, stdin=TEXT)
    ]
    assert found == expected and any(expected)


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        ("--hash-count=9", {"hash_count": 9}),
        ("--words --shingle-size=2 --seed=0", {"words": True, "shingle_size": 2, "seed": 0}),
        ("--hash-count=12 --band-size=4", {"hash_count": 12, "band_size": 4}),
    ],
)
def test_minhash(command: Command, tmp_path: Path, flags: str, fields: dict[str, int]) -> None:
    key, digits = ("bands", 16) if "band_size" in fields else ("signature", 8)
    values = hash_oracles.min_hashes(ROWS, **fields)
    expected = [[f"{value:0{digits}x}" for value in row] for row in values]
    lines = command.output("minhash", *flags.split(), stdin=TEXT).decode().splitlines()
    assert [line.split(" ") for line in lines] == expected
    records = command.records("minhash", *flags.split(), stdin=TEXT)
    assert [(each["line"], each[key]) for each in records] == list(enumerate(expected, 1))

    (tmp_path / "text").write_bytes(TEXT.removeprefix(BOM))
    brief = ["--seconds=0.05", "--warm-up=0", "--request-bytes=2KB"]
    (report,) = command.records("bench", "minhash", *flags.split(), *brief, tmp_path / "text")
    terms = [value * place for row in values for place, value in enumerate(row, 1)]
    assert report["digest"] == f"{len(terms)} hashes, sum {sum(terms) % 2**64}"


def test_minhash_stops_at_a_bad_line_deep_in_a_chunk(command: Command, tmp_path: Path) -> None:
    words = ["minhash", "--hash-count=4096", "--step=decode=hex"]
    line = command.output(*words, stdin=b"61\n")
    (tmp_path / "in").write_bytes(b"61\n" * 1100 + b"6x\n" + b"61\n" * 600)
    assert "in:1101: " in command.error(*words, tmp_path / "in", output=line * 1100)


def test_many_short_lines_take_little_memory(command: Command) -> None:
    options = command.environment.get("ASAN_OPTIONS", "")
    command.environment["ASAN_OPTIONS"] = f"{options}:quarantine_size_mb=0"
    with command.start("minhash") as running:
        running.send(b"\n" * 60_000)
        assert running.receive().startswith(b"00000000 ")
        assert running.peak_memory_bytes() < 200 << 20


def test_the_server_refuses_options_before_any_input(command: Command) -> None:
    with command.start("minhash", "--band-size=7", stdout=subprocess.DEVNULL) as running:
        status, message = running.wait()
    assert status == 2 and "divide" in message
