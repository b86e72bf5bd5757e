"""What the clients saw, and whether the server's counts agree."""

from collections import Counter
from dataclasses import dataclass, field, fields

import grpc
from server_process import Metrics

from .requests import METHODS

# `Stream` counts the messages that name no operation.
COUNTED = sorted({*METHODS, "Stream"})

MOST_FAILURES = 20


@dataclass
class Ledger:
    answered: Counter[tuple[str, str]] = field(default_factory=Counter)  # By method and code.
    abandoned: Counter[str] = field(default_factory=Counter)  # The server may or may not have them.
    features: Counter[str] = field(default_factory=Counter)  # Of the answers that were checked.
    totals: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def fail(self, kind: str, text: str) -> None:
        self.totals[kind] += 1
        if len(self.failures) < MOST_FAILURES:
            self.failures.append(f"{kind}: {text}")

    def add(self, other: "Ledger") -> None:
        for counter in fields(self)[:-1]:
            getattr(self, counter.name).update(getattr(other, counter.name))
        self.failures = (self.failures + other.failures)[:MOST_FAILURES]


def server_counts(metrics: Metrics) -> Counter[tuple[str, str]]:
    keys = ((method, code.name) for method in COUNTED for code in grpc.StatusCode)
    return Counter(
        {key: int(metrics.total("requests_total", method=key[0], code=key[1])) for key in keys}
    )


def reconcile(counted: Counter[tuple[str, str]], seen: Ledger, stragglers: Counter[str]) -> None:
    """Compares one round's counts.

    The server must have counted each reply that came, under its code, and beyond those only
    requests that were abandoned, in this round or the last. For most methods there are none.
    """
    for (method, code), missing in (seen.answered - counted).items():
        seen.fail("miscount", f"{missing} replies to {method} with {code} were not counted")
    surplus = counted - seen.answered
    for method in COUNTED:
        extra = {code: count for (name, code), count in surplus.items() if name == method}
        slack = seen.abandoned[method] + stragglers[method]
        if sum(extra.values()) > slack:
            seen.fail(
                "miscount", f"{method} counted {extra} unseen replies; {slack} were abandoned"
            )
        elif slack == 0:
            seen.totals["exact"] += sum(n for key, n in seen.answered.items() if key[0] == method)
