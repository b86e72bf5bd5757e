"""Each operation against Python's own answers, whole and in pieces."""

import base64
import collections
import hashlib
import hmac
import inspect
import pickle
import random
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from samples import levenshtein, mapped, present, records, texts

import warpstring as ws
from warpstring import steps

ROWS = texts(80)


@pytest.mark.parametrize(
    ("step", "function"),
    [
        (steps.lower(), str.lower),
        (steps.upper(ascii_only=True), lambda s: s.encode().upper().decode()),
        (steps.casefold(), str.casefold),
        (steps.normalize("NFKD"), lambda s: unicodedata.normalize("NFKD", s)),
        (steps.trim(), str.strip),
        (steps.collapse_whitespace(), lambda s: " ".join(s.split())),
        (steps.slice(1, -2), lambda s: s[1:-2]),
        (steps.slice(0, 0), lambda s: ""),
        (steps.slice(-(10**20)), lambda s: s),
        (steps.reverse(), lambda s: s[::-1]),
        (steps.encode("base64_url"), lambda s: base64.urlsafe_b64encode(s.encode()).decode()),
        (steps.translate(bytes.maketrans(b"ar", b"or")), lambda s: s.replace("a", "o")),
        (steps.replace(r"\d+", ws.mask("#")), lambda s: re.sub(r"\d", "#", s)),
        (
            steps.replace(ws.literals(["warp", "😀"]), ["", b"+"]),
            lambda s: s.replace("warp", "").replace("😀", "+"),
        ),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_steps(each, step, function):
    assert each.transform(ROWS, pickle.loads(pickle.dumps(step))) == mapped(function, ROWS)


@pytest.mark.parametrize(
    ("step", "before", "after"),
    [
        (steps.add_bytes(257), "string0", "tusjoh1"),
        (steps.strip_accents(), "Crème", "Creme"),
        (steps.reverse_complement(), "AACg", "cGTT"),
        (steps.decode("percent", keep_invalid=True), "%zz", "%zz"),
        (steps.shift_bits(4), b"\x12\x34", b"\x01\x23"),
        (steps.rotate_bits(4), b"\x12\x34", b"\x41\x23"),
        (steps.move_bits(8, 3, -3), b"\x00\xff", b"\x07\xff"),
    ],
)
def test_steps_on_known_rows(whole, step, before, after):
    assert whole.transform([None, before], step) == [None, after]


def test_one_step_needs_no_list(each):
    assert each.replace([" ab "], "^a", "x", steps=steps.trim()) == ["xb"]


def test_replacements_with_groups(each):
    def pseudonym(match):
        return f"{match[1]}=u_{hmac.digest(b'key', match[2].encode(), 'sha256').hex()[:6]}"

    regex = r"([a-z0-9]+)=(\d+)"
    for ours, theirs in (
        (ws.rewrite(r"\2:\1"), r"\2:\1"),
        (ws.text("_", group=1), r"_=\2"),
        (ws.pseudonym(b"key", prefix="u_", hex_digits=6, group=2), pseudonym),
    ):
        expected = [row and re.sub(regex, theirs, row) for row in ROWS]
        assert each.replace(ROWS, regex, ours) == expected
    assert "key" not in repr(steps.replace("a", ws.pseudonym(b"key")))


def test_reports(each):
    words, labels = ["warp", "日本", "never", "a1"], ["w", "j", "n", "a"]
    patterns = ws.literals(pa.array(words), labels=labels)
    matches = [
        (number, words.index(m[0]), labels[words.index(m[0])], *m.span())
        for number, row in present(ROWS)
        for m in re.finditer("|".join(words), row)
    ]
    firsts = {m[0]: m for m in sorted(matches, key=lambda m: (-m[1], -m[3]))}
    by_row = collections.Counter(m[0] for m in matches)
    by_pattern = collections.Counter(m[1:3] for m in matches)
    for report, expected in {
        "matches": matches,
        "first_pattern": sorted(firsts.values()),
        "rows": [(row,) for row in by_row],
        "row_patterns": sorted({m[:3] for m in matches}),
        "row_counts": list(by_row.items()),
        "pattern_counts": sorted((*key, count) for key, count in by_pattern.items()),
    }.items():
        assert records(each.search(ROWS, patterns, report=report)) == expected, report
    assert each.first_pattern(ROWS, patterns) == mapped(
        lambda m: m[1], [firsts.get(row) for row in range(len(ROWS))]
    )


def test_search_options(whole):
    def spans(row, patterns, **options):
        found = whole.search([row], patterns, **options)
        return list(zip(found["start"], found["end"], strict=True))

    assert spans("😀a", "a") == [(1, 2)]
    assert spans("😀a", "a", unit="utf16") == [(2, 3)]
    assert spans("😀a".encode(), "a") == [(4, 5)]
    assert spans(" A ab", ws.literals("a", ignore_case=True, whole_word=True)) == [(1, 2)]
    assert spans(" a", "a", steps=[steps.trim()]) == [(0, 1)]
    assert spans(b"\xff" * 3, ws.literals([b"\xff\xff"], match_kind="overlapping")) == [
        (0, 2),
        (1, 3),
    ]
    assert spans(b"\xff", ws.regexes(".", binary=True)) == [(0, 1)]
    assert spans("a", ws.regexes([], binary=True)) == spans("a", ws.literals([])) == []


def test_groups(each):
    regex = r"(a)?(\d|k)=(\d+)"
    found = each.search(ROWS, regex, groups=True)
    matches = [match for _, row in present(ROWS) for match in re.finditer(regex, row)]
    assert found["group_starts"] == [[m.start(g) for g in (1, 2, 3)] for m in matches]
    assert found["group_ends"] == [[m.end(g) for g in (1, 2, 3)] for m in matches]
    assert each.search(ROWS, "(never)", groups=True)["group_ends"] == []


def test_groups_of_several_rules(each):
    rules = ws.regexes(
        {"pair": r"(?P<key>\w+)=(?P<label>\d*)", "x": "(?P<no>x)y", "z": "(?P<key>z)"}
    )
    assert each.extract(["é z", None, "z a=", "-"], rules) == {
        "pattern": [2, None, 0, None],
        "label": ["z", None, "pair", None],
        "key": ["z", None, "a", None],
        "label_": [None, None, "", None],
        "no": [None] * 4,
    }
    with pytest.raises(ValueError, match="capture group"):
        each.extract(["a"], "a")


def test_hashes(each):
    expected = mapped(lambda row: hmac.digest(b"k", row.upper().encode(), "sha256"), ROWS)
    assert each.hash(ROWS, "hmac_sha256", key=b"k", steps=[steps.upper()]) == expected
    assert each.hash(ROWS, "MD-5") == mapped(lambda row: hashlib.md5(row.encode()).digest(), ROWS)
    assert each.hash(["abc"], "spark_murmur3", seed=42) == [1322437556]
    assert each.hash([""]) == [0x2D06800538D394C2]


def test_windows(each):
    assert records(each.hash_windows(ROWS, 2, base=3, modulus=101)) == [
        (number, at, (3 * row[at] + row[at + 1]) % 101)
        for number, row in present(mapped(str.encode, ROWS))
        for at in range(len(row) - 1)
    ]
    assert each.hash_windows(["ATGC", "gcat"], 4, dna=True)["value"] == [12415348535738636339] * 2
    every = each.hash_windows(["ACGTTGCA"], 3, dna=True, seed=0)["value"]
    least = each.hash_windows(["ACGTTGCA"], 3, dna=True, seed=0, minimizer_span=6)["value"]
    halved = each.hash_windows(["ACGTTGCA"], 3, dna=True, seed=0, scaled=2)["value"]
    assert (least, halved) == ([min(every)], [value for value in every if value <= 2**63])


def test_minhash(each):
    rows = ["pack my box with five dozen liquor jugs", None] * 3
    signatures = each.minhash(rows)
    assert (
        mapped(lambda values: values[:3], signatures)
        == [[202168211, 336217204, 311815345], None] * 3
    )
    bands = each.minhash(rows, band_size=13)[4]
    assert len(bands) == 20
    assert bands[:1] == each.hash([np.array(signatures[0][:13], "<u4").tobytes()])
    one_word = each.minhash([" abc "], words=True, seed=5, a=np.array([1]), b=[0])
    assert one_word == [each.hash(["abc"], "murmur3_32", seed=5)]


def test_distances(each):
    others = texts(len(ROWS), seed=2)
    assert each.edit_distance(ROWS, pa.array(others)) == [
        None if None in pair else levenshtein(*pair) for pair in zip(ROWS, others, strict=True)
    ]
    assert each.edit_distance(ROWS, "wärp") == mapped(lambda row: levenshtein(row, "wärp"), ROWS)
    assert each.edit_distance([], []) == each.edit_distance([], "a") == []
    with pytest.raises(ws.InvalidArgumentError, match="left has 2 rows, but right has 1"):
        each.edit_distance(["a", "b"], ["a"])


def nearest_by_python(rows, candidates, top_k, most):
    return [
        (number, candidate, distance)
        for number, row in present(rows)
        for distance, candidate in sorted((levenshtein(row, c), n) for n, c in present(candidates))[
            :top_k
        ]
        if distance <= most
    ]


def test_nearest(each):
    candidates = texts(20, seed=3)
    found = each.nearest(ROWS, candidates, top_k=2, max_distance=9)
    assert records(found) == nearest_by_python(ROWS, candidates, 2, 9)
    assert records(each.nearest(ROWS, [])) == records(each.nearest([], candidates)) == []


def test_nearest_cuts_candidates_that_are_too_many(start_server):
    client = ws.Client(start_server("--max-request-bytes=2KiB").address)
    candidates = texts(400, seed=3)
    found = client.nearest(ROWS[:6], candidates, top_k=3)
    assert records(found) == nearest_by_python(ROWS[:6], candidates, 3, 1000)
    candidates = [None, *["6869"] * 600, "zz"]
    with pytest.raises(ws.InvalidArgumentError, match=r"^candidate 601: "):
        client.nearest([None, "68"], candidates, steps=[steps.decode("hex")])


def test_multiply(each):
    rng = random.Random(1)
    left, right = ([rng.randrange(-(2**31), 2**31) for _ in range(200)] for _ in range(2))
    products = [(a * b + 2**31) % 2**32 - 2**31 for a, b in zip(left, right, strict=True)]
    assert each.multiply(np.array(left), pa.array(right)).tolist() == products
    assert each.multiply([2, None, 3], pa.array([9, 4, 5, None])[1:]) == [8, None, None]
    assert each.multiply([], []) == []
    with pytest.raises(ws.InvalidArgumentError, match="row 1: 2147483648 does not fit"):
        each.multiply([None, 2**31], [1, 1])


def test_an_error_names_the_callers_first_bad_row(each):
    rows = ["6869", None] * 300
    rows[404] = rows[500] = "xyz"
    column = pa.chunked_array([["zz", *rows[:50]], rows[50:]])[1:]
    with pytest.raises(ws.InvalidArgumentError, match=r"^row 404: [^0-9]*\S") as caught:
        each.hash(column, steps=[steps.trim(), steps.decode("hex")])
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.row, error.index, error.reason) == (404, 1, "BAD_ENCODING")
        assert isinstance(error, ValueError) and str(error) == f"row 404: {error.message}"


def test_errors_about_the_request(each):
    with pytest.raises(ws.InvalidArgumentError, match=r"^pattern 1: "):
        each.replace(ROWS, ws.literals(["a", ""]), "")
    with pytest.raises(ws.InvalidArgumentError, match=r"^pattern 1: ") as caught:
        each.contains(ROWS, ws.regexes(["a", "(b"]))
    assert (caught.value.reason, caught.value.index, caught.value.row) == ("BAD_PATTERN", 1, None)
    with pytest.raises(ws.NotFoundError, match=r"^named\('nothing'\): .*no pattern set"):
        each.contains(ROWS, ws.named("nothing"))
    with pytest.raises(ws.OutOfRangeError, match="row 1"):
        each.transform([None, b"a"], steps.move_bits(0, 9, 0))
    with pytest.raises(ValueError, match="algorithm must be one of xxh3_64, "):
        each.hash(ROWS, "sha1")
    with pytest.raises(TypeError, match=r"warpstring\.literals, regexes or named"):
        each.contains(ROWS, ["a", "b"])
    with pytest.raises(TypeError, match=r"steps\.trim\(\)"):
        each.transform(ROWS, steps.trim)
    for refused in lambda: ws.pseudonym("hunter2"), lambda: each.hash(ROWS, key="hunter2"):
        with pytest.raises(TypeError, match=r"^a key must be bytes, not str$"):
            refused()


@pytest.mark.parametrize(
    ("make", "argument", "index"),
    [
        (ws.literals, "pattern 0", 0),
        (lambda bad: ws.literals(["é", bad]), "pattern 1", 1),
        (lambda bad: ws.literals([b"a", bad]), "pattern 1", 1),
        (lambda bad: ws.regexes({"a": "a", bad: "b"}), "label 1", 1),
        (lambda bad: steps.replace(bad, "x"), "pattern 0", 0),
        (lambda bad: steps.replace("x", bad), "the replacement", None),
        (ws.named, "the name", None),
        (ws.rewrite, "the template", None),
        (ws.mask, "the mask", None),
        (lambda bad: ws.pseudonym(b"k" * 16, prefix=bad), "the prefix", None),
    ],
)
@pytest.mark.parametrize("surrogate", [0xD800, 0xDCFF], ids=["high", "escaped byte"])
def test_a_surrogate_in_an_argument_is_named(make, argument, index, surrogate):
    message = f"^character 2 of {argument} is a lone surrogate"
    with pytest.raises(ws.InvalidArgumentError, match=message) as caught:
        make("aé" + chr(surrogate))
    assert (caught.value.reason, caught.value.index) == ("INVALID_UTF8", index)


def test_bytes_find_and_replace_what_is_not_utf8(whole):
    step = steps.replace(ws.literals([b"\xff"]), b"\xfe")
    assert whole.transform(["a\udcffb"], step) == ["a\udcfeb"]


def test_info_and_help(whole):
    info = whole.info()
    assert info.limits["max-request-bytes"] == 128 << 20 and info.backend in ("cpu", "cuda")
    assert whole.is_serving()
    assert list(inspect.signature(whole.count).parameters) == ["data", "patterns", "steps"]
    assert "number of matches" in ws.AsyncClient.count.__doc__
