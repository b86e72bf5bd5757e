"""Regex sets, capture groups and redaction, beside RE2 and Hyperscan."""

from collections.abc import Iterator
from functools import partial

from bulk_cases import gigabytes
from programs import Command
from results import Case, Figure, Goal, Record
from rig import LAYOUTS, Layout, Rig, check_digest
from settings import MIB

PAIRS = ["search", "--report", "row-patterns"]
GROUPS = ["extract", "--report", "matches"]
REPLACE = ["replace", "--with", "X"]
# RE2::Set has no room for the states of uap-browser.txt.
PEERS = {"personal-data": ("RE2", "Hyperscan"), "uap-browser": ("Hyperscan",)}


def local(rig: Rig, operation: Command, rules: str, layout: Layout) -> Record:
    command = [*operation, "-f", rig.inputs.rules(rules)]
    return rig.local("auto", command, rig.inputs.text_for_rules(rules), layout)


def beside_best_peer(rig: Rig, rules: str, layout: Layout, times: float) -> list[Figure]:
    peers = {name: rig.regex_peer(name, rules, layout) for name in PEERS[rules]}
    record = local(rig, PAIRS, rules, layout)
    for name, peer in peers.items():
        check_digest(record, peer, name)
    best = max(peers, key=lambda name: peers[name]["rate"])
    return [Figure(gigabytes(record), "GB/s", best, peers[best]["rate"], Goal("ratio", times))]


def personal_data(rig: Rig) -> Iterator[Case]:
    def replace(layout: Layout) -> list[Figure]:
        peer = rig.regex_peer("RE2", "personal-data", layout, "replace")
        record = local(rig, REPLACE, "personal-data", layout)
        check_digest(record, peer, "RE2")
        return [Figure(gigabytes(record), "GB/s", "RE2", peer["rate"], Goal("value", 15))]

    for name, layout in LAYOUTS.items():
        yield Case(
            f"regexes a row, {name}", partial(beside_best_peer, rig, "personal-data", layout, 8)
        )
        yield Case(f"replace, {name}", partial(replace, layout))


def user_agents(rig: Rig) -> Iterator[Case]:
    for name, layout in LAYOUTS.items():
        yield Case(
            f"regexes a row, {name}", partial(beside_best_peer, rig, "uap-browser", layout, 10)
        )


def materials(rig: Rig, rules: str, layout: Layout) -> Record:
    text = rig.inputs.text_for_rules(rules)
    return {"regexes": rig.inputs.rules(rules), "text": text, "layout": layout}


def log_fields(rig: Rig) -> Iterator[Case]:
    def measure(layout: Layout) -> list[Figure]:
        rules = "log-fields" if layout == "lines" else "log-fields-multiline"
        peer = rig.regex_peer("RE2", rules, layout, "groups")
        record = local(rig, GROUPS, rules, layout)
        check_digest(record, peer, "RE2")
        figure = Figure(gigabytes(record), "GB/s", "RE2", peer["rate"], Goal("ratio", 5))
        if rig.use_gpu:
            kernel = rig.kernel(work="regex groups", **materials(rig, rules, layout))
            figure.more["Kernel, GB/s"] = kernel["rate"]
        return [figure]

    for name, layout in LAYOUTS.items():
        yield Case(f"nine fields, {name}", partial(measure, layout))


def kernels(rig: Rig) -> Iterator[Case]:
    def measure(work: str, rules: str, layout: Layout) -> list[Figure]:
        record = rig.kernel(work=f"regex {work}", **materials(rig, rules, layout))
        return [Figure(record["rate"], "GB/s")]

    for work, label, rules in (
        ("pairs", "regexes a row", "personal-data"),
        ("matches", "matches", "personal-data"),
        ("replace", "replace", "personal-data"),
    ):
        for name, layout in LAYOUTS.items():
            yield Case(f"{rules}, {label}, {name}", partial(measure, work, rules, layout))


def cpu_backend(rig: Rig) -> Iterator[Case]:
    def measure(rules: str, layout: Layout) -> list[Figure]:
        name = PEERS[rules][0]
        peer = rig.regex_peer(name, rules, layout)
        case = materials(rig, rules, layout)
        goal = Goal("ratio", 0.8) if name == "RE2" else None
        record = rig.scheduler(work="regex pairs", backend="cpu", runs=5 if goal else 1, **case)
        check_digest(record, peer, name)
        return [Figure(record["rate"], "GB/s", name, peer["rate"], goal)]

    for rules in PEERS:
        for name, layout in LAYOUTS.items():
            yield Case(f"{rules}, regexes a row, {name}", partial(measure, rules, layout))


def compiling(rig: Rig) -> Iterator[Case]:
    def measure() -> list[Figure]:
        record = rig.scheduler(work="compile", regexes=rig.inputs.rules("uap-browser"), runs=3)
        return [
            Figure(record["seconds"], "s", goal=Goal("value", 2, at_most=True), suffix="time"),
            Figure(record["bytes"] / MIB, "MiB", suffix="size"),
        ]

    yield Case("compiling uap-browser", measure)
