"""The chart of docs/performance.md, as SVG. Both of its panels have logarithmic scales."""

import math
from collections.abc import Callable, Iterable
from html import escape

from bulk_cases import REQUEST_SIZES
from results import Results

DESCRIPTION = "Search rates by path, and the GPU's speed over the CPU's by request size"
WIDTH, LEFT, RIGHT = 760, 210, 660
OURS, PEER, GRID, INK = "#0072b2", "#8a8a8a", "#e0e0e0", "#222222"
LINE_COLOURS = {"words-10k": OURS, "upper": "#d55e00", "xxh3": "#009e73"}


def label(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" {style}>{escape(text)}</text>'


def line(points: Iterable[tuple[float, float]], colour: str, width: int = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" fill="{colour}"/>'


def log_scale(
    values: list[float], base: int, start: float, end: float
) -> tuple[Callable[[float], float], list[float]]:
    """A function from values to positions, and the powers of `base` that it spans."""
    low = math.floor(math.log(min(values), base))
    high = max(math.ceil(math.log(max(values), base)), low + 1)
    return (
        lambda value: start + (end - start) * (math.log(value, base) - low) / (high - low),
        [float(base) ** power for power in range(low, high + 1)],
    )


def rates_panel(results: Results, top: int) -> tuple[list[str], int]:
    """Returns its elements and where it ends."""
    rates = []
    for target, suffix, ours, peers in (
        ("T3", "", "GPU kernel", {}),
        ("T4", "", "Shared memory", {"pinned copy": "PCIe copy", "Hyperscan": "Hyperscan"}),
        ("T4", ", cpu alone", "Shared memory, CPU alone", {}),
        ("T5", "", "gRPC", {"empty service": "Empty gRPC service"}),
    ):
        outcome = results.targets.get(target, {}).get(f"words-10k, lines{suffix}")
        if outcome and outcome.figures:
            rates.append((outcome.figures[0].ours, ours, OURS))
            rates += [(f.theirs, peers[f.peer], PEER) for f in outcome.figures if f.peer in peers]
    if not rates:
        return [], top
    x, ticks = log_scale([rate for rate, _, _ in rates], 10, LEFT, RIGHT)
    bottom = top + 44 + 26 * len(rates)
    shapes = [label(16, top + 24, "Searching lines for 10,000 words, GB/s", style='class="title"')]
    for tick in ticks:
        shapes.append(line([(x(tick), top + 40), (x(tick), bottom)], GRID))
        shapes.append(label(x(tick), bottom + 16, f"{tick:,g}", "middle"))
    for row, (rate, name, colour) in enumerate(sorted(rates, reverse=True)):
        y = top + 56 + 26 * row
        shapes += [label(LEFT - 12, y + 4, name, "end"), line([(LEFT, y), (x(rate), y)], GRID)]
        shapes += [
            dot(x(rate), y, colour),
            label(x(rate) + 10, y + 4, f"{float(f'{rate:.3g}'):,g}"),
        ]
    return shapes, bottom + 32


def gain_panel(results: Results, top: int) -> tuple[list[str], int]:
    gains: dict[str, list[tuple[int, float]]] = {}
    for work in LINE_COLOURS:
        for column, size in enumerate(REQUEST_SIZES):
            if figure := results.figure("T16", f"{work}, {size} of lines"):
                gain = figure.more["cpu, µs"] / figure.more["cuda, µs"]
                gains.setdefault(work, []).append((column, gain))
    if not gains:
        return [], top
    bottom = top + 250
    values = [gain for points in gains.values() for _, gain in points]
    y, ticks = log_scale([1, *values], 2, bottom, top + 48)
    step = (RIGHT - LEFT) / (len(REQUEST_SIZES) - 1)
    title = "One request of lines: the GPU's speed over the CPU back end's"
    shapes = [label(16, top + 24, title, style='class="title"')]
    for tick in ticks:
        shapes.append(line([(LEFT, y(tick)), (RIGHT, y(tick))], PEER if tick == 1 else GRID))
        shapes.append(label(LEFT - 12, y(tick) + 4, f"{tick:g}×", "end"))
    for column, size in enumerate(REQUEST_SIZES):
        shapes.append(label(LEFT + step * column, bottom + 22, size, "middle"))
    for row, (work, points) in enumerate(gains.items()):
        colour = LINE_COLOURS[work]
        path = [(LEFT + step * column, y(gain)) for column, gain in points]
        shapes += [line(path, colour, 2), *(dot(*point, colour) for point in path)]
        shapes += [dot(24, top + 56 + 22 * row, colour), label(36, top + 60 + 22 * row, work)]
    return shapes, bottom + 40


def draw(results: Results) -> str:
    """Empty if none of its figures has been measured."""
    rates, middle = rates_panel(results, 0)
    gains, height = gain_panel(results, middle)
    if not rates and not gains:
        return ""
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="{INK}">',
        f"<title>{escape(DESCRIPTION)}</title>",
        "<style>.title { font-size: 15px; font-weight: bold }</style>",
        '<rect width="100%" height="100%" fill="white"/>',
        *rates,
        *gains,
        "</svg>",
    ]
    return "\n".join(elements) + "\n"
