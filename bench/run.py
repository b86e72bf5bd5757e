#!/usr/bin/env python3
"""Measures the figures of docs/performance.md, checks the answers, and prints the tables.

example: bench/run.py --bin build/bin --data ../shared/data kernels grpc
"""

import argparse
import contextlib
import filecmp
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TEXT_BYTES = 256 << 20
WORD_LISTS = ("words-100", "words-10k", "words-100k")

STARTED = re.compile(r"serving gRPC on (\S+)\n.*serving metrics on (\S+)\n")

Record = dict[str, Any]


@dataclass
class Server:
    address: str
    metrics_address: str

    def requests_per_batch(self) -> float:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics_address}/metrics") as reply:
            page = reply.read().decode()
        requests, batches = (
            sum(map(float, re.findall(rf"warpstring_batch_requests_{part}\S* (\S+)", page)))
            for part in ("sum", "count")
        )
        return requests / batches


@dataclass
class Bench:
    """The programs, the data and a scratch folder."""

    programs: Path
    data: Path
    scratch: Path

    @property
    def text(self) -> Path:
        return self.scratch / "text"

    def words(self, name: str) -> Path:
        return self.data / "patterns" / f"{name}.txt"

    def run(self, program: str, *arguments: Path | str) -> list[Record]:
        output = subprocess.run(
            [self.programs / program, *arguments], check=True, stdout=subprocess.PIPE, text=True
        ).stdout
        return [json.loads(line) for line in output.splitlines()]

    def write_text(self) -> None:
        """Lines drawn at random from the English corpus, with their own endings."""
        lines = [
            line
            for name in ("en-sampled.txt", "sherlock.txt")
            for line in (self.data / "corpus" / "text" / name).read_bytes().splitlines(True)
            if line.strip(b"\r\n") and line.endswith(b"\n")
        ]
        generator = random.Random(1)
        row_bytes = 0
        with self.text.open("wb") as text:
            while row_bytes < TEXT_BYTES:
                block = b"".join(generator.choices(lines, k=10_000))
                text.write(block)
                row_bytes += len(block) - block.count(b"\n") - block.count(b"\r\n")

    @contextlib.contextmanager
    def server(self, backend: str) -> Iterator[Server]:
        """Runs a server with default settings."""
        log = self.scratch / "server.log"
        command: list[Path | str] = [self.programs / "warpstring-server", f"--backend={backend}"]
        command += ["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]
        with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
            try:
                while not (found := STARTED.search(log.read_text())):
                    if process.poll() is not None:
                        sys.exit(log.read_text())
                    time.sleep(0.05)
                yield Server(found[1], found[2])
            finally:
                process.terminate()


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def check_digest(what: str, record: Record, peer: Record) -> None:
    if record["digest"] != peer["digest"]:
        sys.exit(f"{what} found {record['digest']}, but Hyperscan {peer['digest']}")


def measure_kernels(bench: Bench, peers: dict[str, Record]) -> None:
    copy, split, *records = bench.run("kernel-bench", bench.text, bench.data / "patterns")
    print(f"Kernels on {copy['device']}, GB/s.", end=" ")
    print(f"A device-to-device copy: {copy['rate']:,.0f}. Finding lines: {split['rate']:,.0f}.\n")
    rows: dict[str, list[str]] = {}
    for record in records:
        work, rate = record["work"], record["rate"]
        row = rows.setdefault(work, [work])
        row.append(f"{rate:,.0f} ({rate / copy['rate']:.0%})")
        if record["layout"] == "lines":
            nanoseconds = record["bytes"] / rate + split["bytes"] / split["rate"]
            row.append(f"{split['bytes'] / nanoseconds:,.0f}")
            if "digest" in record:
                check_digest(work, record, peers[work.split()[1]])
    print_table(["Work", "1 KiB rows", "Lines", "Lines, with finding them"], list(rows.values()))


def measure_grpc(bench: Bench, peers: dict[str, Record], backends: list[str]) -> None:
    rows = {name: [name] for name in WORD_LISTS}
    for backend in backends:
        with bench.server(backend) as server:
            for name in WORD_LISTS:
                (record,) = bench.run(
                    "grpc-bench", server.address, bench.text, bench.words(name), "2000000", "32"
                )
                check_digest(f"{name} on {backend}", record, peers[name])
                rows[name].append(f"{record['rate']:.1f}")
    peer = peers[WORD_LISTS[0]]
    print(f"Search, GB/s. Hyperscan {peer['version']} on {peer['threads']} threads.\n")
    print_table(
        ["Literals", *(f"gRPC, {backend}" for backend in backends), "Hyperscan"],
        [[*row, f"{peers[name]['rate']:.1f}"] for name, row in rows.items()],
    )


def measure_small_calls(bench: Bench, backends: list[str]) -> None:
    small, words = bench.scratch / "small", bench.words("words-10k")
    with bench.text.open("rb") as text:
        small.write_bytes(text.read(8 << 20) + text.readline())
    (peer,) = bench.run("hyperscan-peer", small, words)
    rows = []
    for backend in backends:
        with bench.server(backend) as server:
            (record,) = bench.run("grpc-bench", server.address, small, words, "1024", "64")
            check_digest(f"small calls on {backend}", record, peer)
            rows.append([backend, f"{record['calls']:,.0f}", f"{server.requests_per_batch():.1f}"])
    print("64 clients, each searching 1 KiB of its own at a time for words-10k.\n")
    print_table(["Back end", "Calls a second", "Requests a batch"], rows)


def compare_with_grep(bench: Bench, backend: str) -> None:
    """Times the command and grep on four copies of the text, and compares what they print."""
    large = bench.scratch / "large"
    large.write_bytes(bench.text.read_bytes() * 4)
    arguments: list[Path | str] = ["-F", "-f", bench.words("words-10k"), large]
    rows = []
    with bench.server(backend) as server:
        environment = os.environ | {"LC_ALL": "C", "WARPSTRING_SERVER": server.address}
        commands: dict[str, list[Path | str]] = {
            "warpstring": [bench.programs / "warpstring", "search"],
            "grep": ["grep"],
        }
        for name, command in commands.items():
            with (bench.scratch / name).open("wb") as output:
                start = time.monotonic()
                subprocess.run([*command, *arguments], check=True, stdout=output, env=environment)
                rows.append([name, f"{time.monotonic() - start:.2f}"])
    if not filecmp.cmp(bench.scratch / "warpstring", bench.scratch / "grep", shallow=False):
        sys.exit("warpstring search and grep printed different lines")
    printed = (bench.scratch / "grep").stat().st_size
    print(f"words-10k in {large.stat().st_size:,} bytes: both print the same {printed:,}.\n")
    print_table(["Command", "Seconds"], rows)


def main() -> None:
    parts = ("kernels", "grpc", "small", "grep")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the programs' folder")
    parser.add_argument(
        "--data",
        type=Path,
        default=Path(os.environ.get("WARPSTRING_TEST_DATA", "../shared/data")),
        help="the test data's folder",
    )
    parser.add_argument("--no-gpu", action="store_true", help="measure only the CPU back end")
    options = parser.parse_args()
    chosen = set(options.parts or parts) - ({"kernels"} if options.no_gpu else set())
    if unknown := chosen - set(parts):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    for needed in (options.bin / "hyperscan-peer", options.data / "corpus"):
        if not needed.exists():
            parser.error(f"{needed} is missing; see docs/performance.md")
    backends = ["cpu"] if options.no_gpu else ["cuda", "cpu"]

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.bin, options.data, Path(scratch))
        bench.write_text()
        peers = {
            name: bench.run("hyperscan-peer", bench.text, bench.words(name))[0]
            for name in (WORD_LISTS if chosen & {"kernels", "grpc"} else ())
        }
        if "kernels" in chosen:
            measure_kernels(bench, peers)
        if "grpc" in chosen:
            measure_grpc(bench, peers, backends)
        if "small" in chosen:
            measure_small_calls(bench, backends)
        if "grep" in chosen:
            compare_with_grep(bench, backends[0])


if __name__ == "__main__":
    main()
