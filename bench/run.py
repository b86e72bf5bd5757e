#!/usr/bin/env python3
"""Measures each target of docs/performance.md beside its peer, and checks the answers.

In a checkout, a run with the default settings also updates that page, its chart and its results.
The exit status is 1 if a measurement failed or gave a wrong answer. A missed goal is only reported.

examples:
  bench/run.py
  bench/run.py T4 T15:windows --scratch /tmp/bench --server-flag=--cuda-streams=8
  bench/run.py --render results-of-another-machine.json
"""

import argparse
import contextlib
import dataclasses
import datetime
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

import report
from inputs import GENOMES, READS, RULE_TEXTS, SOURCES, WORD_LISTS, Inputs
from programs import HangError
from results import Case, Outcome, Results
from rig import Rig, describe_machine
from settings import QUICK, Settings
from targets import TARGETS

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "performance.md"
PROGRAMS = (
    "warpstring",
    "warpstring-server",
    "empty-service",
    "scheduler-bench",
    "bit-bench",
    "column-peer",
    "hash-peer",
    "re2-peer",
)
MAX_HANGS = 2  # In one target, before its other cases are given up.


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="TARGET[:TEXT]",
        help=f"any of {', '.join(TARGETS)} (default: all); TEXT picks the cases that hold it",
    )
    programs = ROOT / "bin" if (ROOT / "bin").is_dir() else ROOT / "build" / "bin"
    data = Path(os.environ.get("WARPSTRING_TEST_DATA", ROOT.parent / "shared" / "data"))
    add("--bin", type=Path, default=programs, metavar="DIR", help="the programs' folder")
    add("--data", type=Path, default=data, metavar="DIR", help="the test data's folder")
    add("--scratch", type=Path, metavar="DIR", help="keep inputs and peers' results for later runs")
    add("--results", type=Path, metavar="FILE", help="the JSON file to add the results to")
    add("--page", type=Path, metavar="FILE", help="the Markdown file to write the tables into")
    add(
        "--render",
        type=Path,
        nargs="*",
        metavar="FILE",
        help="measure nothing: add these files to the results, and write the page",
    )
    add(
        "--server-flag",
        action="append",
        default=[],
        metavar="FLAG",
        help="for each server, as in --server-flag=--cuda-streams=8",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a size or load of bench/settings.py",
    )
    add("--no-gpu", action="store_true", help="skip the kernels, and use the CPU for the rest")
    add("--quick", action="store_true", help="tiny inputs and runs, whose figures mean nothing")
    return parser


def join_server_flags(words: list[str]) -> list[str]:
    """argparse would take the value in `--server-flag --cuda-streams=8` for an option."""
    rest = iter(words)
    return [f"{word}={next(rest, '')}" if word == "--server-flag" else word for word in rest]


def make_settings(options: argparse.Namespace) -> Settings:
    settings = QUICK if options.quick else Settings()
    types = {field.name: field.type for field in dataclasses.fields(Settings)}
    for assignment in options.set:
        name, _, value = assignment.partition("=")
        if name not in types:
            raise ValueError(f"--set {assignment}: the names are {', '.join(types)}")
        try:
            number = float(value) if types[name] is float else int(value)
        except ValueError:
            raise ValueError(f"--set {assignment}: '{value}' is no value for {name}") from None
        settings = dataclasses.replace(settings, **{name: number})  # type: ignore[arg-type]
    return settings


def select(words: list[str], rig: Rig) -> dict[str, list[Case]]:
    texts: dict[str, list[str]] = {}
    for word in words or [name for name in TARGETS if rig.use_gpu or not TARGETS[name].needs_gpu]:
        name, _, text = word.partition(":")
        if name not in TARGETS:
            raise ValueError(f"unknown target {name}; there are {', '.join(TARGETS)}")
        if TARGETS[name].needs_gpu and not rig.use_gpu:
            raise ValueError(f"{name} cannot run with --no-gpu")
        names = [case.name for case in TARGETS[name].cases(rig)]
        if not any(text in case for case in names):
            raise ValueError(f"no case of {name} holds '{text}'; there are: {'; '.join(names)}")
        texts.setdefault(name, []).append(text)
    return {
        name: [case for case in TARGETS[name].cases(rig) if any(t in case.name for t in wanted)]
        for name, wanted in texts.items()
    }


def check_present(options: argparse.Namespace) -> None:
    needed = [options.bin / program for program in (*PROGRAMS, "hyperscan-peer")]
    needed += [] if options.no_gpu else [options.bin / "kernel-bench"]
    needed += [
        options.data / source for source in (*SOURCES, *GENOMES, READS, *RULE_TEXTS.values())
    ]
    needed += [options.data / "patterns" / f"{name}.txt" for name in (*WORD_LISTS, *RULE_TEXTS)]
    if missing := [str(path) for path in needed if not path.exists()]:
        raise ValueError(f"missing: {', '.join(missing)}; see docs/performance.md")


def measure(
    chosen: dict[str, list[Case]], rig: Rig, machine: str, results: Results, saved: Path | None
) -> Results:
    """Adds each outcome to `results` as it comes, and returns those of this run."""
    fresh = Results()
    for target, cases in chosen.items():
        start, hangs = time.monotonic(), 0
        for case in cases:
            rig.begin_case()
            outcome = Outcome(machine, datetime.date.today().isoformat(), raw=rig.raw)
            try:
                if hangs >= MAX_HANGS:
                    raise HangError("not tried, as earlier cases hung")
                outcome.figures = case.measure()
                lines = report.terminal_lines(target, case.name, outcome)
            except Exception as error:  # Whatever it is, the other cases are still worth having.
                hangs += isinstance(error, HangError)
                outcome.figures, outcome.error = [], (str(error) or repr(error)) + rig.recover()
                lines = report.terminal_lines(target, case.name, outcome)
            print(*lines, sep="\n", flush=True)
            fresh.add(target, case.name, outcome)
            results.add(target, case.name, outcome)
            results.keep_only(target, [each.name for each in TARGETS[target].cases(rig)])
            if saved:
                results.save(saved)
        print(f"{target} took {time.monotonic() - start:.1f} s\n", flush=True)
    return fresh


def run(options: argparse.Namespace, changes: list[str], results: Results) -> bool:
    """Returns whether every measurement succeeded."""
    settings = make_settings(options)
    with contextlib.ExitStack() as stack:
        scratch = options.scratch or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        inputs = Inputs(options.data, scratch, settings)
        rig = Rig(options.bin.resolve(), inputs, settings, options.server_flag, not options.no_gpu)
        stack.callback(rig.close)
        chosen = select(options.targets, rig)
        check_present(options)
        inputs.prepare()
        machine = describe_machine(rig.use_gpu) + (f" ({' '.join(changes)})" if changes else "")
        print(machine, end="\n\n", flush=True)
        fresh = measure(chosen, rig, machine, results, options.results)
    print(report.summary(fresh))
    failures = [f"{target} {case}" for target, case, outcome in fresh if outcome.error]
    if failures:
        print(f"\nfailed: {'; '.join(failures)}", file=sys.stderr)
    return not failures


def forget_removed_cases(results: Results, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings()
        rig = Rig(options.bin, Inputs(options.data, Path(scratch), settings), settings, [], True)
        for target in results.targets:
            results.keep_only(target, [case.name for case in TARGETS[target].cases(rig)])


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args(join_server_flags(sys.argv[1:]))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the servers are stopped.
    changes = ["--quick"] * options.quick + options.server_flag + options.set
    rendering = options.render is not None
    if PAGE.exists() and not (changes or options.no_gpu):
        if not options.page and (rendering or not options.results):
            options.page = PAGE
        options.results = options.results or options.page.with_suffix(".json")
    try:
        results = Results()
        if options.results and options.results.exists():
            results.merge(options.results)
        succeeded = True
        if not rendering:
            succeeded = run(options, changes, results)
        elif not options.page:
            raise ValueError("--render needs --page")
        for path in options.render or []:
            results.merge(path)
        if rendering and options.page == PAGE:
            forget_removed_cases(results, options)
        if options.render and options.results:
            results.save(options.results)
        if options.page:
            report.write_page(results, options.page)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
