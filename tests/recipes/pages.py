"""Follows a page of docs/ as a reader would, and compares what happens with what it shows.

- The `sh` blocks run in order in one shell, and any failure ends it.
- What one prints must be the `text` block that comes next, or nothing if there is none.
- A block after a paragraph that ends in "as `NAME`:" is saved under that name.
- Any other block is an error, so nothing on a page goes untested by accident.
"""

import contextlib
import os
import random
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 900

_BLOCK = re.compile(
    r"(?:\bas\s`(?P<name>[^`\n]+)`:\n\n)?^```(?P<language>\w*)\n(?P<body>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Commands:
    script: str
    shown: str = ""


@dataclass
class Page:
    files: dict[str, str]
    commands: list[Commands]


def parse(markdown: str) -> Page:
    page = Page({}, [])
    for block in _BLOCK.finditer(markdown):
        if block["name"]:
            page.files[block["name"]] = block["body"]
        elif block["language"] == "sh":
            page.commands.append(Commands(block["body"]))
        elif block["language"] == "text" and page.commands and not page.commands[-1].shown:
            page.commands[-1].shown = block["body"]
        else:
            raise ValueError(f"neither commands, their output nor a file:\n{block[0]}")
    if not page.commands:
        raise ValueError("the page has no commands")
    return page


def _end_group(shell: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    shell.wait()


class Reader:
    """Runs commands in `folder`. What they leave in the background lives until `cleanup` closes."""

    def __init__(self, folder: Path, bin_dir: Path, cleanup: contextlib.ExitStack) -> None:
        self.folder = folder
        self._cleanup = cleanup
        # Pages name fixed ports. At a loopback address of their own, those are free.
        self._host = "127." + ".".join(map(str, random.SystemRandom().sample(range(2, 255), 3)))
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("WARPSTRING_") and not name.lower().endswith("_proxy")
        } | {
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",  # Optimising a short job is waste.
            "LC_ALL": "C.UTF-8",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "PATH": f"{bin_dir}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "WARPSTRING_SERVER": self.address(50051),
        }

    def address(self, port: int) -> str:
        """What 127.0.0.1:PORT on a page stands for."""
        return f"{self._host}:{port}"

    def follow(self, name: str, own_files: Mapping[str, bytes] | None = None) -> list[str]:
        """Follows docs/NAME, and returns what each block printed.

        `own_files` take the place of the page's samples, so the output is then not compared.
        """
        page = parse((ROOT / "docs" / name).read_text())
        assert set(own_files or {}) <= set(page.files), "the page has no such sample"
        samples = {file: self._localized(text).encode() for file, text in page.files.items()}
        for file, content in {**samples, **(own_files or {})}.items():
            (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / file).write_bytes(content)
        printed = self.run(*(commands.script for commands in page.commands))
        for commands, output in zip(page.commands, printed, strict=True):
            shown = self._localized(commands.shown)
            assert own_files or output == shown, f"{commands.script}\ngave\n{output}\nnot\n{shown}"
        return printed

    def run(self, *scripts: str) -> list[str]:
        """Runs the scripts in one shell, and returns what each printed."""
        with tempfile.TemporaryDirectory() as scratch:
            outputs = [Path(scratch, str(number)) for number in range(len(scripts))]
            program = "".join(
                f"{{\n{self._localized(script)}\n}} >{shlex.quote(str(output))}\n"
                for script, output in zip(scripts, outputs, strict=True)
            )
            log = Path(scratch, "log")
            with log.open("wb") as errors:
                shell = subprocess.Popen(
                    ["bash", "-e", "-o", "pipefail", "-c", program],
                    cwd=self.folder,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    stderr=errors,
                    start_new_session=True,
                )
            self._cleanup.callback(_end_group, shell)
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(PATIENCE_SECONDS)
            printed = [output.read_text() for output in outputs if output.exists()]
            assert shell.returncode == 0, (
                f"status {shell.returncode} from\n{scripts[len(printed) - 1]}\n"
                + log.read_text(errors="replace")[-8000:]
            )
            return printed

    def read(self, file: str) -> str:
        return (self.folder / file).read_bytes().decode()

    def _localized(self, text: str) -> str:
        return text.replace("127.0.0.1", self._host)
