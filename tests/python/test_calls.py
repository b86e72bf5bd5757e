"""Splitting, retries, replicas, pattern sets and shared memory."""

import concurrent.futures
import contextlib
import hashlib
import json
import os
import pickle
import pty
import random
import re
import signal
import socket
import subprocess
import sys
import threading

import grpc
import numpy as np
import pyarrow as pa
import pytest
from proxy import proxy
from samples import WORDS, mapped, texts
from server_process import wait_until

import warpstring as ws
from warpstring import _wire, steps
from warpstring._request_bytes import joined

ROWS = texts(3000)
UPPER = mapped(str.upper, ROWS)
HAS_WORD = mapped(lambda row: "warp" in row, ROWS)
PATIENT = ws.Retry(max_attempts=1000, max_backoff=0.1)


@pytest.fixture
def nowhere():
    """An address of ours at which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def calls(server, method):
    return server.metrics().total("requests_total", method=method, code="OK")


def test_cuts_what_the_server_refuses(start_server):
    server = start_server("--max-request-bytes=8KiB", "--max-response-bytes=8KiB")
    client = ws.Client(server.address)
    assert client.transform(ROWS, steps.upper()) == UPPER
    assert client.minhash(["a"] * 50) == client.minhash(["a"]) * 50
    for size in (9000, 9 << 20):
        with pytest.raises(ws.ResourceExhaustedError, match=r"^row 2: .*--max-request-bytes"):
            client.hash(["a", None, "x" * size, "b"])
    with pytest.raises(ws.ResourceExhaustedError, match="the patterns alone"):
        client.contains(["a", "b"], ws.literals(WORDS * 9))
    assert client.contains(["x" * 6000 + "warp"], ws.literals(WORDS)) == [True]


def test_pieces_travel_side_by_side(server):
    together = threading.Barrier(4, timeout=60)
    with proxy(server.address, lambda *_: together.wait()) as address:
        client = ws.Client(address, piece_bytes=1100, calls_in_flight=4, retry=ws.Retry(1))
        assert client.transform(["a" * 1000] * 8, steps.upper()) == ["A" * 1000] * 8


@pytest.mark.parametrize("code", ["UNAVAILABLE", "RESOURCE_EXHAUSTED"])
def test_retries_a_busy_server(server, code):
    refusals = [2]

    def refuse(method, request, context):
        if refusals[0] > 0:
            refusals[0] -= 1
            context.abort(grpc.StatusCode[code], "busy: RST_STREAM")

    with proxy(server.address, refuse) as address:
        client = ws.Client(address, retry=ws.Retry(max_attempts=3))
        assert client.transform(["a"], steps.upper()) == ["A"]
        refusals[0] = 4
        with pytest.raises(ws.UnavailableError, match="busy"):
            client.hash(["a"])
        assert refusals == [1]


def test_timeout(server):
    over = threading.Event()
    with proxy(server.address, lambda *_: over.wait(60)) as address:
        client = ws.Client(address, piece_bytes=10_000).with_options(timeout=0.2)
        with pytest.raises(TimeoutError, match="did not answer in time"):
            client.hash(ROWS)
        over.set()


def test_an_interrupt_ends_all_pieces(server):
    started, ended = threading.Barrier(3, timeout=60), threading.Semaphore(0)

    def hold(method, request, context):
        over = threading.Event()
        context.add_callback(over.set)
        if started.wait() == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        if over.wait(60):
            ended.release()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with proxy(server.address, hold) as address:
        with pytest.raises(KeyboardInterrupt):
            ws.Client(address, piece_bytes=1000, calls_in_flight=3, timeout=None).hash(ROWS)
        assert all(ended.acquire(timeout=60) for _ in range(3))
    signal.signal(signal.SIGINT, previous)


def test_a_missing_server_fails_at_once(nowhere):
    client = ws.Client(
        nowhere, retry=ws.Retry(initial_backoff=1000, max_backoff=1000), timeout=None
    )
    with pytest.raises(ConnectionError, match="start one with `warpstring-server`"):
        client.hash(["a"])
    client.close()
    with pytest.raises(ws.CancelledError, match="closed"):
        client.hash(["a"])


@pytest.mark.parametrize("address", ["", "host", "http://host:1", "host:0", "a:1,,b:2", []])
def test_bad_addresses(address):
    with pytest.raises(ValueError, match="host:port or unix:PATH"):
        ws.Client(address)


def test_replicas(start_server, nowhere):
    replicas = [start_server(), start_server()]
    client = ws.Client([nowhere, *(each.address for each in replicas)], piece_bytes=3000)
    patterns = ws.literals(WORDS)

    def both_have_answered():
        assert client.contains(ROWS, patterns) == HAS_WORD
        with contextlib.suppress(AssertionError):
            return all(calls(each, "Search") > 5 for each in replicas)

    wait_until(both_have_answered, "both replicas have answered")
    killing = client.with_options(progress=lambda *_: replicas[0].process.kill())
    assert killing.transform(ROWS, steps.upper()) == UPPER


def test_new_clients_start_on_any_replica(server):
    seen = set()
    with (
        proxy(server.address, lambda method, *_: seen.add((method, 0))) as first,
        proxy(server.address, lambda method, *_: seen.add((method, 1))) as second,
    ):
        pickled = pickle.dumps(ws.Client(f"{first}, {second}"))

        def both_were_asked():
            with pickle.loads(pickled) as client:
                client.hash(["a"])
            return {("Hash", 0), ("Hash", 1)} <= seen

        wait_until(both_were_asked, "both replicas were asked")


def test_patterns_travel_once(server):
    sizes = []
    with proxy(server.address, lambda method, request, _: sizes.append(len(request))) as address:
        client = ws.Client(address, piece_bytes=2000)
        patterns, step = ws.literals(WORDS), steps.replace(ws.literals(WORDS[::-1]), "")
        for _ in range(2):
            assert client.contains(ROWS, patterns) == HAS_WORD
            assert client.hash(["warp"], steps=[step]) == client.hash([""])
    assert sum(size > 3000 for size in sizes) == 2


def test_named_sets_have_one_version(start_server, tmp_path):
    replicas = []
    for word in ("warp", "String"):
        (tmp_path / word).mkdir()
        (tmp_path / word / "set.json").write_text(json.dumps({"literals": [word], "labels": ["x"]}))
        replicas.append(start_server(f"--patterns-dir={tmp_path / word}").address)
    client = ws.Client(replicas[0], piece_bytes=3000)
    assert client.info().pattern_sets["set"].pattern_count == 1
    assert client.first_label(ROWS, ws.named("set")) == ["x" if has else None for has in HAS_WORD]

    mixed = ws.Client(replicas, piece_bytes=3000)

    def is_refused():
        try:
            mixed.replace(ROWS, ws.named("set"), "")
        except ws.UnavailableError as error:
            return error.reason == "SET_CHANGED"

    wait_until(is_refused, "two versions were noticed")


def test_shared_memory_carries_rows_and_results(start_server, socket_path, whole):
    server = start_server(f"--shm-socket={socket_path}")
    column = pa.chunked_array([ROWS, ROWS, ROWS[:7]])[5:]
    sizes = []
    with proxy(server.address, lambda method, request, _: sizes.append(len(request))) as address:
        client = ws.Client(address, piece_bytes=16_000, calls_in_flight=3)
        assert client.find_shared_memory() == socket_path
        for operation in (
            lambda c: c.transform(column, steps.upper()),
            lambda c: c.search(column, ws.literals({"w": "warp"})),
            lambda c: c.search(column, "a", report="pattern_counts"),
            lambda c: c.hash(column, "sha256"),
            lambda c: c.hash_windows(column, 2),  # Its result does not fit at first.
            lambda c: c.minhash(column, hash_count=8),
            lambda c: c.edit_distance(column, column),
            lambda c: c.nearest(column, ["warp", ""]),
            lambda c: c.duplicates(column[:400]),
        ):
            assert operation(client).equals(operation(whole))
        assert sorted(sizes)[-3] < 3000  # The salts of `duplicates` are too few to be shared.
        with pytest.raises(ws.InvalidArgumentError, match=r"^row 50000: "):
            client.transform(["6869"] * 50_000 + ["x"], steps.decode("hex"))
        large = ["a" * 100_000, "b" * 30_000]
        assert client.hash_windows(large, 1)["value"] == list("".join(large).encode())


def test_a_long_column_fills_its_regions(start_server, socket_path):
    server = start_server(f"--shm-socket={socket_path}")
    rows = ["warp"] * 20_000 + ["a" * 30] * 5000 + ["warp" * 10_000, None, ""]
    has_word = mapped(lambda row: "warp" in row, rows)
    sizes = []
    with proxy(server.address, lambda method, request, _: sizes.append(len(request))) as address:
        client = ws.Client(address, piece_bytes=16_000, calls_in_flight=2)
        client.find_shared_memory()
        assert client.contains(rows, "warp") == has_word
        assert calls(server, "Search") <= 9  # With 16,000 bytes each, there would be 29.
        assert client.count(rows, "warp") == mapped(lambda row: row.count("warp"), rows)
        assert client.first_pattern(rows, "warp") == [0 if has else None for has in has_word]
        for name in ("md5", "sha256"):
            expected = [row and hashlib.new(name, row.encode()).digest() for row in rows[:-1]]
            assert client.hash(rows[:-1], name) == expected
    assert max(sizes) < 1000
    assert "RESOURCE_EXHAUSTED" not in re.sub(r".* 0\n", "", server.get("/metrics")[1])


@pytest.mark.parametrize("size", [0, (256 << 10) - 4, (256 << 10) - 3, 5 << 20])
def test_a_request_is_its_parts_in_order(size):
    content = random.Random(size).randbytes(size)
    parts = [b"ab", memoryview(b""), np.frombuffer(content, np.uint8).data, b"", b"c"]
    request = joined(parts)
    assert type(request) is bytes and request == b"ab" + content + b"c"
    assert sys.getrefcount(request) <= 2, "it would never be freed"


def test_shared_memory_with_groups(start_server, socket_path, whole):
    client = ws.Client(start_server(f"--shm-socket={socket_path}").address, piece_bytes=16_000)
    client.find_shared_memory()
    regex = r"(a)?(\d|k)=(\d+)"
    assert client.search(ROWS * 2, regex, groups=True) == whole.search(ROWS * 2, regex, groups=True)


def test_a_restart_loses_regions_and_patterns(start_server, socket_path):
    flags = [f"--shm-socket={socket_path}", f"--listen=unix:{socket_path}.grpc"]
    first = start_server(*flags)
    client = ws.Client(f"unix:{socket_path}.grpc", piece_bytes=16_000, retry=PATIENT)
    patterns = ws.literals(WORDS)
    client.find_shared_memory()
    assert client.contains(ROWS * 2, patterns) == HAS_WORD * 2
    first.stop()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        during = pool.submit(client.contains, ROWS * 2, patterns)
        start_server(*flags)
        assert during.result() == HAS_WORD * 2
    assert client.find_shared_memory() == socket_path


def test_a_lost_call_leaves_its_region(start_server, socket_path):
    regions = []

    def lose_one(method, request, context):
        if method == "Transform":
            regions.append(_wire.decode("TransformRequest", request).shared_output.region)
            if len(regions) == 2:
                context.abort(grpc.StatusCode.UNAVAILABLE, "lost")

    with proxy(start_server(f"--shm-socket={socket_path}").address, lose_one) as address:
        client = ws.Client(address, piece_bytes=16_000, calls_in_flight=1)
        client.find_shared_memory()
        assert client.transform(ROWS * 2, steps.upper()) == UPPER * 2
    assert regions[0] == regions[1] != regions[2] == b"" and regions[0] not in regions[3:]
    assert all(regions[3:])


def test_why_there_is_no_shared_memory(start_server, socket_path, server):
    start_server(f"--shm-socket={socket_path}")
    column = pa.array(["a" * 1000] * 9000)
    for choice, cause in (
        (None, "no --shm-socket"),
        (False, "turned off"),
        (socket_path, "belongs to another server"),
        (f"{socket_path}.missing", "No such file"),
    ):
        client = ws.Client(server.address, shared_memory=choice)
        with pytest.raises(ws.UnavailableError, match=cause):
            client.find_shared_memory()
        assert client.transform(column).equals(column)


def test_progress_is_counted_in_order(server):
    seen = []
    client = ws.Client(server.address, piece_bytes=100, progress=lambda *both: seen.append(both))
    client.transform(["x" * 46] * 10)
    assert seen == [(done, 10) for done in range(2, 11, 2)]


@pytest.mark.parametrize("on_terminal", [True, False])
def test_long_work_draws_a_bar_only_on_a_terminal(server, on_terminal):
    program = "import sys, warpstring as ws; ws.Client(sys.argv[1], piece_bytes=1).hash(['a'] * 2)"
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    with proxy(server.address, lambda *_: threading.Event().wait(1.05)) as address:
        subprocess.run([sys.executable, "-c", program, address], stderr=writer, check=True)
    os.write(writer, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
    assert (b"Hash [############............] 50%, 1 of 2 rows" in shown) == on_terminal
    assert shown.endswith(b" \rend") == on_terminal
