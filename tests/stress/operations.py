"""Seeded cases of the unary operations.

Python's oracles are far slower than the server. But rows are independent, so a case has them judge
a small pool of rows once, and the answer for any long list of those rows is a matter of joining.
"""

import bisect
import collections
import itertools
import random
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import api
import hash_oracles
import oracles

from .patterns import Match, PatternSet, make_patterns
from .steps import Chain, Fields, Refusal, make_chain
from .texts import as_bytes, as_text, log_uniform, make_rows

Picks = Sequence[int]  # For each row of a request, its index in the pool.
Arrays = dict[str, bytes]  # By field name, little-endian.
Result = tuple[Arrays, Fields]  # With the reply's other fields.


@dataclass
class Case:
    fields: Fields  # Of the request, but for the pools.
    pools: dict[str, list[bytes]]  # By field name, all equally long.
    weights: list[int]  # The most bytes, or their worth in work, that each row takes.
    result: Callable[[Picks], Result]
    features: set[str] = field(default_factory=set)
    refusals: dict[int, Refusal] = field(default_factory=dict)
    outputs: list[bytes] | None = None  # Of a Transform.


def pack(code: str, values: Iterable[int]) -> bytes:
    return array(code, values).tobytes()


def pick(pool: Sequence[Any], picks: Picks) -> list[Any]:
    return [*map(pool.__getitem__, picks)]


def offsets(sizes: Iterable[int], first: int = 0) -> bytes:
    return pack("i", itertools.accumulate(sizes, initial=first))


def _join(columns: dict[str, list[bytes]], picks: Picks) -> Arrays:
    return {name: b"".join(pick(column, picks)) for name, column in columns.items()}


def _row_numbers(counts: Iterable[int]) -> bytes:
    repeated = map(itertools.repeat, itertools.count(), counts)
    return pack("I", itertools.chain.from_iterable(repeated))


def _chain(dice: random.Random, most_bytes: int, flavour: str | None = None) -> Chain:
    return make_chain(dice, make_rows(dice, most_bytes, flavour), dice.choice([0, 0, 0, 1, 1, 2]))


def _case(
    chain: Chain,
    fields: Fields,
    result: Callable[[Picks], Result],
    costs: Iterable[int],
    features: Iterable[str] = (),
) -> Case:
    return Case(
        fields | {"steps": chain.steps},
        {"input": chain.inputs},
        [*map(max, chain.sizes, costs)],
        result,
        chain.features.union(features),
        chain.refusals,
    )


def _transform(dice: random.Random) -> Case:
    chain = make_chain(dice, make_rows(dice, 1_500_000), dice.choice([0, 1, 1, 1, 1, 2, 2, 3, 5]))

    def result(picks: Picks) -> Result:
        rows = pick(chain.outputs, picks)
        return {"data": b"".join(rows), "offsets": offsets(map(len, rows))}, {}

    case = _case(chain, {}, result, chain.sizes)
    case.outputs = chain.outputs
    return case


def _in_units(row: bytes, matches: list[Match], unit: str) -> list[Match]:
    if unit == "BYTES" or row.isascii() or not matches:
        return matches
    text = as_text(row)
    ends = [*itertools.accumulate(map(len, map(as_bytes, text)))]
    units = [0, *itertools.accumulate(1 + (unit == "UTF16" and c > "\uffff") for c in text)]

    def span(*positions: int) -> Any:
        return tuple(units[bisect.bisect_right(ends, at)] if at >= 0 else -1 for at in positions)

    return [
        Match(*span(m.start, m.end), m.pattern, tuple(span(*group) for group in m.groups))
        for m in matches
    ]


class _Report:
    """What a search gives, from the entries of each row in the pool."""

    def __init__(
        self, patterns: PatternSet, report: str, groups: bool, entries: list[list[Match]]
    ) -> None:
        self._patterns, self._report, self._groups = patterns, report, groups
        self._entries = entries
        self._counts = [*map(len, entries)]
        self._group_counts = [[len(match.groups) for match in row] for row in entries]
        columns = {}
        if report in ("MATCHES", "FIRST_PATTERN", "ROW_PATTERNS"):
            columns["pattern_ids"] = lambda m: [m.pattern]
        if report in ("MATCHES", "FIRST_PATTERN"):
            columns |= {"starts": lambda m: [m.start], "ends": lambda m: [m.end]}
        if groups:
            columns["group_starts"] = lambda m: [start for start, _ in m.groups]
            columns["group_ends"] = lambda m: [end for _, end in m.groups]
        self._columns = {
            name: [pack("i", (value for match in row for value in of(match))) for row in entries]
            for name, of in columns.items()
        }

    def __call__(self, picks: Picks) -> Result:
        counts = pick(self._counts, picks)
        arrays = _join(self._columns, picks)
        hits: collections.Counter[int] = collections.Counter()
        for index, times in collections.Counter(picks).items():
            for match in self._entries[index]:
                hits[match.pattern] += times
        if self._report == "PATTERN_COUNTS":
            arrays["pattern_ids"] = pack("I", sorted(hits))
            arrays["counts"] = pack("Q", (hits[pattern] for pattern in sorted(hits)))
        elif self._report == "ROW_COUNTS":
            arrays["rows"] = _row_numbers(map(bool, counts))
            arrays["counts"] = pack("Q", filter(None, counts))
        else:
            arrays["rows"] = _row_numbers(counts)
        fields: Fields = {"row_count": len(picks), "total": sum(counts)}
        if self._patterns.labels and "pattern_ids" in arrays:
            fields["labels"] = {pattern: self._patterns.labels[pattern] for pattern in hits}
        if self._groups:
            arrays["group_offsets"] = offsets(itertools.chain(*pick(self._group_counts, picks)))
            fields["group_names"] = {
                pattern: api.pb.GroupNames(names=names)
                for pattern in (hits if picks else range(self._patterns.count))
                if (names := self._patterns.group_names(pattern))
            }
        return arrays, fields


def _search(dice: random.Random) -> Case:
    chain = _chain(dice, 300_000)
    patterns = make_patterns(dice, chain.outputs, overlap=True)
    others = ["ROWS", "ROW_PATTERNS", "ROW_COUNTS", "PATTERN_COUNTS"]
    report = dice.choice(
        ["MATCHES", "MATCHES", "MATCHES", "FIRST_PATTERN", "FIRST_PATTERN", *others]
    )
    fields: Fields = {"patterns": patterns.request(), "report": f"REPORT_{report}"}
    features = patterns.features() | {fields["report"]}
    unit = "BYTES"
    if report not in others:
        unit = dice.choice(["BYTES", "BYTES", "CHARACTERS", "UTF16"])
        fields["position_unit"] = f"POSITION_UNIT_{unit}"
        fields["groups"] = bool(patterns.regexes) and dice.random() < 0.6
        features |= {fields["position_unit"], *["groups"] * fields["groups"]}
    entries, costs = [], []
    for row in chain.outputs:
        matches, firsts = patterns.search(row)
        chosen = {"ROWS": matches[:1], "ROW_PATTERNS": firsts, "FIRST_PATTERN": firsts[:1]}
        entries.append(_in_units(row, chosen.get(report, matches), unit))
        costs.append(40 * (len(matches) + len(firsts)))
    result = _Report(patterns, report, fields.get("groups", False), entries)
    return _case(chain, fields, result, costs, features)


def _hash(dice: random.Random) -> Case:
    seed_bits = {"XXH3_64": 64, "XXH64": 64, "MURMUR3_32": 32, "MURMUR3_128": 32}
    seed_bits |= {"SPARK_MURMUR3": 32, "CRC32C": 0, "MD5": 0, "SHA256": 0, "HMAC_SHA256": 0}
    algorithm = dice.choice(list(seed_bits))
    chain = _chain(dice, 20_000 if algorithm in ("CRC32C", "SPARK_MURMUR3") else 1_500_000)
    seed = dice.choice([0, dice.getrandbits(seed_bits[algorithm])])
    key = dice.randbytes(dice.randint(1, 100)) if algorithm == "HMAC_SHA256" else b""
    hashes: list[Any] = [hash_oracles.row_hash(algorithm, row, seed, key) for row in chain.outputs]
    if isinstance(hashes[0], int):
        columns, rest = {"values": [pack("Q", [value]) for value in hashes]}, {}
    else:
        columns, rest = {"digests": hashes}, {"digest_size": len(hashes[0])}
    fields = {"algorithm": f"HASH_ALGORITHM_{algorithm}", "seed": seed, "key": key}
    return _case(
        chain, fields, lambda picks: (_join(columns, picks), rest), [32] * len(hashes), [algorithm]
    )


def _hash_windows(dice: random.Random) -> Case:
    width = log_uniform(dice, 1, 32)
    fields: Fields = {"window_bytes": width}
    if dice.random() < 0.5:
        chain = _chain(dice, 10_000, "dna")
        fields["dna"] = {"seed": dice.choice([42, dice.getrandbits(32)])}
        kept = [hash_oracles.dna_windows(row, width, **fields["dna"]) for row in chain.outputs]
    else:
        chain = _chain(dice, 1000)
        chosen = {"base": dice.randint(1, 2**32), "modulus": log_uniform(dice, 3, 2**63)}
        fields["polynomial"] = polynomial = dice.choice([{}, chosen])
        kept = [[*enumerate(oracles.windows(row, width, **polynomial))] for row in chain.outputs]
    if selection := dice.choice([None, "minimizer_span", "scaled"]):
        fields[selection] = log_uniform(dice, 1, 40)
        select = hash_oracles.scaled if selection == "scaled" else hash_oracles.minimizers
        kept = [select(windows, fields[selection]) for windows in kept]
    columns = {
        "positions": [pack("I", (position for position, _ in windows)) for windows in kept],
        "values": [pack("Q", (value for _, value in windows)) for windows in kept],
    }

    def result(picks: Picks) -> Result:
        return _join(columns, picks) | {"row_offsets": offsets(map(len, pick(kept, picks)))}, {}

    return _case(chain, fields, result, (12 * len(row) for row in kept), [*fields][1:])


def _min_hash(dice: random.Random) -> Case:
    count = dice.choice([1, 6, 26, 64, 260])
    chain = _chain(dice, 100_000 // max(count, 20))
    fields: Fields = {"shingle_size": dice.choice([0, 1, 3, 9]), "seed": dice.getrandbits(32)}
    if dice.random() < 0.3:
        fields |= {side: [dice.getrandbits(32) for _ in range(count)] for side in "ab"}
    else:
        fields["hash_count"] = count
    if dice.random() < 0.4:
        fields["words"] = True
    name, code = "signatures", "I"
    if dice.random() < 0.4:
        fields["band_size"] = dice.choice([size for size in (1, 2, 13, count) if count % size == 0])
        name, code = "bands", "Q"
    values = hash_oracles.min_hashes(chain.outputs, **fields)
    columns, rest = {name: [pack(code, row) for row in values]}, {"values_per_row": len(values[0])}
    costs = (8 * count + len(row) * count // 32 for row in chain.outputs)
    features = {name} | fields.keys() & {"words"}
    return _case(chain, fields, lambda picks: (_join(columns, picks), rest), costs, features)


def _edit_distance(dice: random.Random) -> Case:
    left = make_rows(dice, 10_000)
    right = [
        row[: dice.randint(0, len(row))] + dice.choice(left) + row[dice.randint(0, len(row)) :]
        for row in left
    ]
    fields, pools = {}, {"left": left, "right": right}
    if dice.random() < 0.3:
        right = [dice.choice(pools.pop("right"))[:300]] * len(left)
        fields["right"] = api.make_rows(right[:1], dice.choice(["blobs", "offsets"]))
    columns = {"distances": [pack("I", [far]) for far in map(oracles.distance, left, right)]}
    weights = [(len(a) + 32) * (len(b) + 32) // 32 for a, b in zip(left, right, strict=True)]
    return Case(fields, pools, weights, lambda picks: (_join(columns, picks), {}))


def _nearest(dice: random.Random) -> Case:
    chain = _chain(dice, 2000)
    usable = [index for index in range(len(chain.inputs)) if index not in chain.refusals]
    chosen = dice.choices(usable, k=log_uniform(dice, 1, 80)) if usable else []
    options = {"top_k": dice.choice([0, 1, 3, 1000])}
    if dice.random() < 0.5:
        options["max_distance"] = log_uniform(dice, 1, 100) - 1
    candidates = pick(chain.outputs, chosen)
    hits = [oracles.nearest([row], candidates, **options) for row in chain.outputs]
    columns = {
        name: [pack("I", (hit[place] for hit in row)) for row in hits]
        for place, name in ((1, "candidate_rows"), (2, "distances"))
    }

    def result(picks: Picks) -> Result:
        return _join(columns, picks) | {"rows": _row_numbers(map(len, pick(hits, picks)))}, {}

    sent = api.make_rows(pick(chain.inputs, chosen), dice.choice(["blobs", "offsets"]))
    others = sum(len(row) + 32 for row in candidates)
    costs = ((len(row) + 32) * others // 64 for row in chain.outputs)
    return _case(chain, options | {"candidates": sent}, result, costs)


def _multiply(dice: random.Random) -> Case:
    left, right = ([dice.getrandbits(32) for _ in range(200)] for _ in range(2))
    products = [pack("I", [a * b % 2**32]) for a, b in zip(left, right, strict=True)]
    pools = {"left": [pack("I", [a]) for a in left], "right": [pack("I", [b]) for b in right]}
    return Case({}, pools, [8] * 200, lambda picks: (_join({"products": products}, picks), {}))


MAKERS: dict[str, Callable[[random.Random], Case]] = {
    "Transform": _transform,
    "Search": _search,
    "Hash": _hash,
    "HashWindows": _hash_windows,
    "MinHash": _min_hash,
    "EditDistance": _edit_distance,
    "Nearest": _nearest,
    "Multiply": _multiply,
}
