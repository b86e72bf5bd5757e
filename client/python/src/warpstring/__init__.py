"""Searches, replaces, hashes and deduplicates columns of strings on a Warpstring server.

>>> import warpstring as ws
>>> ws.Client().transform([" warp ", None], ws.steps.trim(), ws.steps.upper())
['WARP', None]
"""

import pkgutil

from . import bits, steps
from ._aio import AsyncBitBuffer, AsyncClient, AsyncStream
from ._client import Client
from ._errors import (
    AbortedError,
    CancelledError,
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
)
from ._options import Retry, Tls
from ._patterns import Patterns, literals, named, regexes
from ._replacements import Replacement, mask, pseudonym, rewrite, text
from ._server_info import Device, NamedSet, ServerInfo
from ._streams import BitBuffer, Stream

# Stubs generated from proto/ are a folder warpstring/v1, which this package would otherwise hide.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = [
    "AbortedError",
    "AsyncBitBuffer",
    "AsyncClient",
    "AsyncStream",
    "BitBuffer",
    "CancelledError",
    "Client",
    "DeadlineExceededError",
    "Device",
    "Error",
    "InvalidArgumentError",
    "NamedSet",
    "NotFoundError",
    "OutOfRangeError",
    "Patterns",
    "Replacement",
    "ResourceExhaustedError",
    "Retry",
    "ServerInfo",
    "Stream",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "bits",
    "literals",
    "mask",
    "named",
    "pseudonym",
    "regexes",
    "rewrite",
    "steps",
    "text",
]
