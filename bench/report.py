"""Results as text for a terminal, and as the generated parts of docs/performance.md."""

import re
from pathlib import Path

import chart
from results import Figure, Outcome, Results
from targets import TARGETS

HEADER = ["Case", "Warpstring", "Beside", "Compared", "Goal", "Result"]


def number(value: float) -> str:
    """Three significant digits, or all that come before the point."""
    size = abs(value)
    return f"{value:,.{0 if size >= 100 else 1 if size >= 10 else 2 if size >= 1 else 3}f}"


def multiple(value: float) -> str:
    return f"{value:.1%}".replace(".0%", "%") if value < 1 else f"{number(value)}×"


def comparison(figure: Figure) -> str:
    if not figure.peer:
        return ""
    if figure.goal is None or figure.goal.on == "value":
        return multiple(figure.ours / figure.theirs)
    if figure.goal.on == "excess":
        return f"{figure.score():+,.0f} {figure.unit}"
    return multiple(figure.score())


def goal_text(figure: Figure) -> str:
    if (goal := figure.goal) is None:
        return ""
    if goal.on in ("value", "excess"):
        bound = f"{'+' if goal.on == 'excess' else ''}{goal.bound:,g} {figure.unit}"
    else:
        bound = multiple(goal.bound) if goal.bound < 1 else f"{goal.bound:g}×"
    return f"{'≤' if goal.at_most else '≥'} {bound}"


def cells(case: str, figure: Figure) -> list[str]:
    return [
        f"{case}: {figure.suffix}" if figure.suffix else case,
        f"{number(figure.ours)} {figure.unit}",
        f"{figure.peer}: {number(figure.theirs)}" if figure.peer else "",
        comparison(figure),
        goal_text(figure),
        {True: "met", False: "**missed**", None: ""}[figure.met()],
    ]


def terminal_lines(target: str, case: str, outcome: Outcome) -> list[str]:
    if outcome.error:
        return [f"{target} {case} | FAILED: {outcome.error}"]
    lines = []
    for figure in outcome.figures:
        more = [f"{name}: {number(value)}" for name, value in figure.more.items()]
        words = " | ".join(filter(None, cells(case, figure) + more))
        lines.append(f"{target} {words.replace('**missed**', 'MISSED')}")
    return lines


def table(header: list[str], rows: list[list[str]]) -> str:
    """Leaves out the columns that are empty."""
    kept = [column for column in range(len(header)) if any(row[column] for row in rows)]
    lines = (
        "| " + " | ".join(row[column] for column in kept) + " |"
        for row in (header, ["---"] * len(header), *rows)
    )
    return "\n".join(lines)


def target_table(cases: dict[str, Outcome]) -> str:
    figures = [figure for outcome in cases.values() for figure in outcome.figures]
    more = list(dict.fromkeys(name for figure in figures for name in figure.more))
    rows = []
    for case, outcome in cases.items():
        if outcome.error:
            rows.append([case, "", "", "", "", "**failed**"] + [""] * len(more))
        for figure in outcome.figures:
            others = [number(figure.more[name]) if name in figure.more else "" for name in more]
            rows.append(cells(case, figure) + others)
    return table(HEADER + more, rows)


def margin(figure: Figure) -> float:
    """Below 0 for a miss, and the lower the worse."""
    assert figure.goal
    share = figure.score() / figure.goal.bound
    return 1 - share if figure.goal.at_most else share - 1


def summary(results: Results) -> str:
    rows = []
    for name, target in TARGETS.items():
        cases = results.targets.get(name, {})
        judged = [(case, f) for case, outcome in cases.items() for f in outcome.figures if f.goal]
        failed = sum(bool(outcome.error) for outcome in cases.values())
        if not judged and not failed:
            continue
        met, total = sum(bool(figure.met()) for _, figure in judged), len(judged) + failed
        count = f"{met} of {total}" if met == total else f"**{met} of {total}**"
        weakest = ["", "", ""]
        if judged:
            case, figure = min(judged, key=lambda pair: margin(pair[1]))
            label, ours, _, compared, goal, _ = cells(case, figure)
            if figure.goal and figure.goal.on != "value":
                ours += f" ({compared}, beside {figure.peer})"
            weakest = [label, ours, goal]
        rows.append([f"{name}: {target.title}", count, *weakest])
    return table(["Target", "Met", "Weakest case", "Figure", "Goal"], rows) if rows else ""


def provenance(results: Results) -> str:
    runs: dict[tuple[str, str], dict[str, None]] = {}
    for target, _, outcome in results:
        runs.setdefault((outcome.date, outcome.machine), {})[target] = None
    return " ".join(
        f"{'Measured' if len(runs) == 1 else ', '.join(targets) + ': measured'} "
        f"on {date} with {machine}."
        for (date, machine), targets in runs.items()
    )


def details(results: Results) -> str:
    return "\n\n".join(
        f"### {name + ': ' if name.startswith('T') else ''}{target.title}\n\n"
        f"{target.caption}\n\n{target_table(results.targets[name])}"
        for name, target in TARGETS.items()
        if results.targets.get(name)
    )


def write_page(results: Results, page: Path) -> None:
    """Replaces what stands between each pair of markers, and draws the chart beside the page."""
    picture, drawing = page.with_suffix(".svg"), chart.draw(results)
    parts = {
        "summary": f"{provenance(results)}\n\n{summary(results)}",
        "chart": f"![{chart.DESCRIPTION}]({picture.name})" if drawing else "",
        "tables": details(results),
    }
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        begin, end = f"<!-- begin generated {name} -->\n", f"<!-- end generated {name} -->"
        if not (found := re.search(f"{begin}(.*?){end}", text, re.DOTALL)):
            raise ValueError(f"{page} lacks the markers {begin.strip()} and {end}")
        body = f"\n{part.strip()}\n\n" if part.strip() else ""
        text = text[: found.start(1)] + body + text[found.end(1) :]
    page.write_text(text, encoding="utf-8")
    if drawing:
        picture.write_text(drawing, encoding="utf-8")
