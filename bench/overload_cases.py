"""A server that is offered ten times what it can do."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

from programs import HangError, MeasurementError, Server, started
from results import Case, Figure, Goal, Record
from rig import Load, Rig, check_digest
from settings import KIB, MIB

# Each queue holds about a fifth of a second of its load, so that a short run sees it turn over.
QUEUE_MIB = {"cuda": 48, "cpu": 2}
OTHER_MIB = {"max-unsent-bytes": 16, "max-receive-bytes": 128}
CLIENT_CORES = 2
# One thread may fall behind with the GPU's large requests, and its backlog would count as waiting.
SENDERS = {"cuda": 4, "cpu": 1}
WARM_UP_SECONDS = 0.5


@dataclass(frozen=True)
class Flood:
    greedy: Record
    modest: Record
    peak_bytes: int


def costly_load(rig: Rig, service: str) -> Load:
    """Work so heavy for its bytes that gRPC can carry ten times as much of it."""
    if service == "cpu":
        size = rig.settings.overload_bytes
        operation = ["minhash", "--hash-count=16384", "--band-size=512"]
        return Load(operation, rig.inputs.head(4 * size), size, KIB, concurrency=32)
    rows = rig.settings.overload_rows
    operation = ["nearest", "--candidates", str(rig.inputs.phrases(rows, 2))]
    return Load(operation, rig.inputs.phrases(rows, 1), 40 * rows, concurrency=16)


def modest_client(rig: Rig, service: str) -> Record:
    """It fails if one call is refused."""
    return rig.load(service, Load(["hash"], rig.inputs.head(KIB), 256))


def flood(rig: Rig, server: Server, service: str, load: Load, rate: float) -> Flood:
    seconds = rig.settings.overload_seconds
    command = rig.load_command(service, replace(load, concurrency=512), seconds, WARM_UP_SECONDS)
    deadline = time.monotonic() + rig.settings.timeout
    modest, peak = None, 0
    with started([*command, f"--rate={rate}", f"--threads={SENDERS[service]}"]) as greedy:
        while greedy.running():
            if time.monotonic() > deadline:
                raise HangError("the greedy client did not end")
            peak = max(peak, server.peak_bytes())
            if modest is None and server.metric("queue_requests") > load.concurrency:
                modest = modest_client(rig, service)
            time.sleep(0.05)
        assert greedy.popen.stdout
        if not (output := greedy.popen.stdout.read()):
            raise greedy.failure()
    record: Record = json.loads(output)
    rig.raw.append(record)
    if record["errors"].keys() - {"UNAVAILABLE"}:
        raise MeasurementError(f"calls failed: {record['errors']}")
    if modest is None and rig.use_gpu:
        raise MeasurementError("the queue never filled")
    return Flood(record, modest or modest_client(rig, service), peak)


def overload(rig: Rig) -> Iterator[Case]:
    def measure(service: str) -> list[Figure]:
        memory = {"max-queue-bytes": QUEUE_MIB[service]} | OTHER_MIB
        flags = [f"--{flag}={size}MiB" for flag, size in memory.items()]
        flags.append(f"--cpu-threads={max(len(os.sched_getaffinity(0)) - CLIENT_CORES, 1)}")
        load = costly_load(rig, service)
        with rig.own_server(service, flags) as server:
            alone = modest_client(rig, service)
            capacities, sizes, floods = [], [], []
            # The speed of shared cores drifts, so the two loads take turns.
            for _ in range(rig.settings.rounds if service == "cpu" else 1):
                best = rig.load(service, load, length=2)
                capacities.append(best["requests_per_second"])
                sizes.append(server.peak_bytes())
                floods.append(flood(rig, server, service, load, 10 * capacities[-1]))
                check_digest(floods[-1].greedy, best, "the unhurried load")
                check_digest(floods[-1].modest, alone, "the idle server")

        run = sorted(floods, key=lambda each: each.greedy["requests_per_second"])[len(floods) // 2]
        answered, refusals = run.greedy["requests_per_second"], run.greedy.get("refusal_us", {})
        capacity, limits = median(capacities), sum(memory.values())
        growth = (max(each.peak_bytes for each in floods) - sizes[0]) / MIB
        busy, idle = (record["latency_us"]["p50"] for record in (run.modest, alone))
        return [
            Figure(answered, "a second", "peak", capacity, Goal("ratio", 0.9), "answered"),
            *(Figure(us, "µs", suffix=f"{name} of a refusal") for name, us in refusals.items()),
            Figure(growth, "MiB", "limits", limits, Goal("ratio", 1, at_most=True), "memory"),
            Figure(busy, "µs", "idle server", idle, suffix="p50 of the modest client"),
        ]

    for service in QUEUE_MIB if rig.use_gpu else ["cpu"]:
        yield Case(service, partial(measure, service))
