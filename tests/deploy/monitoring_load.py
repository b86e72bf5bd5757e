"""A steady mix of good and bad calls, which moves every metric that the server has."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from api import Client, make_rows, pb
from server_process import PATIENCE_SECONDS

# Start the server with this --max-queue-bytes, and `make_gpu_trouble` overfills its queue.
QUEUE_BYTES = 1 << 20

_ROWS = make_rows([b"pack my box with five dozen liquor jugs"] * 20)
_NEW_WORDS = (f"word{number}" for number in itertools.count())

# A good request for each method.
REQUESTS: dict[str, dict[str, Any]] = {
    "Transform": {"input": _ROWS, "steps": [{"add_bytes": {"delta": 1}}]},
    "Search": {"input": _ROWS, "patterns": {"literals": ["box", "jugs"]}},
    "Hash": {"input": _ROWS},
    "HashWindows": {"input": _ROWS, "window_bytes": 4},
    "MinHash": {"input": _ROWS},
    "EditDistance": {"left": _ROWS, "right": _ROWS},
    "Nearest": {"input": _ROWS, "candidates": _ROWS},
    "Multiply": {"left": [2, 3], "right": [4, 5]},
    "Stream": {"hash": {"input": _ROWS}},
    "EditBits": {"open": {"size_bits": 64}, "ops": [{"count_ones": {"count": 64}}]},
    "GetServerInfo": {},
}


def _try(client: Client, method: str, **fields: Any) -> None:
    with contextlib.suppress(grpc.RpcError):
        client.call(method, **fields)


def call_every_method(client: Client) -> None:
    for method, fields in REQUESTS.items():
        if method in ("Stream", "EditBits"):
            request = getattr(pb, f"{method}Request")(**fields)
            list(getattr(client.stub, method)(iter([request]), timeout=PATIENCE_SECONDS))
        else:
            client.call(method, **fields)
    client.call("Search", input=_ROWS, patterns={"literals": [next(_NEW_WORDS)]})


def make_mistakes(client: Client) -> None:
    _try(client, "Multiply", left=[1], right=[])
    _try(client, "Search", input=_ROWS, patterns={"id": "0" * 64})


def make_gpu_trouble(client: Client) -> None:
    """For faulty_gpu_server with one stream, which is then busy for most of the time."""
    for word in (b"gpu:long-row", b"gpu:out-of-memory", b"gpu:bug") * 3:
        _try(client, "Hash", input=make_rows([word]))
    slow = pb.HashRequest(input=make_rows([b"gpu:slow"]))
    large = pb.HashRequest(input=make_rows([b"gpu:slow", bytes(QUEUE_BYTES * 2 // 5)]))
    calls = [client.stub.Hash.future(large, timeout=PATIENCE_SECONDS) for _ in range(4)]
    calls.append(client.stub.Hash.future(slow, timeout=0.15))
    for call in calls:
        call.exception()


@contextlib.contextmanager
def load(address: str, *rounds: Callable[[Client], None]) -> Iterator[None]:
    """Repeats the rounds on a thread while the block runs. A round's exception is raised after."""
    done = threading.Event()

    def repeat() -> None:
        with Client(address) as client:
            while not done.wait(0.1):
                for one_round in rounds:
                    one_round(client)

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()
