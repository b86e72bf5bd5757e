#!/usr/bin/env python3
"""usage: dedup_peer.py rensa|datasketch SHINGLES THRESHOLD INPUT OUTPUT

Does what `warpstring dedup` does with another library and its usual 128 values. SHINGLES is `words`
or `characters`. Signatures are made on all cores. It prints the seconds that it took, less imports.
"""

import functools
import importlib
import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

LIBRARIES = ("rensa", "datasketch")
VALUES = 128
BANDS = 16  # With its default, rensa misses a quarter of the duplicates at 0.8.
SEED = 42
LINES_AT_ONCE = 256


def shingles(line: str, kind: str) -> list[str]:
    if kind == "characters":
        return [line[at : at + 24] for at in range(max(len(line) - 23, 1))]
    words = line.split()
    runs = zip(words, words[1:], words[2:], words[3:], words[4:], strict=False)
    return list(map(" ".join, runs)) or [" ".join(words)]


def sign(name: str, kind: str, lines: list[str]) -> list[Any]:
    library = importlib.import_module(name)
    sets = [shingles(line, kind) for line in lines]
    if name == "rensa":
        return list(library.RMinHash.from_token_sets(sets, VALUES, SEED))
    encoded = [[shingle.encode() for shingle in each] for each in sets]
    return [library.LeanMinHash(each) for each in library.MinHash.bulk(encoded, num_perm=VALUES)]


def make_filter(name: str, threshold: float) -> Callable[[int, list[Any]], list[bool]]:
    """Given the first line's number and the signatures, it says which lines to keep."""
    library = importlib.import_module(name)
    if name == "rensa":
        seen = library.RMinHashDeduplicator(threshold, VALUES, True, BANDS, SEED)
        return lambda first, batch: list(
            seen.add_pairs([(str(number), each) for number, each in enumerate(batch, first)])
        )
    index = library.MinHashLSH(threshold, VALUES)
    kept: dict[int, Any] = {}

    def keep(number: int, signature: Any) -> bool:
        if any(signature.jaccard(kept[other]) >= threshold for other in index.query(signature)):
            return False
        index.insert(number, signature, check_duplication=False)
        kept[number] = signature
        return True

    return lambda first, batch: [keep(number, each) for number, each in enumerate(batch, first)]


def main(name: str, kind: str, threshold: str, source: str, target: str) -> None:
    keep = make_filter(name, float(threshold))
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        start = time.monotonic()
        lines = Path(source).read_text(encoding="utf-8").split("\n")[:-1]
        firsts = range(0, len(lines), LINES_AT_ONCE)
        parts = [lines[first : first + LINES_AT_ONCE] for first in firsts]
        batches = pool.imap(functools.partial(sign, name, kind), parts)
        with Path(target).open("w", encoding="utf-8") as output:
            for first, part, batch in zip(firsts, parts, batches, strict=True):
                verdicts = zip(part, keep(first, batch), strict=True)
                output.writelines(f"{line}\n" for line, is_kept in verdicts if is_kept)
        print(json.dumps({"seconds": time.monotonic() - start}))


if __name__ == "__main__":
    if len(sys.argv) != 6 or sys.argv[1] not in LIBRARIES:
        sys.exit(__doc__)
    main(*sys.argv[1:])
