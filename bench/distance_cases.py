"""Nearest through gRPC, beside RapidFuzz."""

import functools
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path

from programs import Command, run_for_json
from results import Case, Figure, Goal, Record
from rig import Rig, check_digest

CLIENT = Path(__file__).with_name("nearest_client.py")
UNIT = "G pairs/s"


def nearest(rig: Rig) -> Iterator[Case]:
    settings = rig.settings

    def run(who: str, rows: int, rounds: int) -> Record:
        files = rig.inputs.phrases(rows, 1), rig.inputs.phrases(settings.nearest_candidates, 2)
        command: Command = [sys.executable, "-B", CLIENT, who, *files]
        numbers = str(settings.nearest_sample), str(rounds)
        (record,) = run_for_json([*command, *numbers], 3 * settings.timeout)
        return record

    @functools.cache
    def on_cpu() -> Record:
        return run(rig.server("cpu").address(), settings.nearest_sample, 1)

    def compare(ours: Record, goal: Goal | None) -> list[Figure]:
        rig.raw.append(ours)
        rate = ours["pairs_per_second"] / 1e9
        if importlib.util.find_spec("rapidfuzz") is None:
            check_digest(ours, on_cpu(), "the CPU")
            return [Figure(rate, UNIT, suffix="RapidFuzz is not installed")]
        name = f"rapidfuzz-{settings.nearest_sample}-{settings.nearest_candidates}"
        peer = rig.remembered(name, lambda: run("rapidfuzz", settings.nearest_sample, 1))
        rig.raw.append({"peer": "RapidFuzz"} | peer)
        check_digest(ours, peer, "RapidFuzz")
        return [Figure(rate, UNIT, "RapidFuzz", peer["pairs_per_second"] / 1e9, goal)]

    def measure() -> list[Figure]:
        ours = run(rig.server("auto").address(), settings.nearest_rows, settings.rounds + 2)
        return compare(ours, Goal("ratio", 15))

    yield Case("10,000 × 1,000,000 rows", measure)
    yield Case("the CPU back end, on the sample", lambda: compare(on_cpu(), None))
