"""Whitespace, slices, reversal and the encodings, judged by Python."""

import random
import sys
from pathlib import Path
from typing import Any

import pytest
import xxhash
from api import Client, failure, make_rows, read_rows
from oracles import COMPLEMENTS, ENCODERS, Change, decode, on_text

Fields = dict[str, Any]

SPACES = [chr(code) for code in range(sys.maxunicode + 1) if chr(code).isspace()]
PARTS = [
    *(space.encode() for space in SPACES),
    *(text.encode() for text in ("a", "word", "ACGU", "nry", "é", "世", "😀", "\u200b", "%", "~")),
    *(b"\0", b"\x85", b"\xa0", b"\xc2", b"\xe2\x80", b"\xff", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"),
]


def slicing(start: int | None, stop: int | None) -> tuple[Fields, Change]:
    return {"slice": {"start": start, "stop": stop}}, on_text(lambda text: text[start:stop])


STEPS: dict[str, tuple[Fields, Change]] = {
    "trim": ({"trim": {}}, on_text(str.strip)),
    "collapse": ({"collapse_whitespace": {}}, on_text(lambda text: " ".join(text.split()))),
    "reverse": ({"reverse": {}}, on_text(lambda text: text[::-1])),
    "complement": ({"reverse_complement": {}}, lambda row: row.translate(COMPLEMENTS)[::-1]),
    "add": ({"add_bytes": {"delta": 1}}, lambda row: bytes((byte + 1) % 256 for byte in row)),
    "upper": ({"upper": {"ascii_only": True}}, bytes.upper),
    **{
        f"slice[{start}:{stop}]": slicing(start, stop)
        for start, stop in [(None, None), (None, 0), (3, None), (-9, -2), (2, 40), (-(2**31), -1)]
    },
    **{name: ({"encode": {"encoding": name}}, encode) for name, encode in ENCODERS.items()},
}


def mixed_rows(seed: int, count: int) -> list[bytes]:
    generator = random.Random(seed)
    sizes = generator.choices([0, 1, 2, 5, 12, 40, 300], k=count)
    return [b"".join(generator.choices(PARTS, k=size)) for size in sizes]


def transform(client: Client, rows: list[bytes], *steps: Fields) -> list[bytes]:
    return read_rows(client.call("Transform", input=make_rows(rows), steps=steps).output)


@pytest.mark.parametrize("name", STEPS)
def test_step_agrees_with_python(client: Client, name: str) -> None:
    step, oracle = STEPS[name]
    rows = [bytes(range(256)), *mixed_rows(1, 1500)]
    assert transform(client, rows, step) == [oracle(row) for row in rows]


def test_random_chains(client: Client) -> None:
    generator = random.Random(2)
    for seed in range(40):
        names = generator.choices(list(STEPS), k=4)
        expected = rows = mixed_rows(seed, 40)
        for name in names:
            expected = [STEPS[name][1](row) for row in expected]
        assert transform(client, rows, *(STEPS[name][0] for name in names)) == expected, names


@pytest.mark.parametrize("name", ["collapse", "reverse", "slice[-9:-2]"])
def test_every_code_point(client: Client, name: str) -> None:
    step, oracle = STEPS[name]
    text = "".join(map(chr, range(sys.maxunicode + 1)))
    rows = [text[at : at + 999].encode(errors="surrogatepass") for at in range(0, len(text), 999)]
    assert transform(client, rows, step) == [oracle(row) for row in rows]


@pytest.mark.parametrize("language", ["en", "ru", "zh"])
def test_real_text(client: Client, data_dir: Path, language: str) -> None:
    text = (data_dir / f"corpus/text/{language}-sampled.txt").read_bytes()
    rows = [text, *text.splitlines(keepends=True)[:2000]]
    for name in ("trim", "collapse", "reverse", "slice[3:None]"):
        step, oracle = STEPS[name]
        assert transform(client, rows, step) == [oracle(row) for row in rows], name


@pytest.mark.parametrize("encoding", ENCODERS)
def test_decode_reads_what_python_writes(client: Client, encoding: str) -> None:
    rows = [bytes(range(256)), *mixed_rows(3, 300)]
    encoded = [ENCODERS[encoding](row) for row in rows]
    unpadded = [row.rstrip(b"=") for row in encoded]
    assert transform(client, encoded + unpadded, {"decode": {"encoding": encoding}}) == rows * 2


@pytest.mark.parametrize(
    ("encoding", "alphabet"),
    [
        ("ENCODING_BASE64", b"AQgzAQgz+/+/==-\n"),
        ("ENCODING_PERCENT", b"%%09aFg+\xff"),
    ],
)
def test_bad_rows_stay_or_fail_the_call(client: Client, encoding: str, alphabet: bytes) -> None:
    def oracle(row: bytes) -> bytes:
        decoded = decode(row, encoding)
        return row if decoded is None else decoded

    generator = random.Random(4)
    rows = [bytes(generator.choices(alphabet, k=generator.randrange(10))) for _ in range(20_000)]
    keep = {"decode": {"encoding": encoding, "keep_invalid": True}}
    assert transform(client, rows, keep) == [oracle(row) for row in rows]

    good = [row for row in rows if oracle(row) != row]
    undone = [{"add_bytes": {"delta": 1}}, {"add_bytes": {"delta": -1}}]
    steps = [*undone, {"decode": {"encoding": encoding}}]
    detail = failure("INVALID_ARGUMENT", transform, client, [*good, b"secret %", b"%"], *steps)
    assert (detail.reason, detail.row, detail.index) == ("BAD_ENCODING", len(good), 2)
    assert "secret" not in detail.message


def test_steps_come_before_other_operations(client: Client) -> None:
    rows = make_rows([b"%20disk%C2%A0%09full", b"disk+full"])
    steps = [{"decode": {"encoding": "ENCODING_PERCENT"}}, {"collapse_whitespace": {}}]
    found = client.call("Search", input=rows, steps=steps, patterns={"literals": ["k f"]})
    assert (list(found.rows), list(found.starts)) == ([0], [3])
    hashes = client.call("Hash", input=rows, steps=steps).values
    assert list(hashes) == [xxhash.xxh3_64_intdigest(row) for row in (b"disk full", b"disk+full")]
