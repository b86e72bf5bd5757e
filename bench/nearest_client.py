"""Times Nearest through gRPC, or RapidFuzz in process, and prints a line of JSON.

usage: nearest_client.py ADDRESS|rapidfuzz ROWS CANDIDATES SAMPLE ROUNDS

The files have a row a line. The digest covers the answers for the first SAMPLE rows, which are all
that RapidFuzz is given. Messages are coded here, so that a machine without protoc can run it.
"""

import array
import hashlib
import importlib
import itertools
import json
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from results import Record

BLOCKS = (15_000, 60_000)  # Candidates for one call of RapidFuzz.


def digest(candidates: Iterable[int], distances: Iterable[int]) -> str:
    answers = array.array("I", itertools.chain(candidates, distances))
    return f"{len(answers) // 2} rows, SHA-256 {hashlib.sha256(answers).hexdigest()}"


def field(number: int, content: bytes) -> bytes:
    head, size = [number << 3 | 2], len(content)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + content


def read_fields(message: bytes) -> dict[int, bytes]:
    """For a message whose fields all have a length."""
    fields, rest = {}, iter(message)
    for tag in rest:
        size = 0
        for shift in itertools.count(0, 7):
            size |= ((byte := next(rest)) & 127) << shift
            if byte < 128:
                break
        fields[tag >> 3] = bytes(itertools.islice(rest, size))
    return fields


def packed(rows: list[bytes]) -> bytes:
    offsets = array.array("i", [0, *itertools.accumulate(map(len, rows))])
    return field(3, field(1, b"".join(rows)) + field(3, offsets.tobytes()))


def time_server(
    address: str, rows: list[bytes], candidates: list[bytes], sample: int, rounds: int
) -> Record:
    grpc = importlib.import_module("grpc")
    request = field(1, packed(rows)) + field(3, packed(candidates))
    times, digests = [], set()
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.unary_unary("/warpstring.v1.StringService/Nearest")
        for _ in range(rounds):
            start = time.perf_counter()
            reply = call(request)
            times.append(time.perf_counter() - start)
            found = read_fields(reply)
            if array.array("I", found[2]).tolist() != list(range(len(rows))):
                sys.exit("the reply does not have one candidate for each row")
            digests.add(digest(*(array.array("I", found[number])[:sample] for number in (3, 4))))
    rate = len(rows) * len(candidates) / median(times)
    return {"pairs_per_second": rate, "seconds": times, "digest": " or ".join(sorted(digests))}


def run_cdist(rows: list[bytes], candidates: list[bytes], block: int, rows_first: bool) -> Record:
    """cdist is RapidFuzz's only vectorised and parallel call. Finding each row's least distance in
    its matrices is not timed."""
    rapidfuzz = importlib.import_module("rapidfuzz")
    numpy = importlib.import_module("numpy")
    settings = {"scorer": rapidfuzz.distance.Levenshtein.distance, "dtype": numpy.uint8}
    nearest, distances = numpy.zeros(len(rows), int), numpy.full(len(rows), 255)
    seconds = 0.0
    for first in range(0, len(candidates), block):
        part = candidates[first : first + block]
        sides = (rows, part) if rows_first else (part, rows)
        start = time.perf_counter()
        matrix = rapidfuzz.process.cdist(*sides, workers=-1, **settings)
        seconds += time.perf_counter() - start
        matrix = matrix if rows_first else matrix.T
        least = matrix.min(axis=1)
        better = least < distances
        nearest[better] = first + matrix[better].argmin(axis=1)
        distances[better] = least[better]
        del matrix  # The next one can then reuse its pages.
    return {
        "pairs_per_second": len(rows) * len(candidates) / seconds,
        "digest": digest(nearest.tolist(), distances.tolist()),
        "block": block,
        "rows_first": rows_first,
        "version": rapidfuzz.__version__,
    }


def time_rapidfuzz(rows: list[bytes], candidates: list[bytes]) -> Record:
    """Tries each way on the first candidates. Small matrices save page faults, but take calls."""
    ways = itertools.product(BLOCKS, (True, False))
    trials = [run_cdist(rows, candidates[: max(BLOCKS)], *way) for way in ways]
    best = max(trials, key=lambda trial: trial["pairs_per_second"])
    record = run_cdist(rows, candidates, best["block"], best["rows_first"])
    return record | {"trials": [trial["pairs_per_second"] for trial in trials]}


def main() -> None:
    who, *files, sample, rounds = sys.argv[1:]
    rows, candidates = (Path(name).read_bytes().splitlines() for name in files)
    if who == "rapidfuzz":
        record = time_rapidfuzz(rows[: int(sample)], candidates)
    else:
        record = time_server(who, rows, candidates, int(sample), int(rounds))
    print(json.dumps(record))


if __name__ == "__main__":
    main()
