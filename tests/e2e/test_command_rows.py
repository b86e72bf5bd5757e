"""`warpstring transform`, `hash` and `windows`, judged by Python."""

import base64
import random
from collections.abc import Callable
from pathlib import Path

import pytest
import xxhash
from command_process import BOM, Command, assert_same
from server_process import Server

_RNG = random.Random(2)
ROWS = [_RNG.randbytes(size).translate(None, b"\r\n") for size in range(300)]
ENDINGS = [*_RNG.choices([b"\n", b"\r\n"], k=len(ROWS) - 1), b""]


def join(rows: list[bytes]) -> bytes:
    return b"".join(row + ending for row, ending in zip(rows, ENDINGS, strict=True))


TEXT = BOM + join(ROWS)


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def shifted(row: bytes) -> bytes:
    return (int.from_bytes(row) >> 3).to_bytes(len(row))


STEPS: dict[str, Callable[[bytes], bytes]] = {
    "add-bytes=-200": lambda row: bytes((byte - 200) % 256 for byte in row),
    r"translate=a-c\xff,x-z\,": lambda row: row.translate(bytes.maketrans(b"abc\xff", b"xyz,")),
    "upper=ascii": bytes.upper,
    "lower=ascii": bytes.lower,
    "shift-bits=3": shifted,
    "rotate-bits=-8": lambda row: row[1:] + row[:1],
    "lower=ascii encode=hex upper=ascii": lambda row: row.lower().hex().upper().encode(),
    "encode=hex decode=hex": lambda row: row,
    "encode": base64.b64encode,
    "encode=base64url": base64.urlsafe_b64encode,
    "encode=percent encode decode=base64 decode=percent": lambda row: row,
}


@pytest.mark.parametrize("steps", STEPS)
def test_transform_keeps_the_mark_and_each_ending(command: Command, steps: str) -> None:
    output = command.output("transform", *(f"--step={step}" for step in steps.split()), stdin=TEXT)
    assert_same(output, BOM + join([STEPS[steps](row) for row in ROWS]))


@pytest.mark.parametrize(
    ("steps", "line", "expected"),
    [
        ("trim upper", "\u3000straße ", "STRASSE"),
        ("lower", "ΟΔΟΣ", "οδος"),
        ("casefold", "Maß", "mass"),
        ("normalize", "e\u0301\ufb01", "\u00e9\ufb01"),
        ("normalize=nfd", "\u00e9\ufb01", "e\u0301\ufb01"),
        ("normalize=nfkc", "e\u0301\ufb01", "\u00e9fi"),
        ("normalize=nfkd", "\u00e9\ufb01", "e\u0301fi"),
        ("strip-accents collapse-whitespace", " crème \t brûlée", "creme brulee"),
        ("slice=1:-1 reverse", "(né😀)", "😀én"),
        ("slice=-2:", "世界中", "界中"),
        ("reverse-complement", "GATTaca", "tgtAATC"),
        ("encode=percent", "a é", "a%20%C3%A9"),
        ("decode=percent,keep-invalid", "100%", "100%"),
    ],
)
def test_steps_on_text(command: Command, steps: str, line: str, expected: str) -> None:
    flags = [f"--step={step}" for step in steps.split()]
    assert command.output("transform", *flags, stdin=f"{line}\r\n".encode()).decode() == (
        f"{expected}\r\n"
    )


def test_move_bits_and_keep_invalid(command: Command) -> None:
    assert command.output("transform", "--step=move-bits=8,3,-3", stdin=b"\0\xff") == b"\x07\xff"
    keep = "--step=decode=hex,keep-invalid"
    assert command.output("transform", keep, stdin=b"6869\nzz\n") == b"hi\nzz\n"


def test_transform_joins_files_into_one_text(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "in"
    path.write_bytes(BOM + b"a")
    assert command.output("transform", "--step=upper=ascii", path, "-", path) == BOM + b"A\nA"


def test_transform_json_is_exact(command: Command) -> None:
    records = command.records("transform", "--step", "add-bytes=1", stdin=TEXT)
    assert [record["line"] for record in records] == list(range(1, len(ROWS) + 1))
    assert [
        record["text"].encode() if "text" in record else base64.b64decode(record["text_base64"])
        for record in records
    ] == [bytes((byte + 1) % 256 for byte in row) for row in ROWS]


def test_a_bad_line_is_named_after_all_lines_before_it(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "in"
    path.write_bytes(b"6869\n" * 700_000 + b"zz\n" + b"6869\nzz\n" * 400_000)
    message = command.error("transform", "--step=decode=hex", path, output=b"hi\n" * 700_000)
    assert message.startswith(f"warpstring: {path}:700001: ")


@pytest.mark.parametrize(
    ("flags", "reference"),
    [
        ([], xxhash.xxh3_64_hexdigest),
        (["--algorithm=XXH3_64", "--seed=010"], lambda row: xxhash.xxh3_64_hexdigest(row, 10)),
        (
            ["--algorithm=xxHash64", "--seed=0xffffffffffffffff"],
            lambda row: xxhash.xxh64_hexdigest(row, 2**64 - 1),
        ),
        (["--step=upper=ascii"], lambda row: xxhash.xxh3_64_hexdigest(row.upper())),
    ],
)
def test_hash(command: Command, flags: list[str], reference: Callable[[bytes], str]) -> None:
    expected = [reference(row) for row in ROWS]
    assert command.output("hash", *flags, stdin=TEXT).decode() == "\n".join(expected) + "\n"
    assert command.records("hash", *flags, stdin=TEXT) == [
        {"file": "(standard input)", "line": line, "hash": value}
        for line, value in enumerate(expected, 1)
    ]


def test_murmur3_has_eight_digits(command: Command) -> None:
    assert command.output("hash", "--algorithm=murmur3-32", stdin=b"\nhello\n") == (
        b"00000000\n248bfa47\n"
    )
    assert command.output("hash", "--algorithm=Murmur3", "--seed=1", stdin=b"\n") == b"514e28b7\n"


@pytest.mark.parametrize(
    ("flags", "base", "modulus"),
    [
        ([], 257, 2**61 - 1),
        (["--base=256", "--modulus=101"], 256, 101),
        ([f"--base={2**64 - 59}", f"--modulus={2**63}"], 2**64 - 59, 2**63),
    ],
)
def test_windows(command: Command, flags: list[str], base: int, modulus: int) -> None:
    def value(window: bytes) -> str:
        return f"{sum(byte * base**i for i, byte in enumerate(reversed(window))) % modulus:016x}"

    expected = [[value(row[at : at + 5]) for at in range(len(row) - 4)] for row in ROWS]
    words = ["windows", "--window-bytes=5", *flags]
    text = "".join(" ".join(values) + "\n" for values in expected)
    assert_same(command.output(*words, stdin=TEXT), text.encode())
    records = command.records(*words, stdin=TEXT)
    assert [record["hashes"] for record in records] == expected
    assert [record["positions"] for record in records] == [list(range(len(v))) for v in expected]


@pytest.mark.parametrize(
    "words", ["transform --step=encode=hex", "hash", "windows --window-bytes=1"]
)
def test_no_input_gives_no_output(command: Command, words: str) -> None:
    assert command.output(*words.split()) == b""
