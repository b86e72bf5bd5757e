"""Large requests to a server, and its choice of back end."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from programs import Command
from results import Case, Figure, Goal, Record
from rig import LAYOUTS, Layout, Load, Rig, check_digest
from settings import KIB, MIB

UPPER = ["transform", "--step", "upper=ascii"]
XXH3 = ["hash", "--algorithm", "xxh3-64"]
MIN_HASH = ["minhash", "--band-size", "13"]
WINDOWS = ["windows", "--window-bytes", "21", "--minimizer-span", "11"]
REQUEST_SIZES = {
    "64 B": 64,
    "4 KiB": 4 * KIB,
    "256 KiB": 256 * KIB,
    "4 MiB": 4 * MIB,
    "64 MiB": 64 * MIB,
}


def gigabytes(record: Record) -> float:
    return float(record["bytes_per_second"] / 1e9)


def beside_empty(rig: Rig, service: str, load: Load) -> tuple[list[Record], list[Record]]:
    """Ours and the empty service take turns, so that a busy moment hits both alike."""
    peer = rig.hyperscan(load.text, "words-10k", load.layout)
    ours, empty = [], []
    for _ in range(rig.settings.rounds):
        empty.append(rig.load("empty", load))
        ours.append(rig.load(service, load))
        check_digest(ours[-1], peer, "Hyperscan")
    return ours, empty


def local(rig: Rig) -> Iterator[Case]:
    def run(service: str, operation: Command, layout: Layout) -> Record:
        return rig.local(service, operation, rig.inputs.text(), layout)

    def search(service: str, words: str, layout: Layout) -> list[Figure]:
        peer = rig.hyperscan(rig.inputs.text(), words, layout)
        record = run(service, rig.search(words), layout)
        check_digest(record, peer, "Hyperscan")
        judged = service == "auto"
        times = Goal("ratio", 8 if words == "words-10k" else 10)
        rate = gigabytes(record)
        figures = [Figure(rate, "GB/s", "Hyperscan", peer["rate"], times if judged else None)]
        if judged and words == "words-10k" and rig.use_gpu:
            copy = rig.limits["pinned_copy"]
            figures.append(Figure(rate, "GB/s", "pinned copy", copy, Goal("ratio", 0.8)))
        return figures

    def upper() -> list[Figure]:
        record, cpu = run("cuda", UPPER, KIB), run("cpu", UPPER, KIB)
        check_digest(record, cpu, "the CPU")
        return [Figure(gigabytes(record), "GB/s", "cpu back end", gigabytes(cpu))]

    def xxh3(service: str) -> list[Figure]:
        peer = rig.hash_peer(rig.inputs.text(), "xxh3", KIB)
        record = run(service, XXH3, KIB)
        check_digest(record, peer, "xxHash")
        return [Figure(gigabytes(record), "GB/s", "xxHash", peer["rate"])]

    for words in ("words-10k", "words-100k"):
        for name, layout in LAYOUTS.items():
            yield Case(f"{words}, {name}", partial(search, "auto", words, layout))
        for service in ("cuda", "cpu"):
            yield Case(f"{words}, lines, {service} alone", partial(search, service, words, "lines"))
    yield Case("upper, 1 KiB rows, cuda alone", upper)
    for service in ("cuda", "cpu"):
        yield Case(f"xxh3, 1 KiB rows, {service} alone", partial(xxh3, service))


def grpc(rig: Rig) -> Iterator[Case]:
    def measure(layout: Layout) -> list[Figure]:
        calls = rig.settings.bulk_concurrency
        load = Load(rig.search(), rig.inputs.text(), 2_000_000, layout, "grpc", calls)
        ours, empty = (median(map(gigabytes, runs)) for runs in beside_empty(rig, "auto", load))
        return [Figure(ours, "GB/s", "empty service", empty, Goal("ratio", 0.85))]

    for name, layout in LAYOUTS.items():
        yield Case(f"words-10k, {name}", partial(measure, layout))


def auto(rig: Rig) -> Iterator[Case]:
    operations = {"upper": UPPER, "xxh3": XXH3, "minhash": MIN_HASH, "minimizers": WINDOWS}

    def measure(work: str, size: int, layout: Layout) -> list[Figure]:
        operation = operations.get(work) or rig.search()
        text = rig.inputs.head(max(size, 64 * KIB if size < 256 * KIB else MIB))
        load = Load(operation, text, size, layout, "grpc" if size < 256 * KIB else "shm")
        times: dict[str, list[float]] = {"cpu": [], "cuda": [], "auto": []}
        # A small call's time wanders by a quarter from run to run, however long the run is.
        is_small = size < 256 * KIB
        least_rounds = rig.settings.small_rounds if is_small else 1
        most_rounds = 5 * least_rounds if is_small else 2 * rig.settings.rounds - 1
        length = 0.075 if is_small else 0.3
        for done in range(1, most_rounds + 1):
            records = {service: rig.load(service, load, length=length) for service in times}
            for service, record in records.items():
                check_digest(record, records["cpu"], "the CPU")
                times[service].append(record["latency_us"]["p50"])
            cpu, cuda, ours = map(median, times.values())
            # Only a close or bad result is worth the time of more rounds.
            if done >= least_rounds and done % 2 == 1 and min(cpu, cuda) / ours >= 0.93:
                break
        more = {"cpu, µs": cpu, "cuda, µs": cuda}
        better = "cpu" if cpu <= cuda else "cuda"
        return [Figure(ours, "µs", better, min(cpu, cuda), Goal("speed", 0.9), more=more)]

    for work in ("upper", "xxh3", "words-10k"):
        for name, layout in LAYOUTS.items():
            for label, size in REQUEST_SIZES.items():
                # Below 4 MiB the cost of a call hides that of the layout.
                matters = layout == "lines" or size >= 4 * MIB
                if matters and size <= rig.settings.largest_request_bytes:
                    yield Case(f"{work}, {label} of {name}", partial(measure, work, size, layout))
    # Bands take five times the bytes of lines, so the large requests have longer rows.
    for work, labels in {"minhash": REQUEST_SIZES, "minimizers": ("4 KiB", "4 MiB")}.items():
        for label in labels:
            size = REQUEST_SIZES[label]
            name = "lines" if size < 4 * MIB else "1 KiB rows"
            if size <= rig.settings.largest_request_bytes:
                yield Case(
                    f"{work}, {label} of {name}", partial(measure, work, size, LAYOUTS[name])
                )
