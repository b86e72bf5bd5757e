"""The Python package beside the C++ library, on one large column."""

import functools
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from programs import Command, run_for_json
from results import Case, Figure, Goal
from rig import Rig, check_digest

CLIENT = Path(__file__).with_name("column_client.py")
PEER = "the C++ library"


def measure(rig: Rig, transport: str) -> list[Figure]:
    settings = rig.settings
    arguments: Command = [rig.server("auto").address(), transport, rig.inputs.text()]
    arguments = [*arguments, str(settings.column_bytes), rig.inputs.words("words-10k")]
    arguments = [*arguments, str(settings.column_runs)]
    peers = run_for_json([rig.programs / "column-peer", *arguments], 3 * settings.timeout)
    rig.raw += [{"peer": PEER} | peer for peer in peers]
    rates = [peer["bytes"] / peer["seconds"] / 1e9 for peer in peers]
    if importlib.util.find_spec("pyarrow") is None:
        return [
            Figure(rates[0], "GB/s", suffix=f"contains by {PEER} alone: pyarrow is not installed")
        ]

    command: Command = [sys.executable, "-B", CLIENT, rig.programs.parent / "python", *arguments]
    figures = []
    records = run_for_json(command, 3 * settings.timeout)
    rig.raw += records
    bare = records.pop() if transport == "grpc" else None
    for ours, peer, rate in zip(records, peers, rates, strict=True):
        check_digest(ours, peer, PEER)
        our_rate = ours["bytes"] / ours["seconds"] / 1e9
        figures.append(Figure(our_rate, "GB/s", PEER, rate, Goal("ratio", 0.7), ours["operation"]))
    if bare:
        bare_rate = bare["bytes"] / bare["seconds"] / 1e9
        figures.append(Figure(bare_rate, "GB/s", PEER, rates[1], suffix="hash by grpcio alone"))
    return figures


def beside_cpp(rig: Rig) -> Iterator[Case]:
    yield Case("shared memory", functools.partial(measure, rig, "shm"))
    yield Case("gRPC", functools.partial(measure, rig, "grpc"))
