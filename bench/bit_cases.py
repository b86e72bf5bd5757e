"""EditBits through gRPC, beside a local bit vector."""

from collections.abc import Iterator
from functools import partial

from programs import Command, MeasurementError, run_for_json
from results import Case, Figure, Goal
from rig import Rig
from settings import KIB, MIB

STREAMS = 64
OPS = 1000
# Larger buffers get fewer ops a message, to stay within --max-bit-work-bytes.
MESSAGE_BYTES = 1024 * MIB
SIZES = (4 * KIB, 16 * KIB, 64 * KIB, 128 * KIB, 256 * KIB, MIB, 4 * MIB, 64 * MIB)


def measure(rig: Rig, service: str, streams: int, size: int, goal: Goal | None) -> list[Figure]:
    ops = min(OPS, MESSAGE_BYTES // size)
    # A peer's message takes about as long as its buffer is large, up to that bound.
    messages = rig.settings.bit_messages * 256 * KIB // max(size * ops // OPS, 256 * KIB)
    messages = max(messages // (1 if goal else 3 if streams > 1 else 2), 1)
    numbers = (rig.settings.connections, streams, size, ops, messages)
    command: Command = [
        rig.programs / "bit-bench",
        rig.server(service).address(),
        *map(str, numbers),
    ]
    records = [
        run_for_json(command, rig.settings.timeout)[0]
        for _ in range(rig.settings.rounds if goal else 1)
    ]
    rig.raw += records
    if rig.backend(service) == "cuda" and records[0]["share_on_gpu"] < 1:
        raise MeasurementError("the server with --backend cuda kept buffers on the CPU")
    ours, theirs, batch = (
        sorted(record[name] for record in records)[len(records) // 2]
        for name in ("rate", "peer_rate", "batch_requests")
    )
    peer = "all cores" if streams > 1 else "one core"
    more = {"Messages a batch": batch}
    return [Figure(ours * 1000, "ops/ms", peer, theirs * 1000, goal, more=more)]


def edits(rig: Rig) -> Iterator[Case]:
    judged = partial(measure, rig, "auto", STREAMS, 256 * KIB, Goal("ratio", 2))
    yield Case(f"{STREAMS} streams of 256 KiB, auto", judged)
    for streams, largest in ((STREAMS, 4 * MIB), (1, 64 * MIB)):
        for size in SIZES:
            if size <= min(largest, rig.settings.largest_request_bytes // (streams // 4 or 1)):
                label = f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"
                name = f"{streams} stream{'s' if streams > 1 else ''} of {label}, cuda"
                yield Case(name, partial(measure, rig, "cuda", streams, size, None))
