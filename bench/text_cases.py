"""Kernel rates of the steps on characters and of the encodings, on even and on skewed rows."""

import functools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from kernel_cases import SKEWED, THIRD, with_finding_lines
from results import Case, Figure
from rig import LAYOUTS, Layout, Rig
from settings import KIB

SPACING = ("trim", "collapse_whitespace")
TEXT_STEPS = (*SPACING, "slice", "reverse", "reverse_complement", "encode base64", "encode percent")
SPACES = {"only spaces": " ", "only spaces of 1 to 3 bytes": " \u00a0\u3000\t"}


def kernels(rig: Rig) -> Iterator[Case]:
    def measure(work: str, layout: Layout) -> list[Figure]:
        record = rig.kernel(work=work, text=rig.inputs.text(), layout=layout)
        more = with_finding_lines(rig, record, layout)
        return [Figure(record["rate"], "GB/s", "device copy", rig.limits["device_copy"], more=more)]

    for work in TEXT_STEPS:
        for name, layout in LAYOUTS.items():
            yield Case(f"{work}, {name}", partial(measure, work, layout))


def skew(rig: Rig) -> Iterator[Case]:
    inputs = rig.inputs
    texts: dict[str, Callable[[], Path]] = {
        **dict.fromkeys(TEXT_STEPS, partial(inputs.head, rig.settings.skew_bytes)),
        "decode base64": inputs.base64_digits,
        "decode percent": inputs.percent_escapes,
    }

    @functools.cache
    def rate(work: str, layout: Layout, text: Path) -> float:
        record = rig.kernel(work=work, layout=layout, text=text)
        return float(record["rate"] * (1 + record["output_bytes"] / record["bytes"]))

    def measure(work: str, layout: Layout) -> list[Figure]:
        ours, even = (rate(work, rows, texts[work]()) for rows in (layout, KIB))
        return [Figure(ours, "GB/s", "1 KiB rows", even, THIRD)]

    def measure_spaces(work: str, spaces: str) -> list[Figure]:
        ours = rate(work, "one row", inputs.only_spaces(spaces))
        even = rate(work, KIB, texts[work]())
        return [Figure(ours, "GB/s", "English in 1 KiB rows", even, THIRD)]

    for work in texts:
        for name, layout in SKEWED.items():
            yield Case(f"{work}, {name}", partial(measure, work, layout))
    for work in SPACING:
        for name, spaces in SPACES.items():
            yield Case(f"{work} on {name}, one row", partial(measure_spaces, work, spaces))
