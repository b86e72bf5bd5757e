"""A whole server whose GPU runs out of memory, traps, hangs or is merely slow.

The program is tests/faulty_gpu. Its GPU is a stand-in, except with WARPSTRING_TEST_BACKEND=cuda:
then real kernels trap and spin, each in a server of its own.
"""

import itertools
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from api import Client, failure, make_rows, pb, wait_for_metric
from bit_stream import Buffer, open_bits, read
from command_process import Command
from every_call import KINDS, make_request, result_of, stream_field_of
from server_process import PATIENCE_SECONDS, Server, backend_under_test, wait_until
from shared_memory import Region

MIB = 1 << 20
REAL = backend_under_test() == "cuda"
ROWS = [b"abc cab", b"", "  b\u00e9bb aac".encode(), b"ca" * 50]
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"
Start = Callable[..., Server]

each_failure = pytest.mark.parametrize("trouble", ["fault", "hang"])
needs_a_gpu = pytest.mark.skipif(not REAL, reason="needs WARPSTRING_TEST_BACKEND=cuda")


@pytest.fixture
def start_faulty(bin_dir: Path, tmp_path: Path) -> Iterator[Start]:
    """start_faulty(backend, *flags) gives a server that ends with the test."""
    program = bin_dir / "support" / "faulty_gpu_server"
    if not program.exists():
        pytest.skip(f"there is no {program}")
    started: list[Server] = []

    def start(backend: str, *flags: str) -> Server:
        environment = {
            "FAULTY_GPU": "real" if REAL else "stand-in",
            "WARPSTRING_GPU_HANG_SECONDS": "1",
            "WARPSTRING_MAX_DEVICE_BYTES": "1GiB",
        }
        log_path = tmp_path / f"faulty-{len(started)}.log"
        started.append(Server(program, [f"--backend={backend}", *flags], log_path, environment))
        return started[-1]

    yield start
    for server in started:
        expected = int("; stopping" in server.log())
        assert server.stop() in (expected, -signal.SIGKILL), server.log()


def hash_on_gpu(client: Client, word: str) -> Any:
    """`auto` sends a new kind of request to the GPU sooner or later."""
    for seed in range(100):
        reply = client.call("Hash", input=make_rows([word.encode()]), seed=seed)
        if reply.execution.backend == pb.BACKEND_CUDA or is_degraded(client):
            return reply
    pytest.fail("nothing went to the GPU")


def is_degraded(client: Client) -> bool:
    return bool(client.call("GetServerInfo").degraded)


def health(server: Server, client: Client) -> tuple[int, int, bytes]:
    over_grpc = client.call_raw("/grpc.health.v1.Health/Check", b"")
    return server.get("/healthz")[0], server.get("/readyz")[0], over_grpc


def assert_unharmed(server: Server, client: Client) -> None:
    assert hash_on_gpu(client, "fine").execution.backend == pb.BACKEND_CUDA
    assert not is_degraded(client)
    assert health(server, client) == (200, 200, SERVING)
    assert server.metrics().total("device_healthy") == 1


def test_a_batch_that_does_not_fit_runs_on_the_cpu(client: Client, start_faulty: Start) -> None:
    server = start_faulty("cuda")
    with Client(server.address) as faulty:
        for kind in KINDS:
            request = make_request(kind, ROWS)
            hash_on_gpu(faulty, "gpu:out-of-memory next")
            reply = faulty.send(request)
            assert reply.execution.backend == pb.BACKEND_CPU, kind
            assert result_of(reply) == result_of(client.send(request)), kind
        assert server.metrics().total("cpu_fallbacks_total", reason="device_memory") == len(KINDS)
        assert_unharmed(server, faulty)


def test_a_bit_buffer_survives_a_lack_of_memory(start_faulty: Start) -> None:
    server = start_faulty("cuda", "--max-device-bytes=48MiB")
    with Client(server.address) as client:
        buffer = Buffer(client, data=b"\xf0")
        hash_on_gpu(client, "gpu:out-of-memory next")
        clear = {"fill": {"count": 8}}
        assert buffer.apply(clear).error.reason == "OUT_OF_MEMORY"
        grow = {"insert": {"count": 8 * 50 * MIB, "data": bytes(50 * MIB)}}
        assert buffer.apply(clear, grow).error.reason == "OUT_OF_MEMORY"
        reply = buffer.apply(read(0, 8))
        assert (reply.results[0].data, reply.size_bits) == (b"\xf0", 8)

        too_large = open_bits(client, [{"open": {"size_bits": 8 * 50 * MIB}}])
        assert failure("UNAVAILABLE", next, too_large).reason == "OUT_OF_MEMORY"
        assert_unharmed(server, client)


@pytest.mark.parametrize(
    ("trouble", "kind"), [*itertools.product(["fault"], KINDS), ("hang", "literals")]
)
def test_cuda_answers_and_then_exits(
    client: Client, start_faulty: Start, trouble: str, kind: str
) -> None:
    server = start_faulty("cuda")
    request = make_request(kind, ROWS)
    with Client(server.address) as faulty:
        hash_on_gpu(faulty, f"gpu:{trouble} next")
        reply = faulty.send(request)
    assert reply.execution.backend == pb.BACKEND_CPU
    assert result_of(reply) == result_of(client.send(request))
    assert server.process.wait(PATIENCE_SECONDS) == 1
    assert "the GPU has failed" in server.log()


@each_failure
def test_cuda_fails_every_health_check(start_faulty: Start, trouble: str) -> None:
    server = start_faulty("cuda", "--drain-delay-seconds=600", "--drain-seconds=601")
    with Client(server.address) as client:
        hash_on_gpu(client, f"gpu:{trouble}")
        assert (server.get("/healthz")[0], server.get("/readyz")[0]) == (503, 503)
        wait_until(lambda: health(server, client)[2] == NOT_SERVING, "gRPC's health fails")
    server.process.kill()


@each_failure
def test_auto_loses_nothing_and_reports_itself_degraded(
    bin_dir: Path, client: Client, start_faulty: Start, trouble: str
) -> None:
    server = start_faulty("auto")
    command = Command(bin_dir, server.address)
    assert not command.records("info")[0]["degraded"]
    requests = [make_request(kind, ROWS * 20) for kind in KINDS] * 3
    expected = [result_of(client.send(request)) for request in requests]
    fields = [stream_field_of(request) for request in requests]
    messages = [pb.StreamRequest(**{f: r}) for f, r in zip(fields, requests, strict=True)]
    with Client(server.address) as faulty, ThreadPoolExecutor(8) as threads:
        hash_on_gpu(faulty, f"gpu:{trouble} next")
        stream = faulty.stub.Stream(iter(messages), timeout=PATIENCE_SECONDS)
        assert [result_of(reply) for reply in threads.map(faulty.send, requests)] == expected
        assert [result_of(getattr(r, f)) for r, f in zip(stream, fields, strict=True)] == expected

        info = faulty.call("GetServerInfo")
        assert (info.degraded, info.backend) == (True, pb.BACKEND_CPU)
        assert not info.devices[0].healthy
        assert health(server, faulty) == (200, 200, SERVING)
        for request in requests:
            assert faulty.send(request).execution.backend == pb.BACKEND_CPU
    assert command.records("info")[0]["degraded"]
    assert b"\ndegraded: a GPU has failed" in command.output("info")
    metrics = server.metrics()
    assert metrics.total("device_healthy") == 0
    assert metrics.total("cpu_fallbacks_total", reason="device_fault") >= 1
    assert server.log().count("the GPU has failed") == 1
    wait_for_metric(server, 0, "queue_bytes")
    wait_for_metric(server, 0, "unsent_bytes")


@each_failure
def test_only_the_bit_buffers_on_a_failed_gpu_are_lost(start_faulty: Start, trouble: str) -> None:
    server = start_faulty("auto")
    with Client(server.address) as client:
        busy, idle = (Buffer(client, size_bits=8 * MIB) for _ in range(2))
        on_host = Buffer(client, data=b"\xf0")
        hash_on_gpu(client, f"gpu:{trouble} next")
        assert failure("ABORTED", busy.apply, read(0, 8)).reason == "BUFFER_LOST"
        assert failure("ABORTED", idle.apply, read(0, 8)).reason == "BUFFER_LOST"
        assert on_host.apply(read(0, 8)).results[0].data == b"\xf0"

        reply = Buffer(client, data=b"\x0f", size_bits=8 * MIB).apply(read(0, 16))
        assert (reply.results[0].data, reply.execution.backend) == (b"\x0f\0", pb.BACKEND_CPU)
        assert is_degraded(client)
    wait_for_metric(server, 0, "bit_memory_bytes")


def test_shared_memory_goes_on_after_a_fault(start_faulty: Start, tmp_path: Path) -> None:
    path = str(tmp_path / "shm")
    server = start_faulty("auto", f"--shm-socket={path}")
    with Client(server.address) as client, Region(path, MIB) as before:

        def check(region: Region) -> bool:
            rows, output = region.lines(b"one\ntwo\n"), region.span(4096, 4096)
            reply = client.call(
                "Transform", input=rows, steps=[{"upper": {}}], shared_output=output
            )
            assert region.read(reply.shared_arrays["data"]) == b"ONETWO"
            return is_degraded(client)

        hash_on_gpu(client, "gpu:fault next")
        wait_until(lambda: check(before), "the fault has struck")
        with Region(path, MIB) as after:
            check(after)


def test_a_hang_is_noticed_while_regions_come_and_go(start_faulty: Start, tmp_path: Path) -> None:
    """The driver may make their pinning wait for the hung kernel."""
    path = str(tmp_path / "shm")
    server = start_faulty("auto", f"--shm-socket={path}")
    with Client(server.address) as client, ThreadPoolExecutor(1) as thread:
        with Region(path, MIB):
            hung = thread.submit(hash_on_gpu, client, "gpu:hang")
            wait_until(lambda: hung.done() or server.metrics().total("cuda_streams_busy"), "busy")
        with Region(path, MIB) as another:
            assert len(another.id) == 16
        assert len(hung.result().values) == 1
        assert is_degraded(client)


def test_a_slow_batch_is_no_hang(start_faulty: Start) -> None:
    server = start_faulty("cuda")
    with Client(server.address) as client:
        assert hash_on_gpu(client, "gpu:crawl").execution.run_micros > 2_000_000
        assert_unharmed(server, client)


@needs_a_gpu
def test_another_tenants_long_kernel_is_no_hang(start_faulty: Start) -> None:
    server, tenant = start_faulty("cuda"), start_faulty("cuda", "--gpu-hang-seconds=60")
    with Client(server.address) as client, Client(tenant.address) as other:
        spinning = other.stub.Hash.future(pb.HashRequest(input=make_rows([b"gpu:hang"])))
        hash_on_gpu(client, "gpu:crawl")
        while not spinning.done():
            assert_unharmed(server, client)
        assert spinning.result().execution.backend == pb.BACKEND_CUDA


@needs_a_gpu
def test_a_frozen_process_is_no_hang(start_faulty: Start) -> None:
    server = start_faulty("cuda")
    with Client(server.address) as client, ThreadPoolExecutor(1) as thread:
        slow = thread.submit(hash_on_gpu, client, "gpu:crawl")
        wait_for_metric(server, 1, "cuda_streams_busy")
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(2)
        server.process.send_signal(signal.SIGCONT)
        assert slow.result().execution.backend == pb.BACKEND_CUDA
        assert_unharmed(server, client)
