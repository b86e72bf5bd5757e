"""Every target, in the order of the tables. A new one needs only an entry here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import bit_cases
import bulk_cases
import column_cases
import command_cases
import dedup_cases
import distance_cases
import hash_cases
import kernel_cases
import overload_cases
import regex_cases
import scheduler_cases
import small_cases
import text_cases
import unicode_cases
from results import Case
from rig import Rig


@dataclass(frozen=True)
class Target:
    title: str
    caption: str
    sources: Sequence[Callable[[Rig], Iterator[Case]]]
    needs_gpu: bool = False

    def cases(self, rig: Rig) -> list[Case]:
        return [case for source in self.sources for case in source(rig)]


TARGETS = {
    "T1": Target(
        "Transform kernels",
        "Input bytes a second, with the rows on the device. Lines are timed once they have been "
        "found; the last column adds that step. `encode` writes two bytes for each that it reads.",
        [kernel_cases.transforms, text_cases.kernels],
        needs_gpu=True,
    ),
    "T2": Target(
        "Unicode kernels",
        "Input bytes a second, likewise. Rows of 1 KiB cut characters in two. NFC changes none of "
        "the lines, NFD a quarter of the Russian ones, and NFKC a quarter of the Chinese ones.",
        [unicode_cases.kernels],
        needs_gpu=True,
    ),
    "T3": Target(
        "Search kernels",
        "For literals, leftmost-longest matches with their positions.",
        [kernel_cases.literals, regex_cases.kernels],
        needs_gpu=True,
    ),
    "T4": Target(
        "Through shared memory",
        "A client process, until it holds the result. The server has `--backend auto` unless the "
        "row names another.",
        [bulk_cases.local],
    ),
    "T5": Target(
        "Through gRPC",
        "Packed requests of 2 MB on 8 loopback connections.",
        [bulk_cases.grpc],
    ),
    "T6": Target(
        "Personal data in a log",
        "personal-data.txt on the Apache log, through shared memory with `--backend auto`. "
        "`replace` puts `X` for each match.",
        [regex_cases.personal_data],
    ),
    "T7": Target(
        "User agents",
        "Which rules of uap-browser.txt occur in each user agent, likewise.",
        [regex_cases.user_agents],
    ),
    "T8": Target(
        "Hashes",
        "Kernels, and SHA-256 through shared memory with `--backend auto`. Minimizers are those of "
        "`dna` with windows of 21 and a span of 11, and `scaled` keeps one 31-mer in 1,000.",
        [hash_cases.kernels, hash_cases.local_sha256],
        needs_gpu=True,
    ),
    "T9": Target(
        "MinHash",
        "260 values of 24 characters, in bands of 13 unless the row says signatures. Local rows go "
        "through shared memory with `--backend auto`.",
        [hash_cases.min_hash],
    ),
    "T10": Target(
        "The nearest of a million rows",
        "One `Nearest` call through gRPC with `--backend auto`, on rows of 24 to 32 bytes made of "
        "random words. RapidFuzz's `cdist` is timed on the first 2,048 of the 10,000 rows, and "
        "those rows' answers are compared. It gets the best of two block sizes and both orders.",
        [distance_cases.nearest],
    ),
    "T11": Target(
        "Bit buffers",
        "`EditBits` through gRPC, with three messages in flight on each stream, beside a "
        "vectorised loop over 64-bit words in process. A message has 1,000 ops, or fewer above "
        "1 MiB: moves and counts in turn, between uniformly random ends. Both sides have their ops "
        "ready.",
        [bit_cases.edits],
    ),
    "T12": Target(
        "Rate of small calls",
        "Searches of 256 B of lines for words-10k, with `--backend cuda`.",
        [small_cases.rates],
    ),
    "T13": Target(
        "Latency of a small call",
        "The same search as a named set, one call at a time. In the p99 rows another client keeps "
        "the GPU full through shared memory.",
        [small_cases.latency],
    ),
    "T14": Target(
        "The scheduler alone",
        "Searches of 1 KiB on the GPU, submitted in process by six threads.",
        [scheduler_cases.small_jobs],
    ),
    "T15": Target(
        "Skewed rows and hostile text",
        "Kernels on 64 MiB, counting input and output bytes. Windows have 5 bytes, and "
        "MinHash gives bands of 13.",
        [kernel_cases.skew, text_cases.skew, unicode_cases.skew, hash_cases.skew],
        needs_gpu=True,
    ),
    "T16": Target(
        "The choice of back end",
        "The median latency of one call at a time with `--backend auto`, beside the better of "
        "`cpu` and `cuda`. Requests from 256 KiB go through shared memory.",
        [bulk_cases.auto],
    ),
    "T17": Target(
        "The CPU back end",
        "In process, on all cores, into an output area.",
        [scheduler_cases.cpu_backend, hash_cases.cpu_backend, regex_cases.cpu_backend],
    ),
    "T18": Target(
        "Large inputs and dictionaries",
        "`warpstring search` for words-10k on the text once and ten times over, and the cost of "
        "compiling patterns.",
        [command_cases.growth, scheduler_cases.compiling, regex_cases.compiling],
    ),
    "T19": Target(
        "The fields of a log",
        "The nine fields of each line of the Apache log as capture groups, through shared memory "
        "with `--backend auto`. A row of 1 KiB holds about three whole lines, which `(?m)` finds.",
        [regex_cases.log_fields],
    ),
    "clients": Target(
        "64 concurrent clients",
        "Each searches 1 KiB for words-10k at a time, on a server with this back end.",
        [small_cases.batching],
    ),
    "overload": Target(
        "Ten times the capacity",
        "A greedy client offers ten times the most that the server can do, at a fixed rate on 8 "
        "connections: `Nearest` on the GPU, and MinHash on the CPU. A modest one meanwhile hashes "
        "256 B at a time, and must never be refused. The server leaves two cores to them. Memory "
        "is the growth of its resident set beyond that at the peak rate, beside the sum of lowered "
        "limits on the queue, the unsent replies and arriving messages.",
        [overload_cases.overload],
    ),
    "dedup": Target(
        "Removing near-duplicates",
        "`warpstring dedup` at its threshold of 0.8. Precision and recall judge each line of "
        "gsm8k.jsonl's documents and their edited copies by its exact Jaccard similarity to the "
        "copies that were kept before it. The whole run goes from a file to a file, beside the "
        "faster of rensa and datasketch, whose shingles and 128 values are made on all cores.",
        [dedup_cases.accuracy, dedup_cases.whole_run],
    ),
    "python": Target(
        "The Python package",
        "One call on an Arrow column of 1 GB of lines, beside the C++ library on the same rows in "
        "a request. Both have their default options and one server, with `--backend auto`. "
        "`contains`, for words-10k, and `hash`, with XXH3, get the better of two runs. "
        "grpcio alone sends one finished request over and over on 8 threads, and parses no reply.",
        [column_cases.beside_cpp],
    ),
    "grep": Target(
        "The command beside grep",
        "`warpstring search -F -f words-10k.txt` and `LC_ALL=C grep -aF`, which uses one core, "
        "print the same bytes. grep is timed on at least a quarter of the input. "
        "The server has `--backend cuda`.",
        [command_cases.beside_grep],
    ),
}
