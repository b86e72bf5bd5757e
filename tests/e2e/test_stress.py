"""A few seconds of tests/stress, and proof that it notices a server that misbehaves."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import grpc
import pytest
from api import SERVICE, Client
from server_process import PATIENCE_SECONDS, backend_under_test

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS))

from stress import command  # noqa: E402
from stress.run import run  # noqa: E402

BRIEF = ["--seed=1", "--workers=1", "--request-mib=1", f"--backend={backend_under_test()}"]


def test_the_server_passes(bin_dir: Path) -> None:
    ended = subprocess.run(
        [sys.executable, "-B", TESTS / "stress", *BRIEF, "--seconds=6", "--workers=2"],
        env=os.environ | {"WARPSTRING_BIN": str(bin_dir)},
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE_SECONDS,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "0 wrong answers, 0 lost replies" in ended.stdout


Meddle = Callable[[Callable[[], Iterable[bytes]]], Iterable[bytes]]


class Meddler(grpc.GenericRpcHandler):
    """Passes calls on to the server, and lets `meddle` make what it likes of their replies."""

    def __init__(self, client: Client, meddle: Meddle) -> None:
        self._client, self._meddle = client, meddle

    def service(self, details: Any) -> Any:
        def forward(requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
            rpc = self._client.channel.stream_stream(details.method)
            if details.method not in (f"/{SERVICE}/Stream", f"/{SERVICE}/EditBits"):
                requests = list(requests)  # So that it can be sent twice.
            try:
                yield from self._meddle(lambda: rpc(iter(requests), timeout=PATIENCE_SECONDS))
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(forward)


def flip_the_last_bit(call: Callable[[], Iterable[bytes]]) -> Iterable[bytes]:
    return (reply[:-1] + bytes([reply[-1] ^ 1]) for reply in call())


def drop_all_but_the_first(call: Callable[[], Iterable[bytes]]) -> Iterable[bytes]:
    return itertools.islice(call(), 1)


def run_twice(call: Callable[[], Iterable[bytes]]) -> Iterable[bytes]:
    replies = list(call())
    with contextlib.suppress(grpc.RpcError):
        list(call())
    return replies


@pytest.mark.parametrize(
    ("meddle", "kind"),
    [
        (flip_the_last_bit, "wrong answer"),
        (drop_all_but_the_first, "lost reply"),
        (run_twice, "miscount"),
    ],
)
def test_a_fault_is_noticed(bin_dir: Path, tmp_path: Path, meddle: Meddle, kind: str) -> None:
    multiply = 90  # The seed of a small request, whose reply ends in a product.
    options = command.parse([*BRIEF, f"--replay={multiply}"])
    with contextlib.ExitStack() as stack:
        server = command.start_server(bin_dir / "warpstring-server", options, tmp_path)
        stack.callback(server.stop)
        meddler = Meddler(stack.enter_context(Client(server.address)), meddle)
        proxy = grpc.server(stack.enter_context(ThreadPoolExecutor(64)), [meddler])
        address = f"127.0.0.1:{proxy.add_insecure_port('127.0.0.1:0')}"
        proxy.start()
        stack.callback(lambda: proxy.stop(None).wait())
        settings = replace(command.make_settings(options, server, tmp_path), address=address)
        failures = run(server, settings, 0, lambda _: None).ledger.failures
    named = "" if kind == "miscount" else f".* --replay {multiply}$"
    assert any(re.match(f"{kind}: {named}", failure) for failure in failures), failures
