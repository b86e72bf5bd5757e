"""The kernels for case and normal forms. kernel-bench holds each result to the CPU's."""

import functools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from inputs import LANGUAGES
from kernel_cases import SKEWED, THIRD, with_finding_lines
from results import Case, Figure, Goal
from rig import LAYOUTS, Layout, Rig
from settings import KIB

# The slowest way through each step: the work, and what its text repeats.
HOSTILE = {
    "letters that change size": ("Unicode lower", "\u0130\u212a"),
    "sigmas among ignorable marks": ("Unicode lower", "AΣ" + "\u0301" * 1_000_000),
    "Hangul syllables": ("NFD", "한글 각"),
    "a million marks out of order": ("NFC", "a" + "\u0301\u0316" * 500_000),
}


def kernels(rig: Rig) -> Iterator[Case]:
    def measure(work: str, language: str, layout: Layout) -> list[Figure]:
        text = rig.inputs.text_in(language, rig.settings.text_bytes)
        record = rig.kernel(work=work, text=text, layout=layout)
        goal = Goal("value", 150) if work == "Unicode lower" else None
        more = with_finding_lines(rig, record, layout)
        return [Figure(record["rate"], "GB/s", goal=goal, more=more)]

    for language in ("English", *LANGUAGES):
        for name, layout in LAYOUTS.items():
            yield Case(
                f"lower, {language}, {name}", partial(measure, "Unicode lower", language, layout)
            )
    for work, language in (
        ("Unicode upper", "Russian"),
        ("NFC", "English"),
        ("NFC", "Russian"),
        ("NFD", "Russian"),
        ("NFKC", "Chinese"),
        ("strip_accents", "Russian"),
    ):
        name = f"{work.removeprefix('Unicode ')}, {language}, lines"
        yield Case(name, partial(measure, work, language, "lines"))


def skew(rig: Rig) -> Iterator[Case]:
    @functools.cache
    def rate(work: str, layout: Layout, text: Path | None = None) -> float:
        text = text or rig.inputs.text_in("Russian", rig.settings.skew_bytes)
        record = rig.kernel(work=work, layout=layout, text=text)
        return float(record["rate"] * (1 + record["output_bytes"] / record["bytes"]))

    def measure(work: str, layout: Layout) -> list[Figure]:
        return [Figure(rate(work, layout), "GB/s", "1 KiB rows", rate(work, KIB), THIRD)]

    def measure_hostile(name: str) -> list[Figure]:
        work, repeated = HOSTILE[name]
        ours = rate(work, "one row", rig.inputs.over_and_over(name.replace(" ", "-"), repeated))
        return [Figure(ours, "GB/s", "Russian in 1 KiB rows", rate(work, KIB))]

    for work in ("Unicode lower", "NFC", "NFD", "strip_accents"):
        for name, layout in SKEWED.items():
            yield Case(f"{work} on Russian, {name}", partial(measure, work, layout))
    for name, (work, _) in HOSTILE.items():
        yield Case(f"{work} on {name}, one row", partial(measure_hostile, name))
