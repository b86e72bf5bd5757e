"""What the server says about itself: GetServerInfo, health, reflection and metrics."""

import shutil
import subprocess

import grpc
import pytest
from api import SERVICE, Client, failure, make_rows, pb
from server_process import backend_under_test

SERVING = b"\x08\x01"


def string_field(number, text):
    """The wire form of a message with one short string, which spares us gRPC's own stubs."""
    return bytes([number << 3 | 2, len(text)]) + text.encode()


def test_server_info(start_server, bin_dir):
    server = start_server("--max-row-bytes=2MB", environment={"WARPSTRING_MAX_BATCH_BYTES": "1MiB"})
    with Client(server.address) as client:
        info = client.call("GetServerInfo")
    version = subprocess.check_output([bin_dir / "warpstring-server", "--version"], text=True)
    assert version == f"warpstring-server {info.version}\n"
    assert pb.Backend.Name(info.backend) == f"BACKEND_{backend_under_test().upper()}"
    assert [device.healthy for device in info.devices] == [True] * (backend_under_test() == "cuda")
    assert info.unicode_version == "16.0.0"
    assert info.limits["max-request-bytes"] == 128 << 20
    assert info.limits["max-row-bytes"] == 2_000_000
    assert info.limits["max-batch-bytes"] == 1 << 20
    assert server.metrics().total("build_info", version=info.version) == 1


@pytest.mark.parametrize("service", ["", SERVICE])
def test_grpc_health(client, service):
    assert client.call_raw("/grpc.health.v1.Health/Check", string_field(1, service)) == SERVING


def test_http_pages(server):
    assert server.get("/healthz") == server.get("/readyz") == (200, "ok\n")
    assert server.get("/other")[0] == 404


def test_reflection(client):
    ask = client.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    questions = [
        string_field(7, ""),
        string_field(4, SERVICE),
        string_field(4, "warpstring.v1.ErrorDetail"),
        string_field(4, "grpc.health.v1.Health"),
    ]
    services, service_file, error_file, health_file = ask(iter(questions), timeout=30)
    assert SERVICE.encode() in services
    assert b".warpstring.v1.HashWindowsRequest" in service_file
    assert b"warpstring/v1/error.proto" in error_file
    assert b".grpc.health.v1.HealthCheckRequest" in health_file


def test_metrics_count_calls_rows_and_bytes(start_server):
    server = start_server()
    assert server.metrics().total("requests_total", method="Hash", code="OK") == 0
    with Client(server.address) as client:
        client.call("Hash", input=make_rows([b"abc", b"de"]))
        failure("INVALID_ARGUMENT", client.call, "Hash", algorithm=99)
    metrics = server.metrics()
    assert metrics.total("requests_total") == 2
    assert metrics.total("requests_total", method="Hash", code="OK") == 1
    assert metrics.total("requests_total", method="Hash", code="INVALID_ARGUMENT") == 1
    assert metrics.total("request_duration_seconds_count", method="Hash") == 2
    assert metrics.total("queue_duration_seconds_count", method="Hash") == 1
    assert metrics.total("stage_duration_seconds_count", stage="compute") == 1
    labels = {"method": "Hash", "backend": backend_under_test()}
    assert metrics.total("rows_total", **labels) == 2
    assert metrics.total("input_bytes_total", **labels) == 5
    assert metrics.total("output_bytes_total", **labels) == 16
    assert metrics.total("batch_bytes_sum", **labels) == 5


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_metrics_pass_promtool(server):
    page = server.get("/metrics")[1]
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=page, text=True, capture_output=True
    )
    assert (check.returncode, check.stderr) == (0, "")


def test_grpc_health_of_another_service_or_of_rubbish(client):
    check, watch = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
    for request, code in [
        (string_field(1, "other"), "NOT_FOUND"),
        (b"\xff", "INVALID_ARGUMENT"),
        (string_field(1, "") * 1000, "INVALID_ARGUMENT"),
    ]:
        with pytest.raises(grpc.RpcError) as refused:
            client.call_raw(check, request)
        assert refused.value.code().name == code
    updates = client.channel.unary_stream(watch)(string_field(1, "other"))
    assert next(updates) == b"\x08\x03"  # SERVICE_UNKNOWN
    assert updates.cancel()
