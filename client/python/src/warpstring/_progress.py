"""Tells the caller how far an operation has come."""

import contextlib
import shutil
import sys
import time

from ._options import Progress

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_DRAWS = 0.1
_BAR_WIDTH = 24


def _is_watched() -> bool:
    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return stream is not None and (in_notebook or stream.isatty())


class Meter:
    """For one call. Only one thread at a time may use it."""

    def __init__(self, progress: Progress, name: str, total: int) -> None:
        self._progress = progress
        self._name = name
        self._total = total
        self._start = time.monotonic()
        self._next_draw = self._start + (0 if progress is True else _QUIET_SECONDS)
        self._drawn = 0

    def update(self, done: int, share: float) -> None:
        """`share` is of the bytes, which predict the time better than the rows do."""
        if callable(self._progress):
            self._progress(done, self._total)
        elif self._progress is not False and (now := time.monotonic()) >= self._next_draw:
            self._next_draw = now + _SECONDS_BETWEEN_DRAWS
            if self._progress or _is_watched():
                bar = ("#" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
                left = (now - self._start) * (1 / share - 1)
                rows = f"{done:,} of {self._total:,} rows"
                self._draw(f"{self._name} [{bar}] {share:.0%}, {rows}, {left:.0f} s left")

    def close(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]
        with contextlib.suppress(OSError, ValueError):  # A closed stream must not fail the work.
            print(
                f"\r{line.ljust(self._drawn)}",
                end="" if line else "\r",
                file=sys.stderr,
                flush=True,
            )
        self._drawn = len(line)
