"""Runs warpstring-server as a child process."""

import os
import re
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

PATIENCE_SECONDS = 120.0

_SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="([^"]*)"')
_READY = re.compile(r'(\] ready|"message":"ready"\})\n')
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def backend_under_test() -> str:
    return os.environ.get("WARPSTRING_TEST_BACKEND", "cpu")


def clean_environment() -> dict[str, str]:
    """This process's environment without the variables that would configure a server."""
    return {key: value for key, value in os.environ.items() if not key.startswith("WARPSTRING_")}


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


class Metrics:
    """One scrape of /metrics."""

    def __init__(self, text: str) -> None:
        self._samples = [
            (name, dict(_LABEL.findall(labels)), float(value))
            for name, labels, value in _SAMPLE.findall(text)
        ]

    def total(self, name: str, **labels: str) -> float:
        """Sums the series of warpstring_NAME that have these labels. There must be one."""
        values = [
            value
            for found, found_labels, value in self._samples
            if found == f"warpstring_{name}" and labels.items() <= found_labels.items()
        ]
        assert values, f"no series warpstring_{name} with {labels}"
        return sum(values)


class Server:
    """A server that is ready for calls, on free loopback ports unless the flags say otherwise."""

    def __init__(
        self, program: Path, flags: Sequence[str], log_path: Path, environment: Mapping[str, str]
    ) -> None:
        defaults = {
            "--listen": "127.0.0.1:0",
            "--metrics-listen": "127.0.0.1:0",
            "--backend": backend_under_test(),
        }
        given = {flag.partition("=")[0] for flag in flags}
        command = [str(program), *flags]
        command += [f"{flag}={value}" for flag, value in defaults.items() if flag not in given]
        self._log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command, stderr=log, env={**clean_environment(), **environment}
            )
        try:
            self._wait(lambda log: _READY.search(log), "ready line")
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise
        self.addresses: list[str] = re.findall(r'serving gRPC on ([^\s"]+)', self.log())
        self.address = self.addresses[0]
        self.metrics_address: str = re.findall(r'serving metrics on ([^\s"]+)', self.log())[0]

    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def wait_for_log(self, text: str, count: int = 1) -> None:
        self._wait(lambda log: log.count(text) >= count, f"{count} of {text!r}")

    def _wait(self, found: Callable[[str], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            running = self.process.poll() is None
            if found(self.log()):
                return
            assert running and time.monotonic() < deadline, f"no {what} in:\n{self.log()}"
            time.sleep(0.01)

    def get(self, path: str) -> tuple[int, str]:
        """The status and body of a page on the metrics port."""
        try:
            with _DIRECT.open(f"http://{self.metrics_address}{path}", timeout=30) as page:
                return page.status, page.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def metrics(self) -> Metrics:
        return Metrics(self.get("/metrics")[1])

    def stop(self) -> int:
        """Sends SIGTERM, if the server still runs, and returns its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
