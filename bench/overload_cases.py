"""A server that is offered ten times what it can do."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from programs import HangError, MeasurementError, Server, started
from results import Case, Figure, Goal, Record
from rig import Load, Rig, check_digest
from settings import KIB, MIB

MEMORY_MIB = {"max-queue-bytes": 64, "max-unsent-bytes": 64, "max-receive-bytes": 256}
WARM_UP = 0.5  # Seconds, in which the queue fills.


def costly_load(rig: Rig, service: str) -> Load:
    """Work so heavy for its bytes that gRPC can carry ten times as much of it."""
    if service == "cpu":
        size = 8 * rig.settings.overload_rows
        return Load(
            ["minhash", "--hash-count=8192", "--band-size=512"],
            rig.inputs.head(size),
            size,
            4 * KIB,
        )
    rows = rig.settings.overload_rows
    operation = ["nearest", "--candidates", str(rig.inputs.phrases(rows, 2))]
    return Load(operation, rig.inputs.phrases(rows, 1), 40 * rows)


def flood(
    rig: Rig, server: Server, service: str, load: Load, rate: float
) -> tuple[Record, Record, int]:
    """Returns the greedy client's record, the modest one's, and the server's peak memory."""
    seconds = rig.settings.overload_seconds
    command = [*rig.load_command(service, load, seconds, WARM_UP), f"--rate={rate}"]
    deadline = time.monotonic() + rig.settings.timeout
    modest, peak = None, 0
    with started(command) as greedy:
        while greedy.running():
            if time.monotonic() > deadline:
                raise HangError("the greedy client did not end")
            peak = max(peak, server.peak_bytes())
            if modest is None and server.metric("queue_requests") > 32:
                modest = modest_load(rig, service)
            time.sleep(0.02)
        assert greedy.popen.stdout
        if not (output := greedy.popen.stdout.read()):
            raise greedy.failure()
    record: Record = json.loads(output)
    rig.raw.append(record)
    if record["errors"].keys() - {"UNAVAILABLE"}:
        raise MeasurementError(f"calls failed: {record['errors']}")
    return record, modest or modest_load(rig, service), peak


def modest_load(rig: Rig, service: str) -> Record:
    """It fails if one call is refused."""
    return rig.load(service, Load(["hash"], rig.inputs.head(KIB), 256))


def overload(rig: Rig) -> Iterator[Case]:
    def measure(service: str) -> list[Figure]:
        flags = [f"--{flag}={size}MiB" for flag, size in MEMORY_MIB.items()]
        with rig.own_server(service, flags) as server:
            load = costly_load(rig, service)
            alone = modest_load(rig, service)
            length = rig.settings.overload_seconds / 2 / rig.settings.seconds
            best = rig.load(service, replace(load, concurrency=24), length)
            capacity, before = best["requests_per_second"], server.peak_bytes()
            greedy, modest, peak = flood(
                rig, server, service, replace(load, concurrency=512), 10 * capacity
            )
        check_digest(greedy, best, "the unhurried load")
        check_digest(modest, alone, "the idle server")
        refusals = greedy.get("refusal_us", {"p50": 0, "p99": 0})
        more = {"Refused": greedy["errors"].get("UNAVAILABLE", 0), "Unsent": greedy["unsent"]}
        return [
            Figure(
                greedy["requests_per_second"],
                "a second",
                "peak",
                capacity,
                Goal("ratio", 0.9),
                "answered",
                more,
            ),
            Figure(refusals["p50"], "µs", suffix="median time to `UNAVAILABLE`"),
            Figure(refusals["p99"], "µs", suffix="its p99"),
            Figure(
                (peak - before) / MIB,
                "MiB",
                "the limits",
                sum(MEMORY_MIB.values()),
                Goal("ratio", 1, at_most=True),
                "memory",
            ),
            Figure(
                modest["latency_us"]["p50"],
                "µs",
                "idle",
                alone["latency_us"]["p50"],
                suffix="the modest client's median",
            ),
        ]

    for service in ("cuda", "cpu") if rig.use_gpu else ("cpu",):
        yield Case(service, partial(measure, service))
