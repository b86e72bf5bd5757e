"""The package beside other things: the manual, generated stubs, pandas, forks and the benchmark."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPSTRING_SERVER", server.address)
    return lambda program: subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_the_manuals_examples(run):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) > 5
    run("\n".join(examples))


def test_beside_generated_stubs(run, tmp_path):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", "--python_out=."]
    subprocess.run([*protoc, *(ROOT / "proto").rglob("*.proto")], cwd=tmp_path, check=True)
    run("""
from warpstring.v1 import hash_pb2
import warpstring as ws
assert hash_pb2.HashRequest(seed=7).SerializeToString()
assert ws.Client().hash(["abc"], "spark_murmur3", seed=42) == [1322437556]
""")


def test_pandas_and_polars_are_not_imported(run):
    run("""
import sys
import numpy as np, pyarrow as pa, warpstring as ws

rows = ["a=1", None, "b", "a=1"]
offsets = pa.py_buffer(np.array([0, 3, 3, 4, 7], np.int32))
buffers = [pa.py_buffer(b"\\x0d"), offsets, pa.py_buffer(b"a=1ba=1")]
arrow = pa.Array.from_buffers(pa.string(), 4, buffers)
client, patterns = ws.Client(), ws.regexes({"label": "(a)"})
for data in (rows, np.array(rows), arrow, arrow.dictionary_encode(), arrow.cast(pa.string_view())):
    client.transform(data, ws.steps.add_bytes(1))
    client.search(data, patterns, groups=True), client.extract(data, patterns)
    client.first_label(data, patterns), client.contains(data, patterns)
    client.hash(data, "md5"), client.minhash(data), client.hash_windows(data, 1)
    client.edit_distance(data, data), client.nearest(data, data), client.dedup(data)
client.multiply([1, None], np.array([2, 3]))
assert not {"pandas", "polars"} & sys.modules.keys()
""")


def test_a_client_made_before_a_fork(run):
    run("""
import multiprocessing, warpstring as ws

client = ws.Client()
def upper(text):
    return client.transform([text], ws.steps.upper())[0]
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(upper, "abc") == ["A", "B", "C"]
""")


def test_the_benchmark(bin_dir, data_dir, tmp_path):
    if not (bin_dir / "hyperscan-peer").exists():
        pytest.skip("the benchmarks are not built")
    command = [sys.executable, "-B", ROOT / "bench/run.py", "python", "--no-gpu", "--quick"]
    results = tmp_path / "results.json"
    subprocess.run(
        [*command, "--bin", bin_dir, "--data", data_dir, "--results", results], check=True
    )
    for case in json.loads(results.read_text()):
        rows = [figure["suffix"] for figure in case["figures"]]
        more = ["hash by grpcio alone"] if case["case"] == "gRPC" else []
        assert rows == ["contains", "hash", "upper", *more]
