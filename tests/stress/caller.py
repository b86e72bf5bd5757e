"""Sends calls over one connection, and enters what becomes of each in a ledger."""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import grpc
from api import SERVICE, Client, pb

from . import wire
from .ledger import Ledger
from .requests import Call, WrongAnswerError, stream_field
from .steps import Refusal

_CODES = {code.value[0]: code.name for code in grpc.StatusCode}


def _detail_of(error: Any) -> Any:
    trailer = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin")
    if trailer is None:
        return None
    detail = pb.ErrorDetail()
    pb.StatusDetails.FromString(trailer).details[0].Unpack(detail)
    return detail


def _brief_time(dice: random.Random) -> float:
    return 10 ** dice.uniform(-4.3, -1.5)


class Caller:
    """With `doomed`, the connection is expected to break."""

    def __init__(
        self,
        client: Client,
        ledger: Ledger,
        dice: random.Random,
        patience: float,
        doomed: bool = False,
    ) -> None:
        self._channel, self._ledger, self._dice = client.channel, ledger, dice
        self._patience, self._doomed = patience, doomed

    def unary(self, calls: Sequence[Call], quits: Callable[[Call], bool] = lambda _: False) -> None:
        """Starts all at once. Those that it quits get a short deadline, or are cancelled."""
        started, to_cancel = [], []
        for call in calls:
            quitting = quits(call)
            hurried = quitting and self._dice.random() < 0.5
            timeout = _brief_time(self._dice) if hurried else self._patience
            rpc = self._channel.unary_unary(f"/{SERVICE}/{call.method}")
            future = rpc.future(call.body, timeout=timeout, compression=self._compression([call]))
            started.append((call, future, quitting))
            if quitting and not hurried:
                to_cancel.append(started[-1][1])
        if to_cancel:
            time.sleep(_brief_time(self._dice))
        for future in to_cancel:
            future.cancel()
        for call, future, quitting in started:
            if future.cancelled() or future.exception() is not None:
                self._ended(call, [call], future, quitting)
            else:
                self._judge(call, wire.message(f"{call.method}Response"), future.result())

    def stream(
        self, calls: Sequence[Call], pause: float = 0, quits: bool = False, hurries: bool = False
    ) -> None:
        """Reads nothing for `pause` seconds. If it hurries, some messages have short timeouts."""
        hurried = {n for n in range(len(calls)) if hurries and self._dice.random() < 0.3}
        timeouts = {n: int(_brief_time(self._dice) * 1e6) // 4 for n in hurried}

        def envelope(number: int, call: Call) -> bytes:
            timeout = wire.encode("StreamRequest", timeout_micros=timeouts.get(number, 0))
            if call.method == "Stream":
                return call.body
            return wire.delimited("StreamRequest", stream_field(call.method), call.body) + timeout

        bodies = map(envelope, range(len(calls)), calls)
        self._converse("Stream", calls, bodies, pause, quits, hurried)

    def edit_bits(self, calls: Sequence[Call], pause: float = 0, quits: bool = False) -> None:
        self._converse("EditBits", calls, (call.body for call in calls), pause, quits, set())

    def _compression(self, calls: Sequence[Call]) -> grpc.Compression | None:
        """Now and then, for what does not take long to compress."""
        small = sum(len(call.body) for call in calls) < 1 << 20
        return grpc.Compression.Gzip if small and self._dice.random() < 0.05 else None

    def _converse(
        self,
        rpc: str,
        calls: Sequence[Call],
        bodies: Iterable[bytes],
        pause: float,
        quits: bool,
        hurried: set[int],
    ) -> None:
        expires = quits and self._dice.random() < 0.3
        wanted = self._dice.randrange(len(calls)) if quits and not expires else len(calls) + 1
        timeout = 3 * _brief_time(self._dice) if expires else self._patience
        open_stream = self._channel.stream_stream(f"/{SERVICE}/{rpc}")
        replies = open_stream(iter(bodies), timeout=timeout, compression=self._compression(calls))
        time.sleep(pause)
        received = 0
        try:
            while received < wanted and (reply := next(replies, None)) is not None:
                if received == len(calls):
                    self._fail("wrong answer", calls[-1], f"{rpc} gave a reply too many")
                    break
                reply_type = wire.message(f"{rpc}Response")
                going_on = self._judge(
                    calls[received], reply_type, reply, expires or received in hurried
                )
                received += 1
                if rpc == "EditBits" and not going_on:  # The later answers are no longer known.
                    quits = True
                    break
        except grpc.RpcError:
            pass
        replies.cancel()
        if received < len(calls) or not (quits or self._doomed or replies.code().name == "OK"):
            ending = Call(calls[0].seed, rpc, b"", lambda _: None)
            self._ended(ending, calls[received:], replies, quits)

    def _ended(self, call: Call, unanswered: Sequence[Call], rpc: Any, quitting: bool) -> None:
        """Judges the status of an RPC that ended badly, as the answer to `call`."""
        code, detail = rpc.code().name, None if rpc.cancelled() else _detail_of(rpc)
        if detail is not None and not (quitting and code in ("CANCELLED", "DEADLINE_EXCEEDED")):
            self._judge_error(call, detail, hurried=False)
            unanswered = [other for other in unanswered if other is not call]
        elif not quitting and not self._doomed:
            ending = f"{call.method} ended with {code}: {rpc.details()}"
            self._fail("lost reply", (*unanswered, call)[0], ending)
        self._ledger.abandoned.update(other.method for other in unanswered)

    def _judge(self, call: Call, reply_type: Any, data: bytes, hurried: bool = False) -> bool:
        """Says whether the reply was the expected one."""
        reply = reply_type.FromString(data)
        self._ledger.totals["bytes"] += len(data)
        if "error" in reply.DESCRIPTOR.fields_by_name and reply.HasField("error"):
            return self._judge_error(call, reply.error, hurried)
        self._count(call, "OK")
        try:
            if isinstance(call.check, Refusal):
                raise WrongAnswerError(f"a result came instead of {call.check}")
            if reply_type is pb.StreamResponse:
                if (kind := reply.WhichOneof("result")) != stream_field(call.method):
                    raise WrongAnswerError(f"the stream gave a result of {kind}")
                reply = getattr(reply, kind)
            self._ledger.totals[pb.Backend.Name(reply.execution.backend)] += 1
            self._ledger.totals["batched"] += reply.execution.batch_requests > 1
            reply.ClearField("execution")
            call.check(reply)
        except WrongAnswerError as error:
            self._fail("wrong answer", call, str(error))
            return False
        self._ledger.features.update(call.features)
        return True

    def _judge_error(self, call: Call, detail: Any, hurried: bool) -> bool:
        code = _CODES[detail.code]
        self._count(call, code)
        got = Refusal(code, detail.reason, detail.row if detail.HasField("row") else None)
        if isinstance(call.check, Refusal) and all(
            expected in (None, actual) for expected, actual in zip(call.check, got, strict=True)
        ):
            self._ledger.features.update(call.features)
            self._ledger.totals["refused"] += 1
            return True
        if code == "UNAVAILABLE" and detail.reason not in ("", "DRAINING", "BACKEND_FAILED"):
            self._ledger.totals["overloaded"] += 1
        elif code == "DEADLINE_EXCEEDED" and hurried:
            self._ledger.totals["expired"] += 1
        elif detail.reason == "UNKNOWN_SET_ID" and call.on_unknown_id:
            self._ledger.totals["evicted"] += 1
            call.on_unknown_id()
        else:
            expected = call.check if isinstance(call.check, Refusal) else "a result"
            self._fail("wrong answer", call, f"{got} ({detail.message}) came instead of {expected}")
        return False

    def _count(self, call: Call, code: str) -> None:
        self._ledger.answered[call.method, code] += 1
        self._ledger.totals["bytes"] += len(call.body)

    def _fail(self, kind: str, call: Call, text: str) -> None:
        features = " ".join(sorted(call.features | {call.method}))
        self._ledger.fail(kind, f"{text} [{features}]; --replay {call.seed}")
