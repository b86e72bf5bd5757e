"""Starting and stopping the server."""

import signal
import socket
import tempfile
from pathlib import Path

import pytest
import xxhash
from api import Client, make_rows, pb, wait_for_metric
from server_process import PATIENCE_SECONDS, wait_until

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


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


def test_bad_flag_names_the_program_once(refused_start):
    status, log = refused_start("--no-such-flag")
    assert status == 2
    assert log.startswith("warpstring-server: ") and log.count("warpstring-server") == 1
    assert "--no-such-flag" in log


def test_drain_delay_fails_readiness_but_still_serves(start_server):
    server = start_server("--drain-seconds=3600", "--drain-delay-seconds=3000")
    server.process.terminate()
    server.wait_for_log("calls are accepted for another 3000 s")
    assert (server.get("/readyz")[0], server.get("/healthz")[0]) == (503, 200)
    with Client(server.address) as client:
        assert client.call_raw("/grpc.health.v1.Health/Check", b"") == b"\x08\x02"  # NOT_SERVING
    assert answers(server.address)
    server.process.kill()


def test_drain_follows_its_delay(start_server):
    server = start_server("--drain-seconds=3600", "--drain-delay-seconds=1")
    assert server.stop() == 0
    assert server.log().index("calls are accepted") < server.log().index("] draining")


def test_old_connections_are_closed_and_their_calls_finish(start_server):
    server = start_server("--max-connection-age-seconds=1", "--max-batch-delay-us=2000000")
    states = []
    with Client(server.address) as client:
        client.channel.subscribe(states.append)
        assert list(client.call("Multiply", left=[6], right=[7]).products) == [42]
        wait_until(lambda: len(states) > 1 and states[-1].name == "IDLE", "the connection ends")
        client.channel.unsubscribe(states.append)
        assert client.call("GetServerInfo").version


def test_check_health_follows_readiness(start_server, refused_start):
    server = start_server("--drain-seconds=3600", "--drain-delay-seconds=3000")
    # As in an image: a wildcard address, and not the flags that the server was given.
    environment = {
        "WARPSTRING_LISTEN": "0.0.0.0:50051",
        "WARPSTRING_METRICS_LISTEN": server.metrics_address.replace("127.0.0.1", "0.0.0.0"),
    }
    assert refused_start("--check-health", environment=environment) == (0, "")
    server.process.terminate()
    server.wait_for_log("calls are accepted")
    status, log = refused_start("--check-health", environment=environment)
    assert status == 1 and "answers 503: starting or draining" in log
    server.process.kill()


def test_check_health_without_a_server(refused_start):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unanswered.getsockname()[1]}"
        status, log = refused_start("--check-health", f"--metrics-listen={address}")
    assert status == 1 and f"no answer from {address}" in log
    status, log = refused_start("--check-health")
    assert status == 1 and "fixed port" in log
