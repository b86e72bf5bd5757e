"""`warpstring dedup` from a file to a file: how often it is right, and how long it takes."""

import functools
import importlib.util
import json
import random
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import dedup_peer
from command_cases import timed
from programs import Command, MeasurementError, run_for_json
from results import Case, Figure, Record
from rig import Rig, check_digest
from settings import KIB, MIB

THRESHOLD = 0.8
KINDS = {"24 characters": "characters", "5 words": "words"}


def documents(rig: Rig) -> list[str]:
    lines = (rig.inputs.data / "corpus/records/gsm8k.jsonl").read_bytes().splitlines()
    records = map(json.loads, lines[: rig.settings.text_bytes // (8 * KIB)])
    return [" ".join(f"{each['question']} {each['answer']}".split()) for each in records]


def edited(document: str, edits: int, dice: random.Random) -> str:
    """Each edit inserts, deletes or replaces a word."""
    words = document.split()
    for _ in range(edits):
        at = dice.randrange(len(words))
        added, removed = dice.choice([(1, 0), (0, 1), (1, 1)])
        words[at : at + removed] = [f"w{dice.randrange(10_000)}"] * added
    return " ".join(words)


def write_lines(path: Path, lines: list[str]) -> Path:
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def planted(rig: Rig) -> list[tuple[int, str]]:
    """Each document and two copies with up to eight edits, so that many pairs are close calls."""
    dice = random.Random(1)
    lines = list(enumerate(documents(rig)))
    lines += [(number, edited(line, dice.randint(0, 8), dice)) for number, line in lines * 2]
    dice.shuffle(lines)
    return lines


def many_documents(rig: Rig) -> list[str]:
    """Each is twelve sentences drawn at random, or one time in five an earlier one with an edit."""
    dice = random.Random(1)
    sentences = [each for line in documents(rig) for each in re.split(r"(?<=[.?]) ", line)]
    lines: list[str] = []
    size = 0
    while size < rig.settings.text_bytes // 2:
        is_copy = lines and dice.random() < 0.2
        line = (
            edited(dice.choice(lines), 1, dice)
            if is_copy
            else " ".join(dice.choices(sentences, k=12))
        )
        lines.append(line)
        size += len(line) + 1
    return lines


def judge(lines: list[tuple[int, str]], kind: str, output: bytes) -> dict[str, float]:
    """A line is a duplicate if its exact similarity to a kept copy reaches THRESHOLD."""
    printed = output.decode().split("\n")[-2::-1]
    kept = defaultdict[int, list[set[str]]](list)
    dropped = duplicates = right = 0
    for document, line in lines:
        own = set(dedup_peer.shingles(line, kind))
        is_duplicate = any(
            len(own & other) >= THRESHOLD * len(own | other) for other in kept[document]
        )
        duplicates += is_duplicate
        if printed and printed[-1] == line:
            printed.pop()
            kept[document].append(own)
        else:
            dropped += 1
            right += is_duplicate
    if printed or not right:
        raise MeasurementError("the output is not the input less its duplicates")
    return {"precision": 100 * right / dropped, "recall": 100 * right / duplicates}


def installed_peers() -> list[str]:
    names = [name for name in dedup_peer.LIBRARIES if importlib.util.find_spec(name)]
    if not names:
        print("dedup has no peer: this Python lacks rensa and datasketch", file=sys.stderr)
    return names


def run_peer(rig: Rig, name: str, kind: str, text: Path) -> tuple[Record, bytes]:
    output = rig.inputs.folder / "output"
    command: Command = [sys.executable, "-B", dedup_peer.__file__, name, kind, str(THRESHOLD)]
    try:
        (record,) = run_for_json([*command, text, output], 3 * rig.settings.timeout)
        rig.raw.append({"peer": name, "input": text.name} | record)
        return record, output.read_bytes()
    finally:
        output.unlink(missing_ok=True)


def run_ours(rig: Rig, service: str, kind: str, text: Path, runs: int) -> tuple[Record, bytes]:
    flags = [f"--threshold={THRESHOLD}", *(["--words"] if kind == "words" else [])]
    command = rig.command(service, "dedup", *flags, text)
    record, printed = timed(rig, command, runs, 3 * rig.settings.timeout)
    rig.raw.append({"service": service} | record)
    return record, printed


def accuracy(rig: Rig) -> Iterator[Case]:
    def measure(kind: str) -> list[Figure]:
        lines = planted(rig)
        text = write_lines(rig.inputs.folder / "planted", [line for _, line in lines])
        ours = judge(lines, kind, run_ours(rig, "auto", kind, text, runs=1)[1])
        peer = next(iter(installed_peers()), "")
        theirs = judge(lines, kind, run_peer(rig, peer, kind, text)[1]) if peer else {}
        return [Figure(ours[key], "%", peer, theirs.get(key, 0), suffix=key) for key in ours]

    for name, kind in KINDS.items():
        yield Case(f"planted edits, {name}", functools.partial(measure, kind))


def whole_run(rig: Rig) -> Iterator[Case]:
    def measure() -> list[Figure]:
        lines = many_documents(rig)
        text = write_lines(rig.inputs.folder / "documents", lines)
        sample = write_lines(rig.inputs.folder / "sample", lines[: len(lines) // 50])
        ours, printed = run_ours(rig, "auto", "words", text, rig.settings.rounds)
        cpu, _ = run_ours(rig, "cpu", "words", text, runs=1)
        check_digest(ours, cpu, "the CPU")
        megabytes = text.stat().st_size / 1e6
        more = {"Input, MB": megabytes, "Ours, s": ours["seconds"], "On the CPU, s": cpu["seconds"]}
        more["Peak, MiB"] = ours["peak_bytes"] / MIB
        if not (peers := installed_peers()):
            return [Figure(megabytes / ours["seconds"], "MB/s", more=more)]
        peer = min(peers, key=lambda name: run_peer(rig, name, "words", sample)[0]["seconds"])
        theirs, their_output = run_peer(rig, peer, "words", text)
        kept = printed.count(b"\n"), their_output.count(b"\n")
        if abs(kept[0] - kept[1]) > 0.02 * len(lines):
            raise MeasurementError(f"kept {kept[0]} lines, but {peer} {kept[1]}")
        rates = megabytes / ours["seconds"], megabytes / theirs["seconds"]
        return [
            Figure(rates[0], "MB/s", peer, rates[1], more=more | {"Theirs, s": theirs["seconds"]})
        ]

    yield Case("a whole run, 5 words", measure)
