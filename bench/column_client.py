"""Times the Python package on one large Arrow column, as column_peer.cc times the C++ library.

usage: column_client.py PACKAGE_FOLDER ADDRESS shm|grpc TEXT COLUMN_BYTES WORDS RUNS
"""

import hashlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa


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


if __name__ == "__main__":
    main(*sys.argv[1:])
