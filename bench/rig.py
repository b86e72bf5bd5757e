"""What targets measure with: the servers, the load, the programs in process, and the peers."""

import contextlib
import functools
import json
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from inputs import Inputs
from programs import CaseRunner, Command, MeasurementError, Process, Server, run_for_json
from results import Record
from settings import KIB, Settings

# A layout is "lines" or the size of each row. The programs in process know two more; see cases.h.
Layout = str | int
LAYOUTS: dict[str, Layout] = {"lines": "lines", "1 KiB rows": KIB}

# The server with each --backend, of which `auto` is the default, and the empty service.
SERVICES = ("auto", "cuda", "cpu", "empty")


@dataclass(frozen=True)
class Load:
    """The arguments of `warpstring bench`."""

    operation: Command
    text: Path
    request_bytes: int
    layout: Layout = "lines"
    transport: Literal["grpc", "stream", "shm"] = "grpc"
    concurrency: int = 1


def check_digest(ours: Record, theirs: Record, peer: str) -> None:
    if ours["digest"] != theirs["digest"]:
        raise MeasurementError(f"found {ours['digest']}, but {peer} {theirs['digest']}")


def describe_machine(use_gpu: bool) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    if not use_gpu:
        return f"{cpu}, no GPU"
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        names = subprocess.run(query, capture_output=True, check=True, text=True, timeout=10).stdout
        return f"{' + '.join(names.strip().splitlines())}, {cpu}"
    return f"an unknown GPU, {cpu}"


class Rig:
    def __init__(
        self,
        programs: Path,
        inputs: Inputs,
        settings: Settings,
        server_flags: Sequence[str],
        use_gpu: bool,
    ) -> None:
        self.programs = programs
        self.inputs = inputs
        self.settings = settings
        self.use_gpu = use_gpu
        self.raw: list[Record] = []  # What the programs have printed for the present case.
        self._server_flags = server_flags
        self._sockets = tempfile.TemporaryDirectory(prefix="warpstring-")
        self._servers: dict[str, Server] = {}
        self._runners: dict[str, CaseRunner] = {}
        self._used: set[Process] = set()
        self._starts = 0

    def close(self) -> None:
        for process in [*self._servers.values(), *self._runners.values()]:
            process.stop()
        self._sockets.cleanup()

    def begin_case(self) -> None:
        self.raw = []
        self._used = set()

    def recover(self) -> str:
        """Replaces what a failed case has used. Returns what its dead servers said."""
        dead = [s for s in self._servers.values() if s in self._used and not s.running()]
        said = "".join(f"; {server.failure()}" for server in dead)
        for process in self._used:
            process.stop()
        self._servers = {name: s for name, s in self._servers.items() if s not in self._used}
        self._runners = {name: r for name, r in self._runners.items() if r not in self._used}
        return said

    def backend(self, wanted: str) -> str:
        """Without a GPU the CPU stands in for it, so that the same steps still run."""
        return wanted if self.use_gpu or wanted == "empty" else "cpu"

    def _start(self, service: str, more_flags: Sequence[str] = ()) -> Server:
        if service == "empty":
            return Server([self.programs / "empty-service"], self.settings.timeout)
        self._starts += 1
        flags = [f"--backend={service}", "--metrics-listen=127.0.0.1:0"]
        flags += [f"--patterns-dir={self.inputs.pattern_sets()}"]
        flags += [
            f"--shm-socket={self._sockets.name}/{self._starts}",
            *more_flags,
            *self._server_flags,
        ]
        return Server([self.programs / "warpstring-server", *flags], self.settings.timeout)

    def server(self, service: str) -> Server:
        service = self.backend(service)
        if service not in self._servers:
            # At first all start side by side, and no start overlaps a measurement.
            names = [service] if self._servers else sorted({*map(self.backend, SERVICES)})
            for name in names:
                self._servers[name] = self._start(name)
            for name in names:
                with contextlib.suppress(MeasurementError):  # It is reported when it is used.
                    self._servers[name].address()
        self._used.add(self._servers[service])
        return self._servers[service]

    @contextlib.contextmanager
    def own_server(self, service: str, flags: Sequence[str]) -> Iterator[Server]:
        """A fresh server with these flags stands for the service meanwhile."""
        service = self.backend(service)
        server = self._start(service, flags)
        usual, self._servers = self._servers, {service: server}
        try:
            yield server
        finally:
            self._servers = usual
            server.stop()

    def command(self, service: str, *arguments: Path | str) -> Command:
        return [
            self.programs / "warpstring",
            "--server",
            self.server(service).address(),
            *arguments,
        ]

    def search(self, words: str = "words-10k") -> Command:
        return ["search", "-F", "-f", self.inputs.words(words)]

    def load_command(self, service: str, load: Load, seconds: float, warm_up: float) -> Command:
        flags = {
            "request-bytes": load.request_bytes,
            "transport": load.transport,
            "concurrency": load.concurrency,
            "connections": self.settings.connections,
            "seconds": seconds,
            "warm-up": warm_up,
        } | ({} if load.layout == "lines" else {"row-bytes": load.layout})
        words = (f"--{name}={value}" for name, value in flags.items())
        return self.command(service, "bench", *load.operation, *words, "--json", load.text)

    def load(self, service: str, load: Load, length: float = 1) -> Record:
        """`length` scales the usual time. It fails if any call does."""
        seconds = length * self.settings.seconds
        warm_up = min(1, 4 * length) * self.settings.warm_up
        command = self.load_command(service, load, seconds, warm_up)
        (record,) = run_for_json(command, self.settings.timeout + seconds)
        self.raw.append({"service": service} | record)
        if self.backend(service) == "cuda" and record["backends"]["cpu"] > 0:
            raise MeasurementError("the server with --backend cuda ran requests on the CPU")
        return record

    def local(self, service: str, operation: Command, text: Path, layout: Layout) -> Record:
        """Bulk work through shared memory. `auto` has the goals, and so the longer run."""
        size, calls = self.settings.local_request_bytes, self.settings.local_concurrency
        load = Load(operation, text, size, layout, "shm", calls)
        return self.load(service, load, length=2 if service == "auto" else 1)

    def _ask(self, program: str, case: Record) -> Record:
        if program not in self._runners:
            self._runners[program] = CaseRunner([self.programs / program])
        self._used.add(self._runners[program])
        reply = self._runners[program].ask(case, self.settings.timeout)
        self.raw.append(reply)
        return reply

    def kernel(self, **case: object) -> Record:
        return self._ask("kernel-bench", case)

    def scheduler(self, **case: object) -> Record:
        return self._ask("scheduler-bench", case)

    @functools.cached_property
    def limits(self) -> Record:
        """The rates of a copy on the device, of a pinned copy to it, and of finding lines."""
        return self.kernel(work="limits", text=self.inputs.text())

    def remembered(self, name: str, measure: Callable[[], Record]) -> Record:
        """A peer does not change between runs, so the scratch folder keeps its result."""
        path = self.inputs.folder / f"{name}-{len(os.sched_getaffinity(0))}-cores.json"
        if not path.exists():
            path.write_text(json.dumps(measure()))
        record: Record = json.loads(path.read_text())
        return record

    def _peer(
        self, program: str, text: Path, what: Path | str, layout: Layout, *mode: str
    ) -> Record:
        size = str(KIB if layout == "lines" else layout)

        def measure() -> Record:
            command: Command = [self.programs / program, text, what, size, *mode]
            lines, rows = run_for_json(command, 6 * self.settings.timeout)
            return {"lines": lines, size: rows}

        name = "-".join([program, text.name, Path(what).name, size, *mode])
        both = self.remembered(name, measure)
        record: Record = both[str(layout)]
        self.raw.append({"peer": program} | record)
        return record

    def hyperscan(self, text: Path, words: str, layout: Layout) -> Record:
        return self._peer("hyperscan-peer", text, self.inputs.words(words), layout)

    def hash_peer(self, text: Path, algorithm: str, layout: Layout) -> Record:
        return self._peer("hash-peer", text, algorithm, layout)

    def regex_peer(self, peer: str, rules: str, layout: Layout, work: str = "pairs") -> Record:
        """Hyperscan only finds pairs of a row and a regex; RE2 also has "replace" and "groups"."""
        text, regexes = self.inputs.text_for_rules(rules), self.inputs.rules(rules)
        if peer == "Hyperscan":
            return self._peer("hyperscan-peer", text, regexes, layout, "regexes")
        return self._peer("re2-peer", text, regexes, layout, work)
