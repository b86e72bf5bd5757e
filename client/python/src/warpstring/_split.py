"""Cuts a call between rows, sends the pieces side by side, and joins the replies."""

import contextlib
import threading
from collections.abc import Iterator

from ._call import Call, Reply
from ._errors import CancelledError, Error
from ._join import Join
from ._limit import Limit, Stop
from ._options import CallOptions
from ._progress import Meter
from ._sender import Sender, TooHeavyError

_LEAST_PATIENCE, _MOST_PATIENCE = 16, 4096


class PieceSize:
    """The weight of a piece that a server takes, learnt from its refusals.

    It grows back, because a refusal may have been due to a few odd rows, but ever more rarely while
    that keeps failing. Threads share it without a lock, as any value is a usable guess.
    """

    def __init__(self, most: int) -> None:
        self.weight = self._most = most
        self._patience = _LEAST_PATIENCE  # The successes that it takes to double the weight.
        self._successes = 0
        self._has_just_grown = False

    def shrink(self, weight: int) -> None:
        if weight < self.weight:
            if self._has_just_grown:
                self._patience = min(4 * self._patience, _MOST_PATIENCE)
            self.weight, self._successes, self._has_just_grown = max(weight, 1), 0, False

    def note_success(self, weight: int) -> None:
        # A piece that is small anyway says nothing about the limit.
        self._successes += self.weight < min(self._most, 2 * weight)
        if self._successes >= self._patience:
            if self._has_just_grown:
                self._patience = _LEAST_PATIENCE
            self.weight = min(2 * self.weight, self._most)
            self._successes, self._has_just_grown = 0, True


class SplitCall:
    """Each worker cuts a piece, sends it, and waits for its turn to reserve room in the result.

    So the replies that wait are bounded, each is copied once, and an error is the earliest piece's.
    NumPy and gRPC release the interpreter's lock, so workers do copy and wait side by side.
    """

    def __init__(self, call: Call, sender: Sender, size: PieceSize, options: CallOptions) -> None:
        self._call = call
        self._sender = sender
        self._size = size
        self._timeout = options.timeout
        self._weight = call.weight(call.rows)
        self._join = Join(call)
        self._meter = Meter(options.progress, call.method, len(call.rows))
        self._stop: Stop | None = None
        self._lock = threading.RLock()  # Guards all below.
        self._turns: dict[int, threading.Condition] = {}  # By the row that a worker waits for.
        self._uncut: range | None = call.rows
        self._joined_rows = 0
        self._failure: BaseException | None = None

    def run(self, calls_in_flight: int, stop: Stop | None) -> Reply:
        workers = min(calls_in_flight, -(-self._weight // self._size.weight))
        # Without it, a call with one piece would never learn the ids of its steps' sets.
        if workers > 1 or (self._call.steps and self._call.method != "Transform"):
            self._sender.introduce(Limit(self._timeout, stop))
        self._stop = Stop() if workers > 1 or stop else None
        with contextlib.ExitStack() as stack:
            stack.callback(self._meter.close)
            if stop is not None:
                stack.enter_context(stop.calling(lambda: self._fail(CancelledError("cancelled"))))
            try:
                for _ in range(workers - 1):
                    helper = threading.Thread(target=self._work, name="warpstring", daemon=True)
                    helper.start()
                    stack.callback(helper.join)
                self._work()
                self._await_turn(len(self._call.rows))
            except BaseException as error:  # Such as KeyboardInterrupt.
                self._fail(error)
        if self._failure is not None:
            raise self._failure
        return self._join.finish()

    def _fail(self, error: BaseException) -> None:
        with self._lock:
            self._failure = self._failure or error
            for turn in self._turns.values():
                turn.notify()
        if self._stop is not None:
            self._stop.request()

    def _pieces(self) -> Iterator[range]:
        """Input with no rows is still one piece."""
        while True:
            with self._lock:
                if self._uncut is None or self._failure is not None:
                    return
                piece, rest = self._call.cut(self._uncut, self._size.weight)
                self._uncut = rest or None
            yield piece

    def _work(self) -> None:
        try:
            for piece in self._pieces():
                self._complete(piece)
        except BaseException as error:
            self._fail(error)

    def _complete(self, unsent: range) -> None:
        piece = unsent
        while self._failure is None:
            try:
                self._send(piece)
            except TooHeavyError as refusal:
                self._size.shrink(refusal.weight)
                piece, _ = self._call.cut(unsent, min(refusal.weight, self._size.weight))
                continue
            except Error as error:
                if error.row is not None and self._is_cut(error.field):
                    error.row += piece.start
                self._await_turn(piece.start)
                raise
            if not (unsent := unsent[len(piece) :]):
                return
            piece, _ = self._call.cut(unsent, self._size.weight)

    def _is_cut(self, field: str) -> bool:
        side = field.partition(".")[0]
        return side in self._call.sides or side not in ("candidates", "right")

    def _await_turn(self, row: int) -> None:
        """Until all rows before this one are joined, or the call has failed."""
        with self._lock:
            turn = self._turns[row] = threading.Condition(self._lock)
            turn.wait_for(lambda: self._failure is not None or self._joined_rows == row)
            del self._turns[row]

    def _send(self, piece: range) -> None:
        call = self._call
        with self._sender.deliver(piece, Limit(self._timeout, self._stop)) as reply:
            self._size.note_success(call.weight(piece))
            if call.refine is not None:
                reply.arrays = call.refine(piece, reply.arrays)
            share = call.weight(range(piece.stop)) / self._weight if piece else 1.0
            self._await_turn(piece.start)
            if self._failure is not None:
                return
            copy = self._join.reserve(piece, reply, share)
            if piece:
                self._meter.update(piece.stop, share)
            with self._lock:
                self._joined_rows = piece.stop
                if turn := self._turns.get(piece.stop):
                    turn.notify()
            copy()
