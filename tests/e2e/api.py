"""The generated client, as a user would have it, and a few conveniences around it."""

import importlib
import itertools
import os
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import grpc
import pytest
import stubs
from server_process import PATIENCE_SECONDS, Server

SERVICE = "warpstring.v1.StringService"
FORMS = ("texts", "blobs", "offsets", "lines")

if "WARPSTRING_STUBS" in os.environ:
    _folder = Path(os.environ["WARPSTRING_STUBS"])
else:
    _temporary = tempfile.TemporaryDirectory(prefix="warpstring-stubs-")
    _folder = Path(_temporary.name)
    stubs.generate(_folder)
sys.path.insert(0, str(_folder))

# Every message and enum value of the package.
pb = SimpleNamespace()
for _path in _folder.glob("warpstring/v1/*_pb2.py"):
    vars(pb).update(vars(importlib.import_module(f"warpstring.v1.{_path.stem}")))
_Stub = importlib.import_module("warpstring.v1.string_service_pb2_grpc").StringServiceStub


class Client:
    """A connection of its own. Use it in a `with` statement."""

    def __init__(
        self,
        address: str,
        tls: grpc.ChannelCredentials | None = None,
        token: str | None = None,
        more_options: Sequence[tuple[str, int]] = (),
    ) -> None:
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.enable_http_proxy", 0),
            *more_options,
        ]
        if tls is None:
            self.channel = grpc.insecure_channel(address, options)
        else:
            self.channel = grpc.secure_channel(address, tls, options)
        self.metadata = [] if token is None else [("authorization", f"Bearer {token}")]
        self.stub = _Stub(self.channel)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.channel.close()

    def call(self, method: str, **fields: Any) -> Any:
        return self.send(getattr(pb, f"{method}Request")(**fields))

    def send(self, request: Any) -> Any:
        method = request.DESCRIPTOR.name.removesuffix("Request")
        return getattr(self.stub, method)(request, timeout=PATIENCE_SECONDS, metadata=self.metadata)

    def call_raw(self, path: str, request: bytes) -> bytes:
        return self.channel.unary_unary(path)(
            request, timeout=PATIENCE_SECONDS, metadata=self.metadata
        )


def is_served(client: Client) -> bool:
    return list(client.call("Multiply", left=[6], right=[7]).products) == [42]


def make_rows(rows: Sequence[bytes], form: str = "blobs") -> Any:
    if form == "texts":
        return pb.Rows(texts=[row.decode() for row in rows])
    if form == "blobs":
        return pb.Rows(blobs=rows)
    if form == "lines":
        return pb.Rows(packed=pb.Packed(data=b"".join(row + b"\n" for row in rows), lines=True))
    offsets = struct.pack(f"<{len(rows) + 1}i", 0, *itertools.accumulate(map(len, rows)))
    return pb.Rows(packed=pb.Packed(data=b"".join(rows), offsets=offsets))


def read_rows(rows: Any) -> list[bytes]:
    if rows.HasField("packed"):
        data = rows.packed.data
        offsets = [offset for (offset,) in struct.iter_unpack("<i", rows.packed.offsets)]
        return [data[begin:end] for begin, end in itertools.pairwise(offsets)]
    return [text.encode() for text in rows.texts] + list(rows.blobs)


def failure(code: str, call: Callable[..., Any], *arguments: Any, **fields: Any) -> Any:
    """Makes a call that must fail with this code, and returns its ErrorDetail."""
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **fields)
    error = raised.value
    assert error.code().name == code, error.details()
    status = pb.StatusDetails.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
    detail = pb.ErrorDetail()
    assert status.details[0].Unpack(detail)
    assert detail.code == status.code == error.code().value[0]
    prefix = f"row {detail.row}: " if detail.HasField("row") else ""
    assert error.details() == status.message == prefix + detail.message
    return detail


def wait_for_metric(server: Server, value: float, name: str, **labels: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := server.metrics().total(name, **labels)) != value:
        assert time.monotonic() < deadline, f"{name} {labels} stays at {found}, not {value}"
        time.sleep(0.01)
