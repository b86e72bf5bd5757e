"""One client process: it keeps a changing stock of requests, and sends them in episodes."""

import collections
import contextlib
import itertools
import os
import random
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import pytest
from api import Client
from shared_memory import Region

from . import wire
from .bits import make_conversation
from .caller import Caller
from .ledger import MOST_FAILURES, Ledger
from .malformed import spoil
from .relay import Relay
from .requests import (
    METHODS,
    MIB,
    REQUESTS_OF_A_CASE,
    Arena,
    Call,
    Request,
    make_requests,
    method_of,
)
from .steps import Refusal
from .texts import log_uniform

_STOCK = 40  # Cases.
_LEAST_EPISODES = 10  # In a round, however slow the machine.
_SMALL_BYTES = 20_000
_SHARE_FOR_ORACLES = 0.25


@dataclass(frozen=True)
class Settings:
    seed: int
    workers: int
    address: str
    shm_socket: str
    server_pid: int
    most_bytes: int
    patience: float
    cores: float | None  # What the server and all workers may use.
    without: frozenset[str]
    replay: int | None


@dataclass(frozen=True)
class Round:
    number: int
    seconds: float
    exposed: frozenset[str]  # Only requests of these methods may be abandoned.


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Worker:
    def __init__(self, settings: Settings, number: int) -> None:
        self._settings, self._number = settings, number
        first = (settings.seed * 1000 + number) * 10**6
        self._seeds: Iterator[int] = itertools.count(first * REQUESTS_OF_A_CASE, REQUESTS_OF_A_CASE)
        self._cases: collections.deque[list[Request]] = collections.deque(maxlen=_STOCK)
        self._conversations: collections.deque[list[Call]] = collections.deque(maxlen=_STOCK // 4)
        self._oracle_seconds = 0.0
        self._ledger = Ledger()
        self._client = Client(settings.address)
        if settings.replay is None:
            for _ in METHODS:
                self._restock()
        else:
            self._stock([settings.replay])

    def play(self, plan: Round) -> Ledger:
        self._dice = random.Random(f"{self._settings.seed} {self._number} {plan.number}")
        self._exposed = plan.exposed
        self._caller = Caller(self._client, self._ledger, self._dice, self._settings.patience)
        episodes: dict[Callable[[], None], float] = {
            self._burst: 30,
            self._stream: 25,
            self._edit_bits: 10,
            self._quit_calls: 10,
            self._quit_stream: 6,
            self._hurried_stream: 3,
            self._disconnect: 4,
            self._late_reader: 0.5,
        }
        start, used_before = time.monotonic(), self._used_seconds()
        with Region(self._settings.shm_socket, 3 * self._settings.most_bytes + MIB) as region:
            self._arena = Arena(region)
            for played in itertools.count():
                left = start + plan.seconds - time.monotonic()
                if left <= 0 and played >= _LEAST_EPISODES:
                    break
                if cores := self._settings.cores:
                    ahead = start + (self._used_seconds() - used_before) / cores - time.monotonic()
                    time.sleep(max(0, min(ahead, left)))
                renews = self._oracle_seconds < _SHARE_FOR_ORACLES * time.process_time()
                if renews and self._settings.replay is None:
                    self._restock()
                self._arena.reset()
                try:
                    self._dice.choices(list(episodes), list(episodes.values()))[0]()
                except Exception:
                    self._ledger.fail("broken episode", traceback.format_exc())
                if len(self._ledger.failures) >= MOST_FAILURES:
                    break
        ledger, self._ledger = self._ledger, Ledger()
        return ledger

    def _used_seconds(self) -> float:
        own = time.process_time() * self._settings.workers
        return own + _cpu_seconds(self._settings.server_pid)

    def _restock(self) -> None:
        start, first = time.process_time(), next(self._seeds)
        self._stock(range(first, first + REQUESTS_OF_A_CASE))
        self._oracle_seconds += time.process_time() - start

    def _stock(self, seeds: Sequence[int]) -> None:
        without, most_bytes = self._settings.without, self._settings.most_bytes
        try:
            if method_of(seeds[0]) == "EditBits":
                if "EditBits" not in without:
                    self._conversations += [make_conversation(s, most_bytes) for s in seeds[:2]]
            elif kept := [r for r in make_requests(seeds, most_bytes) if not r.features & without]:
                self._cases.append(kept)
        except pytest.skip.Exception as missing:
            self._ledger.totals[f"left out: {missing.msg}"] += 1
        except Exception:
            self._ledger.fail("broken oracle", f"{traceback.format_exc()} --replay {seeds[0]}")

    def _calls(
        self, most: int, arena: Arena | None, exposed: bool = False, in_stream: bool = False
    ) -> list[Call]:
        """Mostly from a few cases, so that they share batches."""
        dice = self._dice
        cases = [case for case in self._cases if not exposed or case[0].method in self._exposed]
        if not cases:
            return []
        requests = [*itertools.chain(*dice.choices(cases, k=dice.choice([1, 1, 3, 20])))]
        if dice.random() < 0.6:
            requests = [request for request in requests if request.size < _SMALL_BYTES] or requests
        if dice.random() < 0.7:
            arena = None
        calls, room = [], self._settings.most_bytes
        for request in dice.choices(requests, k=log_uniform(dice, 1, most)):
            chance = dice.random()
            if chance < 0.03:
                calls.append(spoil(dice, request))
            elif chance < 0.035 and in_stream and (not exposed or "Stream" in self._exposed):
                body = dice.choice([b"", b"\xff", wire.UNKNOWN_FIELD])
                calls.append(Call(request.seed, "Stream", body, Refusal("INVALID_ARGUMENT")))
            else:
                calls.append(request.prepare(dice, arena))
            if (room := room - request.size) < 0:
                break
        return calls

    def _conversation(self, exposed: bool = False) -> list[Call]:
        usable = self._conversations and (not exposed or "EditBits" in self._exposed)
        return self._dice.choice(self._conversations) if usable else []

    @contextlib.contextmanager
    def _spare_arena(self, odds: float) -> Iterator[Arena | None]:
        """For calls that may be abandoned, whose output the server may write to later."""
        if self._dice.random() >= odds:
            yield None
            return
        with Region(self._settings.shm_socket, min(4 * MIB, self._settings.most_bytes)) as region:
            yield Arena(region)

    def _burst(self) -> None:
        self._caller.unary(self._calls(48, self._arena))

    def _stream(self) -> None:
        if calls := self._calls(400, self._arena, in_stream=True):
            self._caller.stream(calls)

    def _edit_bits(self) -> None:
        if calls := self._conversation():
            self._caller.edit_bits(calls)

    def _quit_calls(self) -> None:
        self._ledger.totals["quits"] += 1
        with self._spare_arena(0.2) as arena:
            self._caller.unary(self._calls(32, arena), lambda call: call.method in self._exposed)

    def _quit_stream(self) -> None:
        self._ledger.totals["quits"] += 1
        with self._spare_arena(0.2) as arena:
            self._either_stream(self._caller, arena, exposed=True, quits=True)

    def _hurried_stream(self) -> None:
        with self._spare_arena(0.2) as arena:
            if calls := self._calls(200, arena, in_stream=True):
                self._caller.stream(calls, hurries=True)

    def _late_reader(self) -> None:
        self._ledger.totals["late readers"] += 1
        quits = self._dice.random() < 0.5
        self._either_stream(
            self._caller, None, quits, pause=self._dice.uniform(0, 0.3), quits=quits
        )

    def _either_stream(
        self, caller: Caller, arena: Arena | None, exposed: bool, **manner: float
    ) -> None:
        if self._dice.random() < 0.3 and (calls := self._conversation(exposed)):
            caller.edit_bits(calls, **manner)
        elif calls := self._calls(400, arena, exposed, in_stream=True):
            caller.stream(calls, **manner)

    def _disconnect(self) -> None:
        """At any byte of a frame, either way, and sometimes after it has stopped reading."""
        dice, settings = self._dice, self._settings
        self._ledger.totals["disconnects"] += 1
        limit = log_uniform(dice, 100, settings.most_bytes // 8)
        relay = Relay(settings.address, limit, stall=dice.choice([0, 0, 0, 0.05]))
        with relay, Client(relay.address) as client:
            caller = Caller(client, self._ledger, dice, settings.patience, doomed=True)
            if dice.random() < 0.5:
                caller.unary(self._calls(32, None, exposed=True))
            else:
                self._either_stream(caller, None, exposed=True)


def serve(settings: Settings, number: int, parent: Connection) -> None:
    """Answers each Round with a Ledger, until the pipe closes."""
    worker = Worker(settings, number)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            parent.send(worker.play(parent.recv()))
