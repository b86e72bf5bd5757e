"""The Unicode steps, against the Python that runs the tests."""

import functools
import random
import sys
import unicodedata

import pytest
from api import Client, failure, make_rows, pb, read_rows
from oracles import CHANGED_IN_16, strip_accents

ORACLE_VERSION = tuple(map(int, unicodedata.unidata_version.split(".")))
SERVER_VERSION = (16, 0, 0)

needs_known_oracle = pytest.mark.skipif(
    not (14, 0, 0) <= ORACLE_VERSION <= SERVER_VERSION,
    reason=f"this Python has Unicode {unicodedata.unidata_version}",
)


STEPS = {
    "upper": ({"upper": {}}, str.upper),
    "lower": ({"lower": {}}, str.lower),
    "casefold": ({"casefold": {}}, str.casefold),
    "strip_accents": ({"strip_accents": {}}, strip_accents),
} | {
    form: (
        {"normalize": {"form": getattr(pb, f"NORMAL_FORM_{form}")}},
        functools.partial(unicodedata.normalize, form),
    )
    for form in ("NFC", "NFD", "NFKC", "NFKD")
}


def encode(text):
    return text.encode("utf-8", "surrogateescape")


def run(client, name, rows, form="offsets"):
    reply = client.call("Transform", input=make_rows(rows, form), steps=[STEPS[name][0]])
    return read_rows(reply.output)


def check(client, name, rows, form="offsets"):
    oracle = STEPS[name][1]
    wrong = [
        (row, got, wanted)
        for row, got in zip(rows, run(client, name, rows, form), strict=True)
        if got != (wanted := encode(oracle(row.decode("utf-8", "surrogateescape"))))
    ]
    assert wrong[:3] == [], f"{len(wrong)} rows differ"


@functools.cache
def assigned():
    """Private use included, and without what differs between the two versions."""
    changed = CHANGED_IN_16 if ORACLE_VERSION < SERVER_VERSION else ""
    everything = map(chr, range(sys.maxunicode + 1))
    return [
        c for c in everything if unicodedata.category(c) not in ("Cn", "Cs") and c not in changed
    ]


@functools.cache
def alphabets():
    """Groups of characters that act on each other."""
    some = [c for c in assigned() if c < "\U00020000" and unicodedata.category(c) != "Co"]
    decomposing = [c for c in some if unicodedata.decomposition(c) and not "가" <= c <= "힣"]
    return [
        some,
        decomposing,
        [part for c in decomposing for part in unicodedata.normalize("NFD", c) if part != c],
        [c for c in some if unicodedata.combining(c)],
        [c for c in some if c.upper() != c or c.lower() != c],
        [c for c in some if len(c.upper()) > 1],
        [*map(chr, range(0x1100, 0x1200)), *"가각힣ㄱㅏ" * 10],
        "aeoAEO \u0300\u0301\u0302\u0308\u0323\u0327\u031b",
        "ΣΣΣσΑα .'\u00ad\u0345\u02b0",
        "\udc80\udc81\udca3\udcc0\udccc\udcce\udce2\udced\udcf0\udcf4\udcff",
    ]


def mixed_rows(seed):
    generator = random.Random(seed)
    rows = []
    for _ in range(3000):
        groups = generator.choices(alphabets(), k=generator.randint(1, 3))
        size = generator.choice([0, 2, 3, 8, 20, 100])
        row = encode("".join(generator.choice(generator.choice(groups)) for _ in range(size)))
        cut = generator.randint(0, len(row))
        rows += [row[:cut], row[cut:]] if generator.random() < 0.2 else [row]
    # Loose bytes may spell a character that only the server knows.
    known = {*assigned(), *map(chr, range(0xDC80, 0xDD00))}
    return [row for row in rows if known.issuperset(row.decode("utf-8", "surrogateescape"))]


def test_the_server_states_its_version(client):
    assert client.call("GetServerInfo").unicode_version == ".".join(map(str, SERVER_VERSION))


@needs_known_oracle
@pytest.mark.parametrize("name", STEPS)
def test_every_code_point(client, name):
    check(client, name, [c.encode() for c in assigned()])


@needs_known_oracle
def test_a_sigma_beside_every_code_point(client):
    check(client, "lower", [f"{c}Σ a{c}Σ aΣ{c} aΣ{c}a".encode() for c in assigned()])


@needs_known_oracle
@pytest.mark.parametrize("name", ["NFC", "NFKC", "strip_accents"])
def test_every_decomposition_composes(client, name):
    forms = {unicodedata.normalize(form, c) for c in assigned() for form in ("NFD", "NFKD")}
    check(client, name, [text.encode() for text in sorted(forms) if len(text) > 1])


@needs_known_oracle
def test_every_pair_of_combining_classes(client):
    marks = [c for c in assigned() if unicodedata.combining(c)]
    one_of_each = {unicodedata.combining(c): c for c in marks}.values()
    check(client, "NFD", [f"a{x}{y}".encode() for x in marks for y in one_of_each])


def test_what_unicode_16_changed(client):
    assert run(client, "upper", ["\u019b\u0264".encode()]) == ["\ua7dc\ua7cb".encode()]
    assert run(client, "lower", ["A\U0001171eΣ".encode()]) == ["a\U0001171eσ".encode()]
    assert run(client, "strip_accents", ["\U0001171e".encode()]) == ["\U0001171e".encode()]


@needs_known_oracle
@pytest.mark.parametrize("name", STEPS)
def test_mixed_rows(client, name):
    check(client, name, mixed_rows(name))


@pytest.mark.parametrize("name", STEPS)
def test_real_text_as_lines_and_cut_anywhere(client, data_dir, name):
    files = [data_dir / "corpus" / "text" / f"{code}-sampled.txt" for code in ("en", "ru", "zh")]
    text = b"".join(path.read_bytes()[:200_000] for path in files)
    check(client, name, text.splitlines(), "lines")
    check(client, name, [text[at : at + 1001] for at in range(0, len(text), 1001)])


def test_a_million_marks(client):
    """Python sorts marks in quadratic time, so the answers are written out."""
    each = 500_000
    row = ("A" + "\u0301\u0316" * each + "Σ").encode()
    below = "\u0316" * each
    answers = {
        "NFD": "A" + below + "\u0301" * each + "Σ",
        "NFC": "\u00c1" + below + "\u0301" * (each - 1) + "Σ",
        "strip_accents": "AΣ",
        "lower": "a" + "\u0301\u0316" * each + "ς",
    }
    assert [name for name in answers if run(client, name, [row]) != [answers[name].encode()]] == []


def test_only_real_growth_counts_against_the_limit(start_server):
    with Client(start_server("--max-response-bytes=100000").address) as client:
        assert run(client, "upper", [b"a" * 90_000]) == [b"A" * 90_000]
        detail = failure("RESOURCE_EXHAUSTED", run, client, "NFKD", ["\ufdfa".encode() * 4000])
        assert (detail.reason, detail.index) == ("INTERMEDIATE_TOO_LARGE", 0)
