"""Leads the workers through rounds, and between them checks the server at rest."""

import contextlib
import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from server_process import Metrics, Server

from . import memory
from .ledger import COUNTED, Ledger, reconcile, server_counts
from .worker import Round, Settings, serve

_ROUND_SECONDS = 10
_GAUGES = [
    *("queue_bytes", "queue_requests", "unsent_bytes", "cuda_streams_busy"),
    *("shm_regions", "shm_bytes", "bit_buffers", "bit_memory_bytes", "receive_bytes"),
]


@dataclass
class Outcome:
    ledger: Ledger = field(default_factory=Ledger)
    samples: memory.MemoryLog = field(default_factory=memory.MemoryLog)
    rounds: int = 0
    seconds: float = 0


@contextlib.contextmanager
def _workers(settings: Settings) -> Iterator[list[Connection]]:
    context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
    pipes = []
    with contextlib.ExitStack() as stack:
        for number in range(settings.workers):
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(settings, number, theirs))
            process.start()
            theirs.close()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(stack.enter_context(ours))
        yield pipes


def _play(pipes: list[Connection], plan: Round, patience: float) -> Ledger:
    for pipe in pipes:
        pipe.send(plan)
    ledger = Ledger()
    for pipe in pipes:
        if not pipe.poll(plan.seconds + patience + 60):
            raise TimeoutError("a worker is stuck")
        ledger.add(pipe.recv())
    return ledger


def _at_rest(server: Server, ledger: Ledger, patience: float) -> Metrics:
    deadline = time.monotonic() + patience
    while True:
        metrics = server.metrics()
        busy = {gauge: value for gauge in _GAUGES if (value := metrics.total(gauge))}
        if busy and time.monotonic() > deadline:
            ledger.fail("leak", f"with no client left, the gauges stay at {busy}")
        elif busy:
            time.sleep(0.05)
            continue
        if metrics.total("cpu_fallbacks_total", reason="device_fault"):
            ledger.fail("device fault", "a GPU has failed; see the server's log")
        return metrics


def run(
    server: Server, settings: Settings, seconds: float, on_round: Callable[[Outcome], None]
) -> Outcome:
    """Ends early if the server or a worker dies, or a gauge never returns to zero."""
    outcome, dice = Outcome(), random.Random(settings.seed)
    total = outcome.ledger
    counted, stragglers = server_counts(server.metrics()), Counter[str]()
    length = min(_ROUND_SECONDS, seconds / 3)
    start = time.monotonic()
    try:
        with _workers(settings) as pipes:
            while (outcome.rounds < 3 or outcome.seconds < seconds) and not total.totals["leak"]:
                exposed = frozenset(dice.sample(COUNTED, len(COUNTED) // 3))
                seen = _play(pipes, Round(outcome.rounds, length, exposed), settings.patience)
                try:
                    metrics = _at_rest(server, seen, settings.patience)
                    before, counted = counted, server_counts(metrics)
                    reconcile(counted - before, seen, stragglers)
                finally:
                    total.add(seen)
                stragglers = seen.abandoned
                outcome.samples.sample(metrics)
                outcome.rounds += 1
                outcome.seconds = time.monotonic() - start
                on_round(outcome)
    except (EOFError, OSError) as error:
        total.fail("broken run", repr(error))
    if total.totals["overloaded"] * 2 >= total.answered.total():
        total.fail("broken run", "too few requests were answered to show anything")
    for name, samples in outcome.samples.series.items():
        if len(samples) >= memory.MIN_SAMPLES and not memory.is_flat(samples):
            total.fail("leak", f"{name} memory grows after the warm-up")
    return outcome
