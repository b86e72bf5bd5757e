"""Starting and stopping the server."""

import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import xxhash
from api import Client, make_rows, pb, wait_for_metric
from server_process import PATIENCE_SECONDS, clean_environment

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def refused_start(bin_dir):
    """Runs a server that must not start, and returns its exit status and what it said."""

    def run(*flags, environment=None):
        defaults = {
            "WARPSTRING_LISTEN": "127.0.0.1:0",
            "WARPSTRING_METRICS_LISTEN": "127.0.0.1:0",
            "WARPSTRING_BACKEND": "cpu",
        }
        ended = subprocess.run(
            [bin_dir / "warpstring-server", *flags],
            env={**clean_environment(), **defaults, **(environment or {})},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        return ended.returncode, ended.stderr

    return run


@pytest.fixture
def socket_path():
    """pytest's own folders can be too deep for the name of a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "s"


def answers(address):
    with Client(address) as client:
        return list(client.call("Multiply", left=[6], right=[7]).products) == [42]


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_signal_finishes_accepted_work(start_server, stop_signal):
    server = start_server("--max-batch-delay-us=3000000")
    with Client(server.address) as client:
        rows = [b"first", b"second", b"third"]
        calls = [client.stub.Hash.future(pb.HashRequest(input=make_rows([row]))) for row in rows]
        wait_for_metric(server, len(rows), "queue_requests")
        server.process.send_signal(stop_signal)
        values = [call.result(PATIENCE_SECONDS).values[0] for call in calls]
    assert values == [xxhash.xxh3_64_intdigest(row) for row in rows]
    assert server.process.wait(PATIENCE_SECONDS) == 0


def test_health_watcher_hears_of_the_drain_and_does_not_hold_it_up(start_server):
    server = start_server("--drain-seconds=3600")
    with Client(server.address) as client:
        updates = client.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
        assert next(updates) == b"\x08\x01"  # SERVING
        server.process.terminate()
        assert next(updates) == b"\x08\x02"  # NOT_SERVING
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_several_addresses(start_server, socket_path):
    server = start_server("--listen", "127.0.0.1:0", "--listen", f"unix:{socket_path}")
    assert server.addresses[1] == f"unix:{socket_path}"
    assert all(map(answers, server.addresses))


def test_busy_address_is_an_error(start_server, refused_start, socket_path):
    server = start_server("--listen=127.0.0.1:0", f"--listen=unix:{socket_path}")
    for flag, address in [
        ("--listen", server.address),
        ("--listen", server.address.replace("127.0.0.1", "localhost")),
        ("--listen", server.addresses[1]),
        ("--metrics-listen", server.metrics_address),
    ]:
        status, log = refused_start(flag, address)
        assert status == 1
        assert f"{flag}: cannot listen on {address}: Address already in use" in log
    assert all(map(answers, server.addresses))


def test_socket_left_by_a_crash_is_replaced_but_a_file_is_not(
    start_server, refused_start, socket_path
):
    socket_path.write_text("precious")
    assert refused_start(f"--listen=unix:{socket_path}")[0] == 1
    assert socket_path.read_text() == "precious"
    socket_path.unlink()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(socket_path))
    assert answers(start_server(f"--listen=unix:{socket_path}").address)


def test_bad_variable_stops_the_start(refused_start):
    status, log = refused_start(environment={"WARPSTRING_MAX_ROW_BYTES": "lots"})
    assert status == 2
    assert "WARPSTRING_MAX_ROW_BYTES" in log


def test_without_a_gpu_cuda_refuses_and_auto_says_why(start_server, refused_start):
    status, log = refused_start("--backend=cuda", environment=NO_GPU)
    assert status == 1
    assert "--backend cuda needs a GPU: " in log
    server = start_server("--backend=auto", environment=NO_GPU)
    assert "not using a GPU: " in server.log()
    assert answers(server.address)
