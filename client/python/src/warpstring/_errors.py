"""The exceptions, one for each gRPC status that a caller may want to tell apart."""

from typing import Any

import grpc

from . import _wire

_SPLITTABLE = (
    "REQUEST_TOO_LARGE",
    "RESPONSE_TOO_LARGE",
    "INTERMEDIATE_TOO_LARGE",
    "REQUEST_TOO_COSTLY",
    "OUTPUT_TOO_SMALL",
)


class Error(Exception):
    """A failed call, with the fields of the server's ErrorDetail.

    Attributes:
        code: The gRPC status.
        message: The cause, for people.
        reason: The cause, for programs, such as "BAD_PATTERN". Empty if the server gave none.
        field: The request's field at fault.
        row: The position at fault in the column that was passed, counted from 0 with its nulls.
        index: The pattern, step or op at fault.
        needed: The least value of an exceeded limit that could let the request through.
    """

    code = grpc.StatusCode.UNKNOWN

    def __init__(
        self,
        message: str,
        *,
        reason: str = "",
        field: str = "",
        row: int | None = None,
        index: int | None = None,
        needed: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.reason = reason
        self.field = field
        self.row = row
        self.index = index
        self.needed = needed

    def __str__(self) -> str:
        if self.row is not None:
            noun = "candidate" if self.field.startswith("candidates") else "row"
            return f"{noun} {self.row}: {self.message}"
        if self.index is not None and "patterns" in self.field:
            return f"pattern {self.index}: {self.message}"
        return self.message


class InvalidArgumentError(Error, ValueError):
    """The request is malformed, or a row does not suit it."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class OutOfRangeError(Error, ValueError):
    """A range of bits lies outside its row or buffer."""

    code = grpc.StatusCode.OUT_OF_RANGE


class NotFoundError(Error):
    """The server has no pattern set of that name."""

    code = grpc.StatusCode.NOT_FOUND


class ResourceExhaustedError(Error):
    """Something that cannot be split, such as one row, is past a limit of the server."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED


class UnavailableError(Error, ConnectionError):
    """No server could be reached, or it stayed busy through all retries."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineExceededError(Error, TimeoutError):
    """The timeout passed."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


class UnauthenticatedError(Error):
    """The token or the client certificate is missing, or was refused."""

    code = grpc.StatusCode.UNAUTHENTICATED


class AbortedError(Error):
    """A bit buffer is gone."""

    code = grpc.StatusCode.ABORTED


class CancelledError(Error):
    """The client or the stream was closed."""

    code = grpc.StatusCode.CANCELLED


_CLASSES = {each.code: each for each in Error.__subclasses__()}
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def _with_code(code: grpc.StatusCode, message: str, **details: Any) -> Error:
    error = _CLASSES.get(code, Error)(message, **details)
    error.code = code
    return error


def from_detail(detail: _wire.Message) -> Error:
    numbers = {n: getattr(detail, n) for n in ("row", "index", "needed") if detail.HasField(n)}
    code = _CODES.get(detail.code, grpc.StatusCode.UNKNOWN)
    return _with_code(code, detail.message, reason=detail.reason, field=detail.field, **numbers)


def from_call(call: Any) -> Error:
    """The error of a gRPC call that has failed."""
    for key, value in call.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            for detail in _wire.decode("StatusDetails", value).details:
                if detail.type_url.endswith("/warpstring.v1.ErrorDetail"):
                    return from_detail(_wire.decode("ErrorDetail", detail.value))
    return _with_code(call.code(), call.details() or "")


def is_request_too_large(error: Error) -> bool:
    # gRPC refuses a request far over the limit by itself, and proxies use the code for rate limits.
    by_grpc = not error.reason and "larger than" in error.message
    return isinstance(error, ResourceExhaustedError) and (
        by_grpc or error.reason == "REQUEST_TOO_LARGE"
    )


def fewer_rows_may_help(error: Error) -> bool:
    is_too_large = is_request_too_large(error) or error.reason in _SPLITTABLE
    return is_too_large and not error.field.endswith("patterns")


def lone_surrogate(position: int, argument: str = "", **details: Any) -> Error:
    character = f"character {position} of {argument}" if argument else f"character {position}"
    message = f"{character} is a lone surrogate, which UTF-8 cannot hold"
    return InvalidArgumentError(message, reason="INVALID_UTF8", **details)


def checked_text(text: str, argument: str, index: int | None = None) -> str:
    """Protobuf's own error would not say which argument is at fault."""
    if isinstance(text, str) and not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            named = argument if index is None else f"{argument} {index}"
            raise lone_surrogate(error.start, named, index=index) from None
    return text


def malformed_reply() -> Error:
    return _with_code(grpc.StatusCode.INTERNAL, "the server's reply does not fit the request")
