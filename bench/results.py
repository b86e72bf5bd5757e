"""Figures, their goals, and the file that keeps them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

Record = dict[str, Any]


@dataclass(frozen=True)
class Goal:
    """A bound on our value, on ours / theirs, on theirs / ours for times, or on ours - theirs."""

    on: Literal["value", "ratio", "speed", "excess"]
    bound: float
    at_most: bool = False


@dataclass(frozen=True)
class Figure:
    """One row of a table. Without a goal it is only published."""

    ours: float
    unit: str
    peer: str = ""
    theirs: float = 0
    goal: Goal | None = None
    suffix: str = ""  # Tells apart the figures of one case.
    more: dict[str, float] = field(default_factory=dict)  # Further columns.

    def score(self) -> float:
        match self.goal.on if self.goal else "ratio":
            case "value":
                return self.ours
            case "excess":
                return self.ours - self.theirs
            case "speed":
                return self.theirs / self.ours
            case _:
                return self.ours / self.theirs

    def met(self) -> bool | None:
        if self.goal is None:
            return None
        score, bound = self.score(), self.goal.bound
        return score <= bound if self.goal.at_most else score >= bound


@dataclass(frozen=True)
class Case:
    """What succeeds or fails as one."""

    name: str
    measure: Callable[[], list[Figure]]


@dataclass
class Outcome:
    machine: str
    date: str
    figures: list[Figure] = field(default_factory=list)
    error: str = ""
    raw: list[Record] = field(default_factory=list)  # What the programs printed.


class Results:
    """The latest outcome of each case, by target. A file holds them as JSON, a case a line."""

    def __init__(self) -> None:
        self.targets: dict[str, dict[str, Outcome]] = {}

    def add(self, target: str, case: str, outcome: Outcome) -> None:
        self.targets.setdefault(target, {})[case] = outcome

    def keep_only(self, target: str, cases: list[str]) -> None:
        """Forgets the cases that a target no longer has, and puts the others in its order."""
        known = self.targets.get(target, {})
        self.targets[target] = {case: known[case] for case in cases if case in known}

    def __iter__(self) -> Iterator[tuple[str, str, Outcome]]:
        for target, cases in self.targets.items():
            for case, outcome in cases.items():
                yield target, case, outcome

    def figure(self, target: str, case: str) -> Figure | None:
        outcome = self.targets.get(target, {}).get(case)
        return outcome.figures[0] if outcome and outcome.figures else None

    def merge(self, path: Path) -> None:
        try:
            for entry in json.loads(path.read_text(encoding="utf-8")):
                target, case = entry.pop("target"), entry.pop("case")
                entry["figures"] = [
                    Figure(**figure | {"goal": figure["goal"] and Goal(**figure["goal"])})
                    for figure in entry["figures"]
                ]
                self.add(target, case, Outcome(**entry))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a file of results: {error}") from error

    def save(self, path: Path) -> None:
        lines = (
            json.dumps({"target": target, "case": case} | asdict(outcome))
            for target, case, outcome in self
        )
        draft = path.with_name(path.name + ".new")  # A run may be killed at any moment.
        draft.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
        draft.replace(path)
