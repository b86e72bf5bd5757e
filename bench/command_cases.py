"""`warpstring search` from a file to a file."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from programs import Command, MeasurementError, run_to_file
from results import Case, Figure, Goal, Record
from rig import Rig, check_digest
from settings import MIB


def digest(content: bytes, copies: int = 1) -> str:
    sha = hashlib.sha256()
    for _ in range(copies):
        sha.update(content)
    return f"{copies * len(content)} bytes, SHA-256 {sha.hexdigest()}"


def timed(rig: Rig, command: Command, runs: int, timeout: float) -> tuple[Record, bytes]:
    """The medians of the runs, and what the last one printed."""
    output = rig.inputs.folder / "output"
    try:
        usages = [run_to_file(command, output, timeout) for _ in range(runs)]
        printed = output.read_bytes()
    finally:
        output.unlink(missing_ok=True)
    if not printed:
        raise MeasurementError("the command printed nothing")
    record = {
        "seconds": median(usage.seconds for usage in usages),
        "peak_bytes": median(usage.peak_bytes for usage in usages),
        "digest": digest(printed),
    }
    return record, printed


def search(rig: Rig, service: str, text: Path, runs: int) -> tuple[Record, bytes]:
    command = rig.command(service, *rig.search(), text)
    record, printed = timed(rig, command, runs, 3 * rig.settings.timeout)
    rig.raw.append(record)
    return record, printed


def growth(rig: Rig) -> Iterator[Case]:
    def measure() -> list[Figure]:
        cpu, printed = search(rig, "cpu", rig.inputs.text(), runs=1)
        once, _ = search(rig, "auto", rig.inputs.text(), rig.settings.rounds)
        check_digest(once, cpu, "the CPU")
        with rig.inputs.repeated_text(10) as text:
            tenfold, _ = search(rig, "auto", text, rig.settings.rounds)
        check_digest(tenfold, {"digest": digest(printed, 10)}, "ten times the CPU's is")
        time = Goal("ratio", 11, at_most=True)
        # Peaks differ a little from run to run, with how the calls in flight happen to overlap.
        memory = Goal("ratio", 1.1, at_most=True)
        peaks = tenfold["peak_bytes"] / MIB, once["peak_bytes"] / MIB
        return [
            Figure(tenfold["seconds"], "s", "once", once["seconds"], time, "time"),
            Figure(peaks[0], "MiB", "once", peaks[1], memory, "peak memory"),
        ]

    yield Case("ten times the input", measure)


def beside_grep(rig: Rig) -> Iterator[Case]:
    def measure() -> list[Figure]:
        def run_grep() -> Record:
            words, text = rig.inputs.words("words-10k"), rig.inputs.text()
            timeout = 2 * rig.settings.timeout
            record, printed = timed(rig, ["grep", "-aF", "-f", words, text], 1, timeout)
            return {"seconds": record["seconds"], "digest": digest(printed, copies)}

        copies = 4
        with rig.inputs.repeated_text(copies) as text:
            ours, _ = search(rig, "cuda", text, rig.settings.rounds)
        grep = rig.remembered("grep-once", run_grep)
        check_digest(ours, grep, "grep")
        once = rig.settings.text_bytes / 1e9
        more = {"Input, GB": copies * once, "Ours, s": ours["seconds"]}
        rates = copies * once / ours["seconds"], once / grep["seconds"]
        return [Figure(rates[0], "GB/s", "grep", rates[1], more=more)]

    yield Case("words-10k", measure)
