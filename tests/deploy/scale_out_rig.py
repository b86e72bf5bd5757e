"""Replicas, HAProxy, and clients that keep them busy."""

import os
import random
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from command_process import Command, Word
from server_process import PATIENCE_SECONDS, Server

HAPROXY_CONFIG = Path(__file__).resolve().parents[2] / "deploy" / "haproxy" / "haproxy.cfg"


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def _port(address: str) -> int:
    return int(address.rpartition(":")[2])


class Replicas:
    """Like pods, they have the same ports on different addresses."""

    def __init__(self, start_server: Callable[..., Server], *flags: str, count: int = 3) -> None:
        self._start_server = start_server
        self._flags = flags
        self.network = f"127.{random.randrange(1, 255)}.{random.randrange(255)}"
        self.port = self.metrics_port = 0
        self.servers: dict[int, Server] = {}
        for index in range(count):
            self.start(index)

    def host(self, index: int) -> str:
        return f"{self.network}.{index + 1}"

    def addresses(self) -> list[str]:
        return [server.address for server in self.servers.values()]

    def start(self, index: int) -> None:
        server = self.servers[index] = self._start_server(
            f"--listen={self.host(index)}:{self.port}",
            f"--metrics-listen={self.host(index)}:{self.metrics_port}",
            *self._flags,
        )
        self.port, self.metrics_port = _port(server.address), _port(server.metrics_address)

    def calls(self, index: int, **labels: str) -> float:
        return self.servers[index].metrics().total("requests_total", **labels)

    def wait_for_calls(self, *indexes: int) -> None:
        """Until each has answered more of both kinds, which takes the pattern set too."""
        for index in indexes:
            for method in "Transform", "Search":
                goal = self.calls(index, method=method, code="OK") + 10
                wait_until(
                    lambda i=index, m=method, g=goal: self.calls(i, method=m, code="OK") >= g,
                    f"replica {index} takes {method} calls",
                )


@contextmanager
def haproxy(replicas: Replicas, variables: Mapping[str, str] | None = None) -> Iterator[str]:
    """Runs the shipped configuration, and gives its address."""
    host = f"{replicas.network}.100"
    environment = {
        "PATH": os.environ["PATH"],
        "PROXY_LISTEN": f"{host}:{replicas.port}",
        "REPLICA_METRICS_PORT": str(replicas.metrics_port),
        **{f"REPLICA_{n}": address for n, address in enumerate(replicas.addresses(), start=1)},
        **(variables or {}),
    }
    command = ["haproxy", "-dW", "-db", "-f", HAPROXY_CONFIG]  # -dW: a warning is an error.

    def listens() -> bool:
        assert process.poll() is None, "HAProxy has ended"
        with socket.socket() as probe:
            return probe.connect_ex((host, replicas.port)) == 0

    with subprocess.Popen(command, env=environment) as process:
        try:
            wait_until(listens, "HAProxy listens")
            yield environment["PROXY_LISTEN"]
        finally:
            process.kill()


@contextmanager
def library_load(bin_dir: Path, address: str, *access: Word) -> Iterator[None]:
    """Six threads call through the C++ library. No call may fail or be wrong."""
    command = [bin_dir / "deploy-tests" / "scale_out_load", address, *access]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        try:
            yield
            last, _ = process.communicate(timeout=PATIENCE_SECONDS)
            print("right, wrong, failed:", last.decode())
            right, wrong, failed = map(int, last.split())
            assert (process.returncode, wrong, failed) == (0, 0, 0) and right > 0
        finally:
            process.kill()


@contextmanager
def command_load(bin_dir: Path, address: str) -> Iterator[None]:
    """Feeds one `warpstring search` throughout. Its output must be whole and in order."""
    done = threading.Event()
    expected, printed = bytearray(), bytearray()
    command = Command(bin_dir, address)
    with command.start("search", "-F", "hit") as running:

        def feed() -> None:
            while not done.wait(0.02):
                line = b"hit %d\n" % len(expected)
                expected.extend(line)
                running.send(b"miss\n" + line)
            running.process.stdin.close()

        threads = [
            threading.Thread(target=feed),
            threading.Thread(target=lambda: printed.extend(running.process.stdout.read())),
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
            threads[0].join(PATIENCE_SECONDS)
        assert running.wait() == (0, "")
        threads[1].join()
    assert printed == expected
