"""The sizes and loads of a run. `--set NAME=VALUE` changes one."""

from dataclasses import dataclass

KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Settings:
    text_bytes: int = 272 * MIB  # Over 256 MiB even without the line endings.
    skew_bytes: int = 64 * MIB
    generated_words: int = 1_000_000
    most_words: int = 100_000  # Of each list in the test data.
    most_regexes: int = 10_000  # Likewise.
    largest_request_bytes: int = 64 * MIB

    column_bytes: int = 10**9
    column_runs: int = 2

    nearest_rows: int = 10_000
    nearest_candidates: int = 1_000_000
    nearest_sample: int = 2048  # The rows that RapidFuzz and the CPU back end get.

    local_request_bytes: int = 68 * MIB
    local_concurrency: int = 4
    connections: int = 8
    # These three saturate the empty service.
    bulk_concurrency: int = 32
    unary_concurrency: int = 1024
    stream_concurrency: int = 2048
    scheduler_threads: int = 6
    scheduler_in_flight: int = 1024  # For each thread.
    scheduler_cuda_streams: int = 0  # 0 means the server's default.
    bit_messages: int = 100  # On each stream with a buffer of 256 KiB.
    overload_rows: int = 12_000  # Of a request for the GPU, which has as many candidates.
    overload_bytes: int = 32 * KIB  # Of one for the CPU.
    overload_seconds: float = 1.5

    seconds: float = 0.4
    warm_up: float = 0.1
    rounds: int = 3
    small_rounds: int = 5  # At least, for the time of one small call.
    timeout: float = 20  # For one program's answer.


QUICK = Settings(
    text_bytes=MIB,
    skew_bytes=256 * KIB,
    generated_words=2000,
    most_words=500,
    most_regexes=12,
    largest_request_bytes=256 * KIB,
    column_bytes=3 * MIB,
    column_runs=1,
    nearest_rows=100,
    nearest_candidates=2000,
    nearest_sample=40,
    local_request_bytes=256 * KIB,
    connections=2,
    bulk_concurrency=4,
    unary_concurrency=8,
    stream_concurrency=8,
    scheduler_threads=2,
    scheduler_in_flight=16,
    bit_messages=1,
    overload_rows=100,
    overload_bytes=KIB,
    overload_seconds=0.1,
    seconds=0.02,
    warm_up=0,
    rounds=1,
    small_rounds=1,
    timeout=60,
)
