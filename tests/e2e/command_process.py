"""Runs the warpstring command against one server."""

import json
import os
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from server_process import PATIENCE_SECONDS, clean_environment

BOM = b"\xef\xbb\xbf"

Word = str | bytes | Path


class Command:
    def __init__(self, bin_dir: Path, address: str) -> None:
        self.program = bin_dir / "warpstring"
        self.environment = {**clean_environment(), "WARPSTRING_SERVER": address}

    def run(self, *words: Word, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [self.program, *words],
            input=stdin,
            capture_output=True,
            env=self.environment,
            timeout=PATIENCE_SECONDS,
        )

    def output(self, *words: Word, stdin: bytes = b"") -> bytes:
        """The output of a run that must succeed."""
        result = self.run(*words, stdin=stdin)
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout

    def records(self, *words: Word, stdin: bytes = b"") -> list[Any]:
        """The same with --json, which must give strict UTF-8."""
        lines = self.output(*words, "--json", stdin=stdin).splitlines()
        return [json.loads(line.decode()) for line in lines]

    def error(self, *words: Word, stdin: bytes = b"", output: bytes = b"") -> str:
        """The message of a run that must fail after printing `output`."""
        result = self.run(*words, stdin=stdin)
        assert result.returncode == 2, result.stderr
        assert_same(result.stdout, output)
        assert result.stderr.startswith(b"warpstring: ") and result.stderr.count(b"\n") == 1
        return result.stderr.decode()

    @contextmanager
    def start(self, *words: Word, **options: Any) -> Iterator["Running"]:
        """Runs in the background, with unbuffered pipes unless Popen's `options` say otherwise."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options = {**pipes, **options}
        with subprocess.Popen(
            [self.program, *words], bufsize=0, env=self.environment, **options
        ) as process:
            try:
                yield Running(process)
            finally:
                process.kill()


class Running:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process

    def send(self, data: bytes) -> None:
        """Stops early if the command has ended."""
        rest = memoryview(data)
        with suppress(BrokenPipeError):
            while rest:
                rest = rest[os.write(_piped(self.process.stdin).fileno(), rest) :]

    def receive(self) -> bytes:
        """Waits for some output."""
        stdout = _piped(self.process.stdout)
        assert select.select([stdout], [], [], PATIENCE_SECONDS)[0], "no output"
        return stdout.read(4096)

    def close_output(self) -> None:
        _piped(self.process.stdout).close()

    def wait(self) -> tuple[int, str]:
        """The exit status and the error messages. The input stays open."""
        return self.process.wait(PATIENCE_SECONDS), _piped(self.process.stderr).read().decode()

    def peak_memory_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _piped(stream: IO[bytes] | None) -> IO[bytes]:
    assert stream is not None
    return stream


def assert_same(actual: bytes, expected: bytes, context: object = "") -> None:
    """Shows the first difference, since a diff of megabytes would take minutes."""
    if actual != expected:
        at = len(os.path.commonprefix([actual, expected]))
        near = slice(max(0, at - 40), at + 40)
        raise AssertionError(f"{context} byte {at}: {actual[near]!r} is not {expected[near]!r}")
