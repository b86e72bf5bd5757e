"""Small requests to a server: their rate, their latency, and how they are batched."""

import functools
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Literal

from bulk_cases import beside_empty
from programs import MeasurementError, started, wait_until
from results import Case, Figure, Goal, Record
from rig import Load, Rig, check_digest
from settings import KIB, MIB


def rates(rig: Rig) -> Iterator[Case]:
    def measure(transport: Literal["grpc", "stream"], calls: int, share: float) -> list[Figure]:
        load = Load(rig.search(), rig.inputs.head(MIB), 256, "lines", transport, calls)
        ours, empty = (
            median(record["requests_per_second"] for record in runs)
            for runs in beside_empty(rig, "cuda", load)
        )
        return [Figure(ours, "a second", "empty service", empty, Goal("ratio", share))]

    yield Case("unary", partial(measure, "grpc", rig.settings.unary_concurrency, 0.85))
    yield Case("stream", partial(measure, "stream", rig.settings.stream_concurrency, 0.7))


def heavy_loads(rig: Rig) -> dict[str, Callable[[], Load]]:
    """Each fills the GPU in another way. Their results fit the default --max-response-bytes."""
    inputs, size = rig.inputs, rig.settings.skew_bytes
    windows = ["windows", "--window-bytes", "5"]

    def overlapping(longest: int, report: str, request: int, row: int, calls: int) -> Load:
        search = ["search", "-F", "-f", str(inputs.runs_of_a(1, longest))]
        search += ["--match-kind=overlapping", f"--report={report}"]
        return Load(search, inputs.only_a(request), request, row, "shm", calls)

    def nearest() -> Load:
        # About T10's pairs, but with fewer candidates, since those would fill gRPC instead.
        count = rig.settings.nearest_candidates // 10
        operation = ["nearest", "--candidates", str(inputs.phrases(count, 2))]
        return Load(operation, inputs.phrases(count, 1), 24 * count, "lines", "shm", 3)

    return {
        "windows of lines": lambda: Load(
            windows, inputs.head(size // 16), size // 16, "lines", "shm", 8
        ),
        "windows of 16 MiB rows": lambda: Load(
            windows, inputs.head(size // 4), size // 4, size // 4, "shm", 3
        ),
        "4 matches a byte in 1 KiB rows": lambda: overlapping(4, "matches", size // 64, KIB, 8),
        "a match a byte in 8 MiB rows": lambda: overlapping(1, "matches", size // 8, size // 8, 4),
        "counting 64 matches a byte in 16 MiB rows": lambda: overlapping(
            64, "pattern-counts", size // 4, size // 4, 8
        ),
        "MinHash of 64 MiB rows": lambda: Load(
            ["minhash"], inputs.head(size), size, size, "shm", 8
        ),
        "MinHash with 16,384 values of 1 MiB rows": lambda: Load(
            ["minhash", "--hash-count", "16384"],
            inputs.head(size // 64),
            size // 64,
            size // 64,
            "shm",
            8,
        ),
        "Nearest of 100,000 rows": nearest,
        "words-10k in 64 MiB rows": lambda: Load(
            rig.search(), inputs.head(size), size, size, "shm", 8
        ),
    }


def latency(rig: Rig) -> Iterator[Case]:
    timeout = rig.settings.timeout

    def one_call() -> Load:
        # Handing over the words would take dozens of calls first, each of them slow under load.
        return Load(["search", "--set", "words-10k"], rig.inputs.head(16 * KIB), 256)

    def percentile(runs: list[Record], name: str) -> float:
        return float(median(record["latency_us"][name] for record in runs))

    @functools.cache
    def idle() -> tuple[list[Record], list[Record]]:
        return beside_empty(rig, "cuda", one_call())

    def measure_idle() -> list[Figure]:
        ours, empty = (percentile(runs, "p50") for runs in idle())
        return [Figure(ours, "µs", "empty service", empty, Goal("excess", 100, at_most=True))]

    def measure_beside(make_load: Callable[[], Load]) -> list[Figure]:
        empty = percentile(idle()[1], "p99")
        heavy, server = make_load(), rig.server("cuda")
        done = partial(server.metric, "input_bytes_total")
        # Its first requests only find out how large the results are.
        steady = done() + 4 * heavy.request_bytes
        with started(rig.load_command("cuda", heavy, seconds=3600, warm_up=0)) as other:
            wait_until(lambda: done() >= steady or not other.running(), "the other client", timeout)
            before = done()
            record = rig.load("cuda", one_call(), length=2)
            if not other.running():
                raise other.failure()
            if done() < before + heavy.request_bytes and rig.use_gpu:
                raise MeasurementError("the other client made no progress")
        wait_until(lambda: server.metric("queue_requests") == 0, "the queue to empty", timeout)
        check_digest(record, rig.hyperscan(one_call().text, "words-10k", "lines"), "Hyperscan")
        goal = Goal("excess", 5000, at_most=True)
        return [Figure(record["latency_us"]["p99"], "µs", "empty service", empty, goal)]

    yield Case("median on an idle server", measure_idle)
    for name, make_load in heavy_loads(rig).items():
        yield Case(f"p99 beside {name}", partial(measure_beside, make_load))


def batching(rig: Rig) -> Iterator[Case]:
    def measure(service: str) -> list[Figure]:
        text, server = rig.inputs.head(4 * MIB), rig.server(service)
        peer = rig.hyperscan(text, "words-10k", "lines")
        parts = ("batch_requests_sum", "batch_requests_count")
        before = {part: server.metric(part) for part in parts}
        record = rig.load(service, Load(rig.search(), text, KIB, concurrency=64))
        requests, batches = (server.metric(part) - before[part] for part in parts)
        check_digest(record, peer, "Hyperscan")
        more = {"Requests a batch": requests / batches}
        return [Figure(record["requests_per_second"], "a second", more=more)]

    for service in ("cuda", "cpu"):
        yield Case(service, partial(measure, service))
