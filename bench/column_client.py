"""Times the Python package on one large Arrow column, as column_peer.cc times the C++ library.

usage: column_client.py PACKAGE_FOLDER ADDRESS shm|grpc TEXT COLUMN_BYTES WORDS RUNS
"""

import hashlib
import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import pyarrow as pa

THREADS = 8
REQUEST_BYTES = 4 << 20


def make_column(path: Path, size: int) -> Any:
    """The text's lines, with their endings, over and over for as long as they fit."""
    text = np.fromfile(path, np.uint8)
    starts = np.arange(0, size, len(text))
    ends = np.add.outer(starts, np.flatnonzero(text == ord("\n")) + 1).ravel()
    offsets = np.append(0, ends[ends <= size]).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.resize(text, int(offsets[-1])))]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def sha256(*buffers: Any) -> str:
    return "".join(hashlib.sha256(buffer).hexdigest() for buffer in buffers)


def time_on_column(
    operation: str, column: Any, runs: int, call: Callable[[], Any], digest: Callable[[Any], str]
) -> None:
    times = []
    for _ in range(runs):
        result = None  # Freeing the last one is no part of the time, as in C++.
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    record = {"operation": operation, "seconds": min(times), "bytes": column.buffers()[2].size}
    print(json.dumps(record | {"digest": digest(result)}))


def time_grpcio_alone(address: str, column: Any) -> None:
    """Sends one finished request, of the column's first rows, as often as the column is long."""
    from warpstring import _wire

    offsets = np.frombuffer(column.buffers()[1], np.int32)
    offsets = offsets[: np.searchsorted(offsets, REQUEST_BYTES)]
    data = column.buffers()[2][: offsets[-1]].to_pybytes()
    packed = {"data": data, "offsets": offsets.tobytes()}
    request = _wire.encode("HashRequest", input={"packed": packed})
    calls = max(1, column.buffers()[2].size // len(data) // THREADS)
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]

    def send(channel: Any) -> None:
        for _ in range(calls):
            channel.unary_unary("/warpstring.v1.StringService/Hash")(request)

    channels = [grpc.insecure_channel(address, options) for _ in range(THREADS)]
    times = []
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(2):
            start = time.perf_counter()
            list(pool.map(send, channels))
            times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "bytes": THREADS * calls * len(data)}))


def main(folder: str, address: str, transport: str, *rest: str) -> None:
    sys.path.insert(0, folder)
    import warpstring as ws

    text, size, words, runs = rest
    client = ws.Client(address, shared_memory=transport == "shm", progress=False)
    if transport == "shm":
        client.find_shared_memory()
    column = make_column(Path(text), int(size))
    patterns = ws.literals(Path(words).read_text(encoding="utf-8").splitlines())
    time_on_column(
        "contains",
        column,
        int(runs),
        lambda: client.contains(column, patterns),
        lambda found: sha256(np.flatnonzero(found.to_numpy(False)).astype(np.uint32)),
    )
    time_on_column(
        "hash", column, int(runs), lambda: client.hash(column), lambda v: sha256(v.buffers()[1])
    )
    time_on_column(
        "upper",
        column,
        1,
        lambda: client.transform(column, ws.steps.upper()),
        lambda rows: sha256(rows.buffers()[2], rows.buffers()[1]),
    )
    if transport == "grpc":
        time_grpcio_alone(address, column)


if __name__ == "__main__":
    main(*sys.argv[1:])
