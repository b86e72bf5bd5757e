"""Sends one piece of a call, through shared memory or gRPC, and its patterns if need be."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from . import _wire
from ._call import Call, Reply
from ._errors import Error, ResourceExhaustedError, fewer_rows_may_help, is_request_too_large
from ._limit import Limit
from ._region import Region
from ._regions import Regions
from ._request_bytes import joined
from ._rows import Rows
from ._transport import Transport, method_path
from ._wire import Part

# After these the server is done with the request. After any other it may still write the region.
_REFUSALS = ("INVALID_ARGUMENT", "OUT_OF_RANGE", "RESOURCE_EXHAUSTED", "NOT_FOUND")


class TooHeavyError(Exception):
    """The piece must be cut down to this weight."""

    def __init__(self, weight: int) -> None:
        self.weight = weight


class Sender:
    def __init__(self, call: Call, transport: Transport, regions: Regions | None) -> None:
        self._call = call
        self._transport = transport
        self._regions = regions

    def introduce(self, limit: Limit, again: bool = False) -> None:
        """Sends large sets with no rows, to learn their ids."""
        call = self._call
        for alone, field in (
            (Call("Transform", {}, steps=call.steps), "steps.replace.patterns"),
            (Call("Search", {}, patterns=call.patterns), "patterns"),
        ):
            if not any(each.is_large and (again or not each.by_id) for each in alone.sets):
                continue
            try:
                self._send_as(alone, [], [False] * len(alone.sets), limit)
            except Error as error:
                if not is_request_too_large(error):
                    raise
                message = f"the patterns alone are too large for the server: {error}"
                raise ResourceExhaustedError(
                    message, reason="REQUEST_TOO_LARGE", field=field, needed=error.needed
                ) from None

    @contextmanager
    def deliver(self, rows: range, limit: Limit) -> Iterator[Reply]:
        """The reply's arrays may lie in a region, and are only valid within the block."""
        regions = self._regions
        region = regions.take(limit) if regions and self._fits(rows, regions) else None
        if regions is not None and region is not None:
            is_reusable = False
            try:
                reply = None
                try:
                    reply = self._send_through(region, rows, limit)
                    is_reusable = True
                except Error as error:
                    is_known = error.reason != "UNKNOWN_REGION"
                    is_reusable = is_known and bool(error.reason) and error.code.name in _REFUSALS
                    if not is_known:
                        regions.note_unknown(region)
                    elif not self._may_use_grpc(error, rows, regions.region_bytes):
                        raise
                if reply is not None:
                    yield reply
                    return
            finally:
                regions.give_back(region, is_reusable)
        yield self._send_through_grpc(rows, limit)

    def _fits(self, rows: range, regions: Regions) -> bool:
        if self._call.weighs_result:
            return self._call.weight(rows) <= regions.most_weight
        size = 0
        for side in self._call.sides.values():
            if not isinstance(side, Rows):
                return False
            size += Region.bytes_to_place(side, rows)
        return 2 * size <= regions.region_bytes

    def _may_use_grpc(self, error: Error, rows: range, region_bytes: int) -> bool:
        if fewer_rows_may_help(error) and len(rows) > 1:
            weight = self._call.weight(rows)
            share = 0.5
            if error.reason == "OUTPUT_TOO_SMALL" and error.needed:
                share = min(share, 0.75 * (region_bytes - weight) / error.needed)
            raise TooHeavyError(int(share * weight)) from None
        is_lost = error.code.name == "UNAVAILABLE" and not error.reason
        # INTERNAL means that a hung GPU may still write the region. And a reply through gRPC may be
        # far larger than a region.
        return is_lost or error.code.name == "INTERNAL" or fewer_rows_may_help(error)

    def _send_through(self, region: Region, rows: range, limit: Limit) -> Reply:
        call = self._call
        spans, used = {}, 0
        for name, side in call.sides.items():
            assert isinstance(side, Rows)
            spans[name] = region.place(side, rows, used)
            used += Region.bytes_to_place(side, rows)
        has_area = "input" in spans  # EditDistance has none.
        area = {"shared_output": region.span(used)} if has_area else {}
        reply = self._send([_wire.encode(call.request, **spans, **area)], limit, repeat_lost=False)
        if has_area:
            reply.arrays |= region.arrays(call.response, reply.rest.shared_arrays)
        return reply

    def _send_through_grpc(self, rows: range, limit: Limit) -> Reply:
        try:
            return self._send(self._call.encode_rows(rows), limit)
        except Error as error:
            if not rows or not fewer_rows_may_help(error):
                raise
            if len(rows) > 1:
                raise TooHeavyError(self._call.weight(rows) // 2) from None
            if not error.reason:
                message = f"the row does not fit the server's --max-request-bytes: {error}"
                raise ResourceExhaustedError(message, reason="REQUEST_TOO_LARGE", row=0) from None
            error.row = error.row or 0
            raise

    def _send(self, rows: list[Part], limit: Limit, repeat_lost: bool = True) -> Reply:
        call = self._call
        references = [each.refer() for each in call.sets]
        try:
            try:
                return self._send_as(call, rows, references, limit, repeat_lost)
            except Error as error:
                if error.reason != "UNKNOWN_SET_ID":
                    raise
            # A server that has lost one set has most likely lost them all.
            for each, reference in zip(call.sets, references, strict=True):
                each.note_miss(reference)
            references = [0] * len(references)
            return self._send_as(call, rows, references, limit, repeat_lost)
        except Error as together:
            large = [each.is_large for each in call.sets]
            if not is_request_too_large(together) or large == list(map(bool, references)):
                raise
            # The patterns and the rows may each fit by themselves.
            self.introduce(limit, again=True)
            try:
                return self._send_as(call, rows, large, limit, repeat_lost)
            except Error as error:
                raise (together if error.reason == "UNKNOWN_SET_ID" else error) from None

    def _send_as(
        self,
        call: Call,
        rows: list[Part],
        by_id: Sequence[int],
        limit: Limit,
        repeat_lost: bool = True,
    ) -> Reply:
        request = joined(rows + call.encode_rest(by_id))
        return call.read(
            self._transport.call(method_path(call.method), request, limit, repeat_lost)
        )
