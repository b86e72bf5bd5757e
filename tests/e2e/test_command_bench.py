"""`warpstring bench` against the real server, the empty service, and servers that go wrong."""

import json
import random
import re
import secrets
import struct
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import grpc
import oracles
import pytest
import xxhash
from api import SERVICE, pb
from command_process import Command, Word
from operator_files import make_identity
from server_process import PATIENCE_SECONDS, Server

Start = Callable[..., Server]
Answer = Callable[[Any, grpc.ServicerContext], Any]

BRIEF = ("--seconds=0.1", "--warm-up=0")
WORDS = [b"ab", b"abc", b"c a", b"\xffb"]
SEARCH = ("search", "-F", *(b"-e" + word for word in WORDS))
_random = random.Random(4)
ROWS = [bytes(_random.choices(b"abc \xff", k=_random.randrange(60))) for _ in range(1500)]
TEXT = b"".join(row + _random.choice([b"\n", b"\r\n"]) for row in ROWS)
# Of the trial before a load on TEXT in one request.
TRIAL_CALLS = 1


def digest(noun: str, terms: Sequence[int]) -> str:
    return f"{len(terms)} {noun}, sum {sum(terms) % 2**64}"


def match_digest(matches: Sequence[oracles.Match]) -> str:
    return digest("matches", [(pattern + 1) * (start + 1) for _, pattern, start, _ in matches])


def cases() -> dict[str, tuple[Sequence[Word], str]]:
    """By name, the words of a run on TEXT and its digest."""
    matches = oracles.search(ROWS, WORDS, "LEFTMOST_LONGEST")
    pairs = [(r, p) for r, row in enumerate(ROWS) for p, word in enumerate(WORDS) if word in row]
    firsts = dict(reversed(pairs))
    fixed = [TEXT[at : at + 7] for at in range(0, len(TEXT) - 6, 7)]
    hexes = [row.hex().encode() for row in ROWS]
    windows = [oracles.windows(row, 5) for row in ROWS]
    found = [
        (r, (match.lastindex or 0) - 1, *match.span())
        for r, row in enumerate(ROWS)
        for match in re.finditer(rb"(a+b)|(c.)", row)
    ]
    masked = [re.sub(rb"a+b|c +", lambda match: b"**" * len(match[0]), row) for row in ROWS]
    reports = {
        "matches": match_digest(matches),
        "rows": digest("rows", [r + 1 for r in firsts]),
        "row-patterns": digest("pairs", [(p + 1) * (r + 1) for r, p in pairs]),
        "first-pattern": match_digest(
            [(r, p, ROWS[r].find(WORDS[p]), 0) for r, p in firsts.items()]
        ),
        "row-counts": digest("matches", [match[0] + 1 for match in matches]),
        "pattern-counts": digest("matches", [match[1] + 1 for match in matches]),
    }
    return {
        **{name: ([*SEARCH, "--report", name], value) for name, value in reports.items()},
        "overlapping": (
            [*SEARCH, "--match-kind=overlapping"],
            match_digest(oracles.search(ROWS, WORDS, "OVERLAPPING")),
        ),
        "regexes": (["search", "-i", "--binary", "-eA+B", "-ec."], match_digest(found)),
        "replace": (
            ["replace", "--step=upper=ascii", "--step=lower=ascii", "-ea+b", "-ec +", "--mask=**"],
            digest("bytes", [(b + 1) * (i + 1) for row in masked for i, b in enumerate(row)]),
        ),
        "transform": (
            ["transform", "--step=encode=hex"],
            digest("bytes", [(b + 1) * (i + 1) for row in hexes for i, b in enumerate(row)]),
        ),
        "hash": (
            ["hash", "--algorithm=xxh64", "--seed=9", "--step=upper=ascii", "--row-bytes=7"],
            digest("hashes", [xxhash.xxh64_intdigest(row.upper(), 9) for row in fixed]),
        ),
        "sha256": (
            ["hash", "--algorithm=sha256"],
            digest("hashes", [sum(struct.unpack("<4Q", sha256(row).digest())) for row in ROWS]),
        ),
        "windows": (
            ["windows", "--window-bytes=5"],
            digest("hashes", [v * (i + 1) for row in windows for i, v in enumerate(row)]),
        ),
    }


CASES = cases()


@pytest.fixture(scope="module")
def text(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("bench") / "text"
    path.write_bytes(TEXT)
    return path


@pytest.fixture(scope="module")
def command(bin_dir: Path) -> Iterator[Command]:
    """Its server has shared memory, at a path short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--shm-socket={folder}/shm"]
        running = Server(bin_dir / "warpstring-server", flags, Path(folder, "log"), {})
        yield Command(bin_dir, running.address)
        assert running.stop() == 0, running.log()


def bench(command: Command, operation: Word, *words: Word) -> Any:
    (report,) = command.records("bench", operation, *BRIEF, *words)
    assert report["errors"] == {} and report["requests"] > 0
    return report


def failing_bench(command: Command, operation: Word, *words: Word) -> tuple[Any, str]:
    result = command.run("bench", operation, *BRIEF, "--json", *words)
    assert result.returncode == 2 and result.stdout, result.stderr
    return json.loads(result.stdout), result.stderr.decode()


@contextmanager
def mock_server(bin_dir: Path, answer: Answer) -> Iterator[Command]:
    """Answers each Search, on a stream too."""

    def stream(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        for request in requests:
            reply = answer(request.search, context)
            kind = "error" if isinstance(reply, pb.ErrorDetail) else "search"
            yield pb.StreamResponse(**{kind: reply})

    def serialize(message: Any) -> Any:
        return message.SerializeToString()

    methods = {
        "GetServerInfo": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b""),
        "Search": grpc.unary_unary_rpc_method_handler(
            answer, pb.SearchRequest.FromString, serialize
        ),
        "Stream": grpc.stream_stream_rpc_method_handler(
            stream, pb.StreamRequest.FromString, serialize
        ),
    }
    with ThreadPoolExecutor(16) as pool:
        server = grpc.server(pool, [grpc.method_handlers_generic_handler(SERVICE, methods)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield Command(bin_dir, f"127.0.0.1:{port}")
        finally:
            server.stop(None).wait()


def going_wrong(calls: list[Any], wrong: Answer) -> Answer:
    """Notes the calls that have rows, and goes wrong on three of them after the trial."""

    def answer(request: Any, context: grpc.ServicerContext) -> Any:
        if request.HasField("input"):
            calls.append(request)
            if 1 <= len(calls) - TRIAL_CALLS <= 3:
                return wrong(request, context)
        return pb.SearchResponse(total=1, rows=[0], pattern_ids=[1], starts=[2], ends=[3])

    return answer


@pytest.mark.parametrize("transport", ["grpc", "stream", "shm"])
@pytest.mark.parametrize("case", CASES)
def test_digest(command: Command, text: Path, case: str, transport: str) -> None:
    words, expected = CASES[case]
    size = {"grpc": "1000", "stream": "1", "shm": "16KiB"}[transport]
    flags = [f"--transport={transport}", f"--request-bytes={size}", "--concurrency=5"]
    report = bench(command, *words, *flags, "--connections=2", "--threads=2", text)
    assert (report["digest"], report["transport"]) == (expected, transport)
    assert sum(report["backends"].values()) == report["requests"]
    assert report["batch_requests"] >= 1
    latency = report["latency_us"]
    assert 0 < latency["p50"] <= latency["p99"] <= latency["p999"] <= latency["max"]


def test_output_areas_grow_for_a_late_request(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "skewed"
    path.write_bytes(b"x" * 19_999 + b"\n" + b"ab\n" * 5000)
    report = bench(command, *SEARCH, "--transport=shm", "--request-bytes=20KB", path)
    assert report["digest"] == "5000 matches, sum 5000"


def test_table_and_standard_input(command: Command) -> None:
    table = command.output("bench", "search", "-F", "b", *BRIEF, stdin=b"abb\n").decode()
    rows = {line[:12].strip(): line[12:] for line in table.splitlines()}
    assert rows["input"] == "4 bytes in 1 request"
    assert rows["load"] == "16 calls in flight, 8 connections, grpc"
    assert (rows["errors"], rows["digest"]) == ("none", "2 matches, sum 5")
    assert "requests/s" in rows["throughput"] and "p99.9" in rows["latency"]


@pytest.mark.parametrize("transport", ["grpc", "stream"])
@pytest.mark.parametrize("rate", [200, 10**8])
def test_every_due_request_is_accounted_for(
    command: Command, text: Path, transport: str, rate: int
) -> None:
    flags = [f"--transport={transport}", f"--rate={rate}", "--concurrency=4", "--seconds=0.3"]
    report = bench(command, "hash", "--request-bytes=100", *flags, text)
    assert report["requests"] + report["unsent"] >= 0.3 * rate - 1
    assert rate == 200 or report["unsent"] > report["requests"]


def test_replicas_with_tls_and_a_token(
    bin_dir: Path, start_server: Start, text: Path, tmp_path: Path
) -> None:
    ca = make_identity(tmp_path, is_authority=True)
    identity = make_identity(tmp_path, ca)
    token = tmp_path / "token"
    token.write_text(secrets.token_urlsafe())
    flags = [f"--tls-cert={identity.cert}", f"--tls-key={identity.key}", f"--token-file={token}"]
    servers = [start_server(*flags), start_server(*flags)]
    command = Command(bin_dir, ",".join(server.address for server in servers))
    words = (*SEARCH, f"--tls-ca={ca.cert}", "--request-bytes=1KB", text)
    for transport in ["grpc", "stream"]:
        report = bench(command, *words, f"--token-file={token}", f"--transport={transport}")
        assert report["digest"] == CASES["matches"][1]
    assert all(server.metrics().total("input_bytes_total") > 0 for server in servers)
    assert "without a token" in command.error("bench", *words)


def test_full_queue_is_waited_out_in_the_trial_and_counted_in_the_load(
    bin_dir: Path, start_server: Start, text: Path
) -> None:
    server = start_server("--max-queue-bytes=16KiB", "--max-batch-delay-us=5000")
    command = Command(bin_dir, server.address)
    report, said = failing_bench(command, *SEARCH, "--request-bytes=4KB", "--concurrency=32", text)
    assert report["digest"] == CASES["matches"][1]
    assert list(report["errors"]) == ["UNAVAILABLE"] and "--max-queue-bytes" in said
    refused = server.metrics().total("requests_total", code="UNAVAILABLE")
    assert 0 < report["errors"]["UNAVAILABLE"] <= refused


def _abort(_request: Any, context: grpc.ServicerContext) -> Any:
    context.abort(grpc.StatusCode.ABORTED, "mishap")


def _hang(_request: Any, context: grpc.ServicerContext) -> Any:
    ended = threading.Event()
    if context.add_callback(ended.set):
        ended.wait(PATIENCE_SECONDS)
    return pb.SearchResponse()


def _reply(**changes: Any) -> Answer:
    fields = {"total": 1, "rows": [0], "pattern_ids": [1], "starts": [2], "ends": [3], **changes}
    return lambda _request, _context: pb.SearchResponse(**fields)


@pytest.mark.parametrize(
    ("transport", "wrong", "code"),
    [
        ("grpc", _abort, "ABORTED"),
        ("stream", _abort, "ABORTED"),
        ("stream", lambda *_: pb.ErrorDetail(code=11, message="mishap"), "OUT_OF_RANGE"),
        ("grpc", _hang, "DEADLINE_EXCEEDED"),
        ("stream", _hang, "DEADLINE_EXCEEDED"),
        ("grpc", _reply(total=2), "WRONG_ANSWER"),
        ("grpc", _reply(starts=[1]), "WRONG_ANSWER"),
        ("stream", _reply(ends=[]), "WRONG_ANSWER"),
    ],
)
def test_errors_are_counted(
    bin_dir: Path, text: Path, transport: str, wrong: Answer, code: str
) -> None:
    calls: list[Any] = []
    # Three calls must fit in the window, however slow the machine.
    flags = ["--seconds=1.2", "--timeout=0.5"] if wrong is _hang else ["--seconds=0.5"]
    with mock_server(bin_dir, going_wrong(calls, wrong)) as command:
        report, said = failing_bench(
            command, *SEARCH, f"--transport={transport}", "--concurrency=1", *flags, text
        )
    assert report["errors"] == {code: 3} and f"3 {code}" in said
    assert report["digest"] == "1 matches, sum 6"
    assert report["requests"] <= len(calls) - TRIAL_CALLS - 3
    # This server gives no set_id.
    assert all(len(call.patterns.id) == 64 and not call.patterns.binary_literals for call in calls)


def test_trial_names_a_bad_line(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "hex"
    path.write_bytes(b"00\n" * 40 + b"0g\n" + b"00\n" * 40)
    for transport in ["grpc", "stream", "shm"]:
        flags = ["--step=decode=hex", "--request-bytes=9", f"--transport={transport}"]
        assert f"{path}:41: " in command.error("bench", "transform", *flags, path)


def test_search_needs_a_server_that_keeps_the_set(
    bin_dir: Path, start_server: Start, text: Path
) -> None:
    command = Command(bin_dir, start_server("--pattern-cache-bytes=0").address)
    said = command.error("bench", *SEARCH, text)
    assert "does not keep" in said and "--pattern-cache-bytes" in said


def test_shm_needs_a_socket(bin_dir: Path, server: Server, text: Path, tmp_path: Path) -> None:
    command = Command(bin_dir, server.address)
    words = ("bench", "hash", "--transport=shm", text)
    assert "started with --shm-socket" in command.error(*words)
    assert f"{tmp_path}/no" in command.error(*words, f"--shm-socket={tmp_path}/no")


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("", "bench --help"),
        ("replace -e cat", "--mask"),
        ("search -Fc cat", "-c"),
        ("search -F cat --report all", "row-counts"),
        ("search -F cat --match-kind any", "overlapping"),
        ("search --set pets --match-kind overlapping", "--set"),
        ("hash --report rows", "only for search"),
        ("hash --request-bytes 2GiB", "--request-bytes"),
        ("hash --row-bytes 0", "--row-bytes"),
        ("hash --row-bytes 1KB", "shorter than --row-bytes"),
        ("hash --concurrency 0", "--concurrency"),
        ("hash --rate nan", "--rate"),
        ("hash --seconds 0", "--seconds"),
        ("hash --transport pigeon", "grpc, stream or shm"),
        ("hash --transport shm --no-shm", "cannot go with --no-shm"),
        ("hash a b", "one file"),
        ("hash /missing/text", "/missing/text: No such file"),
        ("hash /dev/null", "empty"),
        ("hash", "no server answers"),
    ],
)
def test_refusals(bin_dir: Path, tmp_path: Path, words: str, hint: str) -> None:
    offline = Command(bin_dir, f"unix:{tmp_path}/nobody")
    assert hint in offline.error("bench", *words.split(), stdin=b"a line\n")


def test_empty_service(bin_dir: Path, text: Path) -> None:
    program = bin_dir / "empty-service"
    if not program.exists():
        pytest.skip("the benchmarks were not built")
    assert b"--listen" in subprocess.check_output([program, "--help"])
    with subprocess.Popen([program], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr is not None
            line = next(line for line in process.stderr if line.startswith("serving gRPC on "))
            command = Command(bin_dir, line.split()[-1])
            assert command.output("health") == b"SERVING\n"
            for transport in ["grpc", "stream"]:
                for case in ["matches", "transform", "hash", "windows"]:
                    flags = [f"--transport={transport}", "--request-bytes=256"]
                    report = bench(command, *CASES[case][0], *flags, text)
                    assert report["digest"].startswith("0 ")
        finally:
            process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0
