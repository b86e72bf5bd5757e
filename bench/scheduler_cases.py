"""The scheduler and the back ends in process, with no transport."""

from collections.abc import Iterator
from functools import partial

from results import Case, Figure, Goal, Record
from rig import LAYOUTS, Layout, Rig, check_digest
from settings import KIB, MIB

HASH_PEERS = {"xxh3": "xxHash", "xxh64": "xxHash", "murmur3": "plain loop"}


def small_jobs(rig: Rig) -> Iterator[Case]:
    def measure(layout: Layout) -> list[Figure]:
        text = rig.inputs.head(rig.settings.skew_bytes)
        peer = rig.hyperscan(text, "words-10k", layout)

        def run(**options: int) -> Record:
            record = rig.scheduler(
                work="search",
                words=rig.inputs.words("words-10k"),
                text=text,
                layout=layout,
                backend=rig.backend("cuda"),
                request_bytes=KIB,
                threads=rig.settings.scheduler_threads,
                in_flight=rig.settings.scheduler_in_flight,
                cuda_streams=rig.settings.scheduler_cuda_streams,
                **options,
            )
            check_digest(record, peer, "Hyperscan")
            return record

        batched, unbatched = run(runs=7), run(runs=1, max_batch_requests=1)
        ours, theirs = batched["requests_per_second"], unbatched["requests_per_second"]
        more = {"Requests a batch": batched["batch_requests"]}
        return [
            Figure(ours, "a second", goal=Goal("value", 750_000), more=more),
            Figure(ours, "a second", "batching off", theirs, Goal("ratio", 3)),
        ]

    for name, layout in LAYOUTS.items():
        yield Case(f"words-10k, {name}", partial(measure, layout))


def cpu_backend(rig: Rig) -> Iterator[Case]:
    def measure(name: str, layout: Layout) -> list[Figure]:
        text = rig.inputs.text()
        work: Record
        if name in HASH_PEERS:
            peer, work = rig.hash_peer(text, name, layout), {"work": name, "runs": 9}
        else:
            peer = rig.hyperscan(text, name, layout)
            work = {"work": "search", "words": rig.inputs.words(name), "runs": 3}
        copies = 4 if name in HASH_PEERS else 1  # As many as the peer's passes.
        record = rig.scheduler(
            text=text, layout=layout, backend="cpu", copies=copies, in_flight=copies, **work
        )
        peer_name = HASH_PEERS.get(name, "Hyperscan")
        check_digest(record, peer, peer_name)
        return [Figure(record["rate"], "GB/s", peer_name, peer["rate"], Goal("ratio", 0.8))]

    for work in (*HASH_PEERS, "words-10k", "words-100k"):
        for name, layout in LAYOUTS.items():
            yield Case(f"{work}, {name}", partial(measure, work, layout))


def compiling(rig: Rig) -> Iterator[Case]:
    def measure(judged: bool) -> list[Figure]:
        words = rig.inputs.words("words-100k") if judged else rig.inputs.generated_words()
        record = rig.scheduler(work="compile", words=words, runs=3 if judged else 1)
        time, size = (Goal("value", bound, at_most=True) if judged else None for bound in (1, 64))
        return [
            Figure(record["seconds"], "s", goal=time, suffix="time"),
            Figure(record["bytes"] / MIB, "MiB", goal=size, suffix="size"),
        ]

    yield Case("compiling words-100k", partial(measure, judged=True))
    yield Case("compiling a million generated literals", partial(measure, judged=False))
