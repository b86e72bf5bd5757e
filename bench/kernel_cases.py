"""Rates with the data on the device. kernel-bench holds each result to the CPU's."""

import functools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from inputs import WORD_LISTS
from results import Case, Figure, Goal, Record
from rig import LAYOUTS, Layout, Rig, check_digest
from settings import KIB

BYTE_STEPS = ("add_bytes", "translate", "upper")
BIT_STEPS = ("shift_bits", "rotate_bits", "move_bits")
SKEWED: dict[str, Layout] = {
    "one row": "one row",
    "8-byte rows": 8,
    "half in one row": "half in one row",
}
THIRD = Goal("ratio", 1 / 3)


def with_finding_lines(rig: Rig, record: Record, layout: Layout) -> dict[str, float]:
    if layout != "lines":
        return {}
    size = rig.settings.text_bytes
    nanoseconds = record["bytes"] / record["rate"] + size / rig.limits["find_lines"]
    return {"With finding the lines, GB/s": size / nanoseconds}


def transforms(rig: Rig) -> Iterator[Case]:
    def measure(work: str, layout: Layout) -> list[Figure]:
        copy = rig.limits["device_copy"]
        record = rig.kernel(work=work, text=rig.inputs.text(), layout=layout)
        goal = None
        if work in BYTE_STEPS + BIT_STEPS:
            goal = Goal("ratio", 0.25 if work in BIT_STEPS and layout == "lines" else 0.7)
        more = with_finding_lines(rig, record, layout)
        return [Figure(record["rate"], "GB/s", "device copy", copy, goal, more=more)]

    for work in (*BYTE_STEPS, *BIT_STEPS, "encode"):
        for name, layout in LAYOUTS.items():
            yield Case(f"{work}, {name}", partial(measure, work, layout))


def literals(rig: Rig) -> Iterator[Case]:
    def search(words: Path, layout: Layout) -> tuple[Record, dict[str, float]]:
        record = rig.kernel(work="search", words=words, text=rig.inputs.text(), layout=layout)
        return record, with_finding_lines(rig, record, layout)

    def measure(words: str, layout: Layout) -> list[Figure]:
        peer = rig.hyperscan(rig.inputs.text(), words, layout)
        record, more = search(rig.inputs.words(words), layout)
        check_digest(record, peer, "Hyperscan")
        goal = Goal("value", 150) if words == "words-10k" else None
        return [Figure(record["rate"], "GB/s", "Hyperscan", peer["rate"], goal, more=more)]

    def measure_generated(layout: Layout) -> list[Figure]:
        record, more = search(rig.inputs.generated_words(), layout)
        return [Figure(record["rate"], "GB/s", more=more)]

    for words in WORD_LISTS:
        for name, layout in LAYOUTS.items():
            yield Case(f"{words}, {name}", partial(measure, words, layout))
    for name, layout in LAYOUTS.items():
        yield Case(f"a million generated literals, {name}", partial(measure_generated, layout))


def skew(rig: Rig) -> Iterator[Case]:
    inputs, size = rig.inputs, rig.settings.skew_bytes

    @functools.cache
    def rate(
        work: str, layout: Layout, text: Path | None = None, words: Path | None = None
    ) -> float:
        record = rig.kernel(
            work=work,
            layout=layout,
            text=text or (inputs.hex_digits() if work == "decode" else inputs.head(size)),
            words=words or inputs.words("words-10k"),
        )
        return float(record["rate"] * (1 + record["output_bytes"] / record["bytes"]))

    def measure(work: str, layout: Layout) -> list[Figure]:
        return [Figure(rate(work, layout), "GB/s", "1 KiB rows", rate(work, KIB), THIRD)]

    def measure_hostile(text: Callable[[], Path], layout: Layout, aa: bool) -> list[Figure]:
        ours = rate("search", layout, text(), inputs.runs_of_a(2, 2) if aa else None)
        return [Figure(ours, "GB/s", "English in 1 KiB rows", rate("search", KIB), THIRD)]

    for work in (*BYTE_STEPS, "encode", "decode", *BIT_STEPS, "windows", "search"):
        for name, layout in SKEWED.items():
            label = "words-10k" if work == "search" else work
            yield Case(f"{label}, {name}", partial(measure, work, layout))
    for label, text in {
        "words-10k on its words, first letters changed": inputs.first_letters_changed,
        "words-10k on its words, last letters changed": inputs.last_letters_changed,
        "words-10k on nothing but matches": inputs.only_matches,
    }.items():
        yield Case(f"{label}, 1 KiB rows", partial(measure_hostile, text, KIB, aa=False))
    only_a = partial(inputs.only_a, size)
    yield Case("aa on a, 1 KiB rows", partial(measure_hostile, only_a, KIB, aa=True))
    yield Case("aa on a, one row", partial(measure_hostile, only_a, "one row", aa=True))
