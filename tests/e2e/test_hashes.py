"""Hash's algorithms, the selection of windows and MinHash, beside other libraries and vectors."""

import base64
import itertools
import random
import struct

import hash_oracles
import oracles
import pytest
from api import FORMS, Client, failure, make_rows, pb
from hash_oracles import vectors

# Back to back, these also start at every alignment.
SIZES = (*range(140), 239, 240, 241, 255, 256, 257, 1023, 1024, 1025, 20_001)
ROWS = [random.Random(size).randbytes(size) for size in SIZES]
_dice = random.Random(7)
DNA = [
    bytes(_dice.choices(b"ACGTacgtNU", [60] * 4 + [10] * 4 + [1, 1], k=size))
    for size in (0, 3, 20, 21, 22, 31, 45, 700, 5000)
] + [b"A" * 90, b"AT" * 45, b"N" * 40]
TEXTS = [
    b"",
    b"x",
    b"pack my box with five dozen liquor jugs",
    " Съешь  же\tещё этих\u00a0мягких 😀 французских\u3000булок да выпей чаю ".encode(),
    b"cut \xe2\x82 stray \xff\x80 nul \x00 and \x1c more words than a shingle \xf0\x9f",
    b"a" * 24,
    b"ab" * 13,
    bytes(_dice.choices(b"abcdefg  ", k=600)),
]


def hashes(client, algorithm, rows, **fields):
    reply = client.call(
        "Hash", input=make_rows(rows, "offsets"), algorithm=f"HASH_ALGORITHM_{algorithm}", **fields
    )
    if not (size := reply.digest_size):
        assert not reply.digests
        return list(reply.values)
    assert not reply.values
    return [reply.digests[at : at + size] for at in range(0, len(reply.digests), size)]


def windows(client, rows, **fields):
    reply = client.call("HashWindows", input=make_rows(rows), **fields)
    pairs = list(zip(reply.positions, reply.values, strict=True))
    assert reply.row_offsets[-1] == len(pairs)
    return [pairs[begin:end] for begin, end in itertools.pairwise(reply.row_offsets)]


def min_hashes(client, rows, form="blobs", **fields):
    reply = client.call("MinHash", input=make_rows(rows, form), **fields)
    assert not (reply.signatures if fields.get("band_size") else reply.bands)
    values, size = [*reply.signatures, *reply.bands], reply.values_per_row
    return [values[at : at + size] for at in range(0, len(values), size)]


@pytest.mark.parametrize(
    ("algorithm", "fields"),
    [
        *(
            (name, {"seed": seed})
            for name in ("MURMUR3_32", "MURMUR3_128", "SPARK_MURMUR3")
            for seed in (0, 42, 2**32 - 1)
        ),
        *((name, {}) for name in ("CRC32C", "MD5", "SHA256")),
        *(("HMAC_SHA256", {"key": ROWS[size]}) for size in (1, 32, 64, 65, 131)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_length(client, algorithm, fields):
    expected = [hash_oracles.row_hash(algorithm, row, **fields) for row in ROWS]
    assert hashes(client, algorithm, ROWS, **fields) == expected


def test_spark_gives_its_documented_value(client):
    assert hashes(client, "SPARK_MURMUR3", [b"abc"], seed=42) == [1322437556]


def test_no_rows_still_tell_the_sizes(client):
    assert client.call("Hash", algorithm="HASH_ALGORITHM_MD5").digest_size == 16
    assert client.call("MinHash", band_size=13).values_per_row == 20


def test_published_hashes(client, data_dir):
    def one(algorithm, case, **fields):
        return hashes(client, algorithm, [bytes.fromhex(case["input_hex"])], **fields)[0]

    for case in vectors(data_dir, "sha256"):
        assert one("SHA256", case).hex() == case["digest_hex"]
    for case in vectors(data_dir, "crc32c"):
        assert one("CRC32C", case) == int(case["crc"], 16)
    for case in vectors(data_dir, "xxhash"):
        seed = int(case["seed"], 16)
        assert one(case["algorithm"].upper(), case, seed=seed) == int(case["hash"], 16)
    for case in vectors(data_dir, "murmur3"):
        if case["algorithm"] == "x86_32":
            assert one("MURMUR3_32", case, seed=case["seed"]) == int(case["hash"], 16)
        else:
            expected = struct.pack("<2Q", int(case["h1"], 16), int(case["h2"], 16))
            assert one("MURMUR3_128", case, seed=case["seed"]) == expected


@pytest.mark.parametrize(
    ("method", "fields", "field"),
    [
        ("Hash", {"algorithm": "HASH_ALGORITHM_HMAC_SHA256"}, "key"),
        ("Hash", {"algorithm": "HASH_ALGORITHM_SHA256", "key": b"k"}, "key"),
        ("Hash", {"algorithm": "HASH_ALGORITHM_CRC32C", "seed": 1}, "seed"),
        ("Hash", {"algorithm": "HASH_ALGORITHM_MURMUR3_128", "seed": 2**32}, "seed"),
        ("HashWindows", {"dna": {}}, "window_bytes"),
        ("HashWindows", {"window_bytes": 3, "minimizer_span": 0}, "minimizer_span"),
        ("HashWindows", {"window_bytes": 3, "scaled": -1}, "scaled"),
        ("MinHash", {"shingle_size": -1}, "shingle_size"),
        ("MinHash", {"hash_count": -1}, "hash_count"),
        ("MinHash", {"band_size": 7}, "band_size"),
        ("MinHash", {"a": [1, 2], "b": [1]}, "b"),
    ],
)
def test_refusals_name_the_field(client, method, fields, field):
    assert failure("INVALID_ARGUMENT", client.call, method, **fields).field == field


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_key_reaches_no_log_label_or_error(start_server, log_format):
    key = b"correct-horse-battery-staple"
    server = start_server(f"--log-format={log_format}", "--max-row-bytes=1KiB")
    good = {"algorithm": "HASH_ALGORITHM_HMAC_SHA256", "key": key, "input": make_rows([b"row"])}
    mistakes = [
        ("INVALID_ARGUMENT", {"seed": 1}),
        ("INVALID_ARGUMENT", {"algorithm": "HASH_ALGORITHM_MD5"}),
        ("INVALID_ARGUMENT", {"algorithm": 99}),
        ("INVALID_ARGUMENT", {"steps": [{"decode": {"encoding": "ENCODING_HEX"}}]}),
        ("RESOURCE_EXHAUSTED", {"input": make_rows([bytes(2000)])}),
        ("NOT_FOUND", {"shared_output": {"region": bytes(16), "size": 64}}),
    ]
    with Client(server.address) as client:
        assert len(client.call("Hash", **good).digests) == 32
        said = [failure(code, client.call, "Hash", **good | bad) for code, bad in mistakes]
        cut_short = pb.HashRequest(**good).SerializeToString()[:-1]
        path = "/warpstring.v1.StringService/Hash"
        said.append(failure("INVALID_ARGUMENT", client.call_raw, path, cut_short))
        messages = [pb.StreamRequest(hash=good | bad) for _, bad in mistakes]
        said += [reply.error for reply in client.stub.Stream(iter(messages))]
        assert len(said) == 2 * len(mistakes) + 1 and all(detail.reason for detail in said)
        said.append(client.call("GetServerInfo"))
    metrics = server.get("/metrics")[1]
    assert server.stop() == 0
    everything = f"{said}{metrics}{server.log()}"
    for spelling in key[:9].decode(), key[:9].hex(), base64.b64encode(key[:9]).decode():
        assert spelling not in everything


@pytest.mark.parametrize("width", [1, 4, 16, 21, 31, 32, 33, 51])
def test_dna_windows(client, width):
    for dna in {}, {"seed": 0}:
        expected = [hash_oracles.dna_windows(row, width, **dna) for row in DNA]
        assert windows(client, DNA, window_bytes=width, dna=dna) == expected


def test_both_strands_give_one_hash(client):
    found = windows(client, [b"ATGC", b"GCAT"], window_bytes=4, dna={})
    assert found == [[(0, 12415348535738636339)]] * 2


@pytest.mark.parametrize("span", [1, 2, 11, 300])
def test_minimizers(client, span):
    dna = [hash_oracles.minimizers(hash_oracles.dna_windows(row, 21), span) for row in DNA]
    assert windows(client, DNA, window_bytes=21, dna={}, minimizer_span=span) == dna
    every = [list(enumerate(oracles.windows(row, 3, modulus=11))) for row in DNA]
    found = windows(client, DNA, window_bytes=3, polynomial={"modulus": 11}, minimizer_span=span)
    assert found == [hash_oracles.minimizers(row, span) for row in every]


@pytest.mark.parametrize("scale", [1, 2, 30])
def test_scaled(client, scale):
    dna = [hash_oracles.scaled(hash_oracles.dna_windows(row, 21), scale) for row in DNA]
    assert windows(client, DNA, window_bytes=21, dna={}, scaled=scale) == dna
    every = [list(enumerate(oracles.windows(row, 12))) for row in DNA]
    expected = [hash_oracles.scaled(row, scale) for row in every]
    assert windows(client, DNA, window_bytes=12, scaled=scale) == expected


def test_scaled_dna_is_what_sourmash_keeps(client, data_dir):
    sketch = pytest.importorskip("sourmash").MinHash(n=0, ksize=31, scaled=100)
    genome = b"".join((data_dir / "corpus/dna/chloroplast.fa").read_bytes().splitlines()[1:])
    sketch.add_sequence(genome.decode(), force=True)
    (found,) = windows(client, [genome], window_bytes=31, dna={}, scaled=100)
    assert {value for _, value in found} == set(sketch.hashes) and len(found) > 1000


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"band_size": 13},
        {"shingle_size": 1, "hash_count": 1, "seed": 0},
        {"shingle_size": 5, "hash_count": 33, "seed": 2**32 - 1},
        {"words": True, "hash_count": 20},
        {"words": True, "shingle_size": 2, "hash_count": 8, "band_size": 8},
        {"a": [1, 2**32 - 1, 0], "b": [0, 2**32 - 1, 5]},
        {"a": [3, 4], "b": [5, 6], "seed": 0, "band_size": 1},
    ],
    ids=str,
)
def test_min_hash(client, fields):
    assert min_hashes(client, TEXTS, **fields) == hash_oracles.min_hashes(TEXTS, **fields)


@pytest.mark.parametrize("form", FORMS)
def test_min_hash_of_the_contract_after_a_step(client, form):
    rows = [b"Pack my box with FIVE dozen liquor jugs"]
    (values,) = min_hashes(client, rows, form, steps=[{"lower": {"ascii_only": True}}])
    assert len(values) == 260 and values[:3] == [202168211, 336217204, 311815345]


def test_published_min_hashes(client, data_dir):
    for case in vectors(data_dir, "minhash"):
        row = bytes.fromhex(case["input_hex"]) * case["repeat"]
        fields = {key: case[key] for key in ("seed", "a", "b")}
        (values,) = min_hashes(client, [row], shingle_size=case["width"], **fields)
        assert values == [int(value, 16) for value in case["expected"]], case["name"]


def test_a_stream_gives_what_calls_give(client):
    requests = [
        ("Hash", "hash", {"algorithm": "HASH_ALGORITHM_HMAC_SHA256", "key": b"one"}),
        ("Hash", "hash", {"algorithm": "HASH_ALGORITHM_HMAC_SHA256", "key": b"two"}),
        ("HashWindows", "hash_windows", {"window_bytes": 9, "dna": {}, "minimizer_span": 4}),
        ("MinHash", "min_hash", {}),
        ("MinHash", "min_hash", {"band_size": 2}),
        ("MinHash", "min_hash", {"seed": 1}),
    ] * 3
    rows = {"input": make_rows(DNA)}
    messages = [pb.StreamRequest(**{name: fields | rows}) for _, name, fields in requests]
    replies = client.stub.Stream(iter(messages))
    for (method, name, fields), reply in zip(requests, replies, strict=True):
        streamed, called = getattr(reply, name), client.call(method, **fields, **rows)
        streamed.ClearField("execution")
        called.ClearField("execution")
        assert streamed == called
