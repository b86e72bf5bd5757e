"""The tool's command line and summary."""

import argparse
import os
import random
import tempfile
import textwrap
from pathlib import Path

from server_process import PATIENCE_SECONDS, Server

from . import memory
from .patterns import write_named_sets
from .requests import MIB
from .run import Outcome, run
from .worker import Settings

_ABOUT = """Starts a server, and sends it every operation in every form, with cancels, short
deadlines, disconnects and malformed requests. Checks each answer, the server's counts and its
memory. Arguments after -- go to the server."""


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="stress", description=_ABOUT)
    workers = max(1, len(os.sched_getaffinity(0)) * 5 // 8)
    add = parser.add_argument
    add("--seconds", type=float, default=60, help="how long to run (60)")
    add("--seed", type=int, default=random.randrange(10_000), help="by default a new one")
    add("--backend", default="auto", choices=["auto", "cuda", "cpu"], help="the server's (auto)")
    add("--workers", type=int, default=workers, help=f"client processes ({workers})")
    add("--cores", type=float, help="slow down so that server and clients use only this many")
    add("--request-mib", type=float, default=24, help="about the largest request (24)")
    add("--patience", type=float, default=PATIENCE_SECONDS, help="seconds until a reply is lost")
    add("--without", nargs="+", default=[], metavar="FEATURE", help="as the summary names them")
    add("--replay", type=int, metavar="SEED", help="send only the request that a failure named")
    add("server_flags", nargs="*", metavar="SERVER_FLAG")
    return parser.parse_args(arguments)


def start_server(program: Path, options: argparse.Namespace, folder: Path) -> Server:
    write_named_sets(folder / "patterns")
    flags = [
        f"--backend={options.backend}",
        f"--shm-socket={folder / 'shm'}",
        f"--patterns-dir={folder / 'patterns'}",
        *options.server_flags,
    ]
    # The cache fills during the warm-up, and from then on evicts sets that are still in demand.
    return Server(program, flags, folder / "server.log", {"WARPSTRING_PATTERN_CACHE_BYTES": "2MiB"})


def make_settings(options: argparse.Namespace, server: Server, folder: Path) -> Settings:
    return Settings(
        seed=options.seed,
        workers=options.workers,
        address=server.address,
        shm_socket=str(folder / "shm"),
        server_pid=server.process.pid,
        most_bytes=int(options.request_mib * MIB),
        patience=options.patience,
        cores=options.cores,
        without=frozenset(options.without),
        replay=options.replay,
    )


def _show_progress(outcome: Outcome) -> None:
    if outcome.rounds % 3 == 0:
        held = [f"{name} {at[-1] / MIB:,.0f} MiB" for name, at in outcome.samples.series.items()]
        ledger = outcome.ledger
        counts = f"{ledger.answered.total():,} replies; {len(ledger.failures)} failures"
        print(f"{outcome.seconds:5.0f} s: {counts}; {'; '.join(held)}", flush=True)


def summary(outcome: Outcome) -> str:
    ledger, totals = outcome.ledger, outcome.ledger.totals
    backends = {name: totals[f"BACKEND_{name}"] for name in ("CUDA", "CPU", "MIXED")}
    lines = {
        "Replies": f"{ledger.answered.total():,} in {outcome.seconds:.0f} s, "
        f"with {totals['bytes'] / 1e9:,.1f} GB sent and received",
        "Results": ", ".join(f"{count:,} {name}" for name, count in backends.items())
        + f"; {totals['batched']:,} shared a batch",
        "Errors": f"{totals['refused']:,} for bad requests, {totals['expired']:,} for timeouts, "
        f"{totals['evicted']:,} for evicted sets, {totals['overloaded']:,} for overload",
        "Abandoned": f"{ledger.abandoned.total():,} requests, in {totals['quits']:,} bouts of "
        f"cancels and deadlines, {totals['disconnects']:,} disconnects and "
        f"{totals['late readers']:,} streams that went unread",
        "Counts": f"compared in {outcome.rounds} rounds; for {totals['exact']:,} replies, with no "
        "abandoned request to allow for",
        "Checked": ", ".join(
            f"{name} {count:,}" for name, count in sorted(ledger.features.items())
        ),
    }
    if missing := [key.removeprefix("left out: ") for key in totals if key.startswith("left out")]:
        lines["Left out"] = "; ".join(missing)
    parts = []
    for name, samples in outcome.samples.series.items():
        if len(samples) >= memory.MIN_SAMPLES:
            medians = ", ".join(f"{median / MIB:,.0f}" for median in memory.thirds(samples))
            parts.append(
                f"{name}: {medians} MiB, {'flat' if memory.is_flat(samples) else 'GROWING'}"
            )
    lines["Memory"] = "by thirds; " + "; ".join(parts) if parts else "too short a run to judge"
    lines["Failures"] = (
        f"{totals['wrong answer']:,} wrong answers, {totals['lost reply']:,} lost replies"
    )
    wrapped = [
        textwrap.fill(text, 100, initial_indent=f"{title:11}", subsequent_indent=" " * 11)
        for title, text in lines.items()
    ]
    return "\n".join(wrapped + ledger.failures)


def main() -> int:
    options = parse()
    program = Path(os.environ["WARPSTRING_BIN"]) / "warpstring-server"
    print(f"--seed {options.seed} --workers {options.workers} --backend {options.backend}")
    with tempfile.TemporaryDirectory(prefix="stress-") as name:
        server = start_server(program, options, Path(name))
        try:
            settings = make_settings(options, server, Path(name))
            outcome = run(server, settings, options.seconds, _show_progress)
        finally:
            status = server.stop()
        if status != 0:
            outcome.ledger.fail("crash", f"the server's exit status was {status}")
        print(summary(outcome))
        if outcome.ledger.failures:
            print(f"The end of the server's log:\n{server.log()[-6000:]}")
    print("FAILED" if outcome.ledger.failures else "PASSED")
    return 1 if outcome.ledger.failures else 0
