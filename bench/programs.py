"""Starts programs, and never waits for one without a time limit."""

import contextlib
import json
import os
import re
import select
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from results import Record

Command = Sequence[Path | str]

# The user's own server, token and limits must not apply.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("WARPSTRING_")
} | {"LC_ALL": "C"}


class MeasurementError(Exception):
    pass


class HangError(MeasurementError):
    pass


def wait_until(condition: Callable[[], object], what: str, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise HangError(f"waited {timeout:g} s for {what}")
        time.sleep(0.01)


class Process:
    def __init__(self, command: Command, stdout: IO[bytes] | int = subprocess.PIPE) -> None:
        self.name = Path(command[0]).name
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=stdout, stderr=self._log, env=ENVIRONMENT
        )

    def running(self) -> bool:
        return self.popen.poll() is None

    def peak_bytes(self) -> int:
        """Of resident memory. Where the kernel keeps no peak, the present amount."""
        status = Path(f"/proc/{self.popen.pid}/status").read_text(errors="replace")
        return max(map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status)), default=0) << 10

    def log(self) -> str:
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), size, 0).decode(errors="replace")

    def failure(self) -> MeasurementError:
        said = " ".join(self.log()[-600:].split())
        return MeasurementError(f"{self.name} ended with status {self.popen.poll()}: {said}")

    def stop(self) -> None:
        self.popen.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # It may be stuck in the driver.
            self.popen.wait(5)
        for file in (self.popen.stdin, self.popen.stdout, self._log):
            if file is not None:
                with contextlib.suppress(BrokenPipeError):
                    file.close()


@contextlib.contextmanager
def started(command: Command, stdout: IO[bytes] | int = subprocess.PIPE) -> Iterator[Process]:
    process = Process(command, stdout)
    try:
        yield process
    finally:
        process.stop()


def run_for_json(command: Command, timeout: float) -> list[Record]:
    with started(command) as process:
        try:
            output, _ = process.popen.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise HangError(f"{process.name} took over {timeout:g} s") from None
        if process.popen.returncode != 0:
            raise process.failure()
    return [json.loads(line) for line in output.splitlines()]


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int


def run_to_file(command: Command, output: Path, timeout: float) -> Usage:
    """Polls for the peak memory, as the one that wait4 reports includes this process's own."""
    with output.open("wb") as file:
        start = time.monotonic()
        with started(command, file) as process:
            peak_bytes = 0
            while process.running():
                if time.monotonic() > start + timeout:
                    raise HangError(f"{process.name} took over {timeout:g} s")
                peak_bytes = max(peak_bytes, process.peak_bytes())
                time.sleep(0.001)
            seconds = time.monotonic() - start
            if process.popen.returncode != 0:
                raise process.failure()
    return Usage(seconds, peak_bytes)


class CaseRunner(Process):
    """A program that answers each line of JSON with one; see cases.h."""

    def ask(self, case: Record, timeout: float) -> Record:
        assert self.popen.stdin and self.popen.stdout
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.write(json.dumps(case, default=str).encode() + b"\n")
            self.popen.stdin.flush()
        if not select.select([self.popen.stdout], [], [], timeout)[0]:
            raise HangError(f"{self.name} took over {timeout:g} s")
        if not (line := self.popen.stdout.readline()):
            self.popen.wait(timeout)
            raise self.failure()
        reply: Record = json.loads(line)
        if "error" in reply:
            raise MeasurementError(f"{self.name}: {reply['error']}")
        return reply


class Server(Process):
    """warpstring-server or empty-service."""

    def __init__(self, command: Command, timeout: float) -> None:
        super().__init__([*command, "--listen=127.0.0.1:0"], subprocess.DEVNULL)
        self._timeout = timeout

    def address(self, of: str = "gRPC") -> str:
        """Waits for the start."""
        announcement = re.compile(rf"serving {of} on (\S+)\n")
        wait_until(
            lambda: announcement.search(self.log()) or not self.running(),
            f"{self.name} to start",
            self._timeout,
        )
        if not self.running():
            raise self.failure()
        return str(announcement.findall(self.log())[0])

    def metric(self, name: str) -> float:
        """The sum over all labels."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{self.address('metrics')}/metrics"
        with opener.open(url, timeout=self._timeout) as reply:
            page = reply.read().decode()
        values = re.findall(rf"^warpstring_{name}(?:{{.*}})? (\S+)$", page, re.MULTILINE)
        return sum(map(float, values))
