"""Digests, DNA windows and MinHash, beside OpenSSL and plain loops."""

import functools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bulk_cases import MIN_HASH, gigabytes
from kernel_cases import SKEWED, THIRD, with_finding_lines
from programs import Command
from results import Case, Figure, Goal, Record
from rig import LAYOUTS, Layout, Rig, check_digest
from settings import KIB

FAST_HASHES = ("xxh3", "murmur3", "murmur3_128", "spark_murmur3", "crc32c")
OTHER_HASHES = ("xxh64", "md5", "sha256", "hmac_sha256")
PEERS = {
    "crc32c": "SSE 4.2 loop",
    "md5": "OpenSSL",
    "sha256": "OpenSSL",
    "hmac_sha256": "OpenSSL",
    "minimizers": "plain loop",
    "minhash": "vectorised loop",
}


def text_for(rig: Rig, work: str, layout: Layout) -> Path:
    if work not in ("minimizers", "scaled"):
        return rig.inputs.text()
    return rig.inputs.reads() if layout == "lines" else rig.inputs.genomes(rig.settings.text_bytes)


def kernel_rate(
    rig: Rig, work: str, layout: Layout, least: float | None, **options: object
) -> list[Figure]:
    record = rig.kernel(work=work, text=text_for(rig, work, layout), layout=layout, **options)
    goal = None if least is None else Goal("value", least)
    return [Figure(record["rate"], "GB/s", goal=goal, more=with_finding_lines(rig, record, layout))]


def local_rate(rig: Rig, operation: Command, work: str, layout: Layout) -> tuple[float, float]:
    """Ours and the peer's."""
    text = rig.inputs.text()
    peer = rig.hash_peer(text, work, layout)
    record = rig.local("auto", operation, text, layout)
    check_digest(record, peer, PEERS[work])
    return gigabytes(record), peer["rate"]


def kernels(rig: Rig) -> Iterator[Case]:
    for work in (*FAST_HASHES, *OTHER_HASHES, "minimizers"):
        least = 400 if work in FAST_HASHES else 40 if work == "minimizers" else None
        for name, layout in LAYOUTS.items():
            yield Case(f"{work}, {name}", partial(kernel_rate, rig, work, layout, least))
    yield Case("scaled, 1 KiB rows", partial(kernel_rate, rig, "scaled", KIB, None))


def local_sha256(rig: Rig) -> Iterator[Case]:
    def measure() -> list[Figure]:
        ours, theirs = local_rate(rig, ["hash", "--algorithm", "sha256"], "sha256", KIB)
        return [
            Figure(ours, "GB/s", "pinned copy", rig.limits["pinned_copy"], Goal("ratio", 0.7)),
            Figure(ours, "GB/s", "OpenSSL", theirs),
        ]

    yield Case("sha256, 1 KiB rows, local", measure)


def min_hash(rig: Rig) -> Iterator[Case]:
    def local() -> list[Figure]:
        ours, theirs = local_rate(rig, MIN_HASH, "minhash", 4 * KIB)
        return [Figure(ours, "GB/s", PEERS["minhash"], theirs, Goal("ratio", 40))]

    if rig.use_gpu:
        kernel = partial(kernel_rate, rig, "minhash")
        yield Case("kernel, signatures, 4 KiB rows", partial(kernel, 4 * KIB, 33, band_size=0))
        yield Case("kernel, 4 KiB rows", partial(kernel, 4 * KIB, 33))
        yield Case("kernel, 5 words, 4 KiB rows", partial(kernel, 4 * KIB, None, of_words=True))
    yield Case("local, 4 KiB rows", local)


def skew(rig: Rig) -> Iterator[Case]:
    inputs, size = rig.inputs, rig.settings.skew_bytes

    @functools.cache
    def rate(work: str, layout: Layout, span: int = 11, only_a: bool = False) -> float:
        text = inputs.only_a if only_a else inputs.genomes if work == "minimizers" else inputs.head
        record = rig.kernel(work=work, text=text(size), layout=layout, window=5, span=span)
        return float(record["rate"] * (1 + record["output_bytes"] / record["bytes"]))

    def measure(work: str, layout: Layout) -> list[Figure]:
        return [Figure(rate(work, layout), "GB/s", "1 KiB rows", rate(work, KIB), THIRD)]

    def measure_span(span: int, only_a: bool) -> list[Figure]:
        ours = rate("minimizers", "one row", span, only_a)
        return [Figure(ours, "GB/s", "DNA in 1 KiB rows", rate("minimizers", KIB))]

    for work in ("minimizers", "minhash"):
        for name, layout in SKEWED.items():
            yield Case(f"{work}, {name}", partial(measure, work, layout))
    for span in (100, 1_000_000):
        yield Case(f"minimizers of span {span:,}, one row", partial(measure_span, span, False))
    yield Case("minimizers of span 1,000,000 on a, one row", partial(measure_span, 1_000_000, True))


def cpu_backend(rig: Rig) -> Iterator[Case]:
    def measure(work: str, layout: Layout) -> list[Figure]:
        text = text_for(rig, work, layout)
        peer = rig.hash_peer(text, work, layout)
        # As many as the peer's passes and runs.
        passes: Record = (
            {"copies": 4, "in_flight": 4, "runs": 3} if work == "crc32c" else {"runs": 1}
        )
        record = rig.scheduler(work=work, text=text, layout=layout, backend="cpu", **passes)
        check_digest(record, peer, PEERS[work])
        goal = None if work in ("minimizers", "minhash") else Goal("ratio", 0.8)
        return [Figure(record["rate"], "GB/s", PEERS[work], peer["rate"], goal)]

    for work in ("crc32c", "md5", "sha256", "hmac_sha256"):
        for name, layout in LAYOUTS.items():
            yield Case(f"{work}, {name}", partial(measure, work, layout))
    yield Case("minimizers, 1 KiB rows", partial(measure, "minimizers", KIB))
    yield Case("minhash, 4 KiB rows", partial(measure, "minhash", 4 * KIB))
