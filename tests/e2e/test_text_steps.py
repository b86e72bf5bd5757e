"""Whitespace, slices, reversal and the encodings, judged by Python."""

import base64
import binascii
import random
import re
import sys
import urllib.parse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import xxhash
from api import Client, failure, make_rows, read_rows

Fields = dict[str, Any]
Change = Callable[[bytes], bytes]

SPACES = [chr(code) for code in range(sys.maxunicode + 1) if chr(code).isspace()]
PARTS = [
    *(space.encode() for space in SPACES),
    *(text.encode() for text in ("a", "word", "ACGU", "nry", "é", "世", "😀", "\u200b", "%", "~")),
    *(b"\0", b"\x85", b"\xa0", b"\xc2", b"\xe2\x80", b"\xff", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"),
]
COMPLEMENTS = bytes.maketrans(
    b"ACGTURYSWKMBDHVNacgturyswkmbdhvn", b"TGCAAYRSWMKVHDBNtgcaayrswmkvhdbn"
)
ENCODERS: dict[str, Change] = {
    "ENCODING_UNSPECIFIED": base64.b64encode,
    "ENCODING_BASE64": base64.b64encode,
    "ENCODING_BASE64_URL": base64.urlsafe_b64encode,
    "ENCODING_HEX": binascii.hexlify,
    "ENCODING_PERCENT": lambda row: urllib.parse.quote(row, safe="").encode(),
}


def on_text(change: Callable[[str], str]) -> Change:
    return lambda row: change(row.decode(errors="surrogateescape")).encode(errors="surrogateescape")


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


def from_base64(row: bytes) -> bytes:
    valid = re.fullmatch(rb"([A-Za-z+/]{4})*([A-Za-z+/]{2}(==)?|[A-Za-z+/]{3}=?)?", row)
    return base64.b64decode(row + b"==") if valid else row


def from_percent(row: bytes) -> bytes:
    return row if re.search(rb"%(?![0-9a-fA-F]{2})", row) else urllib.parse.unquote_to_bytes(row)


@pytest.mark.parametrize(
    ("encoding", "alphabet", "oracle"),
    [
        ("ENCODING_BASE64", b"AQgzAQgz+/+/==-\n", from_base64),
        ("ENCODING_PERCENT", b"%%09aFg+\xff", from_percent),
    ],
)
def test_bad_rows_stay_or_fail_the_call(
    client: Client, encoding: str, alphabet: bytes, oracle: Change
) -> None:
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
