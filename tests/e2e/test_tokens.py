"""Bearer tokens: what they guard, and how they change."""

import secrets

import grpc
import pytest
from api import SERVICE, Client, failure, pb
from operator_files import Volume
from server_process import PATIENCE_SECONDS

METHODS = [method.name for method in pb.DESCRIPTOR.pool.FindServiceByName(SERVICE).methods]
LIST_SERVICES = b"\x3a\x00"
OLD, NEW, WRONG = (secrets.token_urlsafe() for _ in range(3))


@pytest.fixture
def volume(tmp_path):
    return Volume(tmp_path / "secret", {"tokens": f"\ufeff{OLD}\r\n".encode()})


@pytest.fixture
def guarded(start_server, volume):
    server = start_server(f"--token-file={volume.path}/tokens", "--max-request-bytes=1KiB")
    yield server
    said = server.log() + server.get("/metrics")[1]
    assert not any(token[:12] in said for token in (OLD, NEW, WRONG))


def accepts(server, token):
    with Client(server.address, token=token) as client:
        try:
            return list(client.call("Multiply", left=[6], right=[7]).products) == [42]
        except grpc.RpcError as error:
            if error.code().name != "UNAUTHENTICATED":
                raise
            return False


def reflect(client, version, questions):
    path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    ask = client.channel.stream_stream(path)
    return ask(questions, timeout=PATIENCE_SECONDS, metadata=client.metadata)


def test_every_method_needs_a_token_and_refusals_are_counted(guarded):
    for token, reason in [(None, "MISSING_TOKEN"), (WRONG, "BAD_TOKEN")]:
        with Client(guarded.address, token=token) as client:
            for method in METHODS:
                detail = failure("UNAUTHENTICATED", client.call_raw, f"/{SERVICE}/{method}", b"")
                assert detail.reason == reason and WRONG not in str(detail)
    metrics = guarded.metrics()
    assert "GetServerInfo" in METHODS
    for method in METHODS:
        assert metrics.total("requests_total", method=method, code="UNAUTHENTICATED") == 2
    assert metrics.total("requests_total") == 2 * len(METHODS)
    assert accepts(guarded, OLD)


def test_token_is_checked_before_the_request_is_looked_at(guarded):
    with Client(guarded.address) as client:
        failure("UNAUTHENTICATED", client.call_raw, f"/{SERVICE}/Hash", b"\xff")
        failure("UNAUTHENTICATED", client.call, "Hash", input={"blobs": [bytes(2000)]})
        failure("UNAUTHENTICATED", client.call, "Search", patterns={"literals": ["a"]})
    assert guarded.metrics().total("pattern_cache_misses_total") == 0


def test_forms_of_the_header(guarded):
    with Client(guarded.address) as client:
        for headers, reason in [
            ([OLD], "MISSING_TOKEN"),
            ([f"Basic {OLD}"], "MISSING_TOKEN"),
            (["Bearer"], "MISSING_TOKEN"),
            ([f"Bearer {OLD[:-1]}"], "BAD_TOKEN"),
            ([f"Bearer {OLD}x"], "BAD_TOKEN"),
            ([f"Bearer {OLD}", f"Bearer {WRONG}"], "BAD_TOKEN"),
        ]:
            client.metadata = [("authorization", header) for header in headers]
            assert failure("UNAUTHENTICATED", client.call, "GetServerInfo").reason == reason
        client.metadata = [("authorization", f"bearer  {OLD}")]
        assert client.call("GetServerInfo").version


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_needs_a_token(guarded, version):
    with Client(guarded.address) as client:
        answers = reflect(client, version, iter([LIST_SERVICES]))
        assert failure("UNAUTHENTICATED", next, answers).reason == "MISSING_TOKEN"
    with Client(guarded.address, token=OLD) as client:
        (answer,) = reflect(client, version, iter([LIST_SERVICES]))
        assert SERVICE.encode() in answer
    for code in ["UNAUTHENTICATED", "OK"]:
        labels = {"method": "ServerReflectionInfo", "code": code}
        assert guarded.metrics().total("requests_total", **labels) == 1


def test_probes_need_no_token(guarded):
    with Client(guarded.address) as client:
        assert client.call_raw("/grpc.health.v1.Health/Check", b"") == b"\x08\x01"
        assert next(client.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")) == b"\x08\x01"
        with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
            client.call_raw(f"/{SERVICE}/Other", b"")
    assert [guarded.get(path)[0] for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


def test_rotation_reaches_open_connections(guarded, volume):
    with Client(guarded.address, token=OLD) as client:
        assert client.call("GetServerInfo").version and not accepts(guarded, NEW)
        volume.update({"tokens": f"{OLD}\n{NEW}".encode()})
        guarded.wait_for_log("] reloaded --token-file")
        assert client.call("GetServerInfo").version and accepts(guarded, NEW)
        (volume.path / "tokens").write_text(f"{NEW}\n")
        guarded.wait_for_log("] reloaded --token-file", 2)
        assert failure("UNAUTHENTICATED", client.call, "GetServerInfo").reason == "BAD_TOKEN"
    assert accepts(guarded, NEW)


def test_bad_file_leaves_the_old_tokens(guarded, volume):
    for content, cause in [
        (b"", "the file holds no token"),
        (NEW.encode("utf-16"), "line 1 is not a token"),
        (None, "No such file"),
    ]:
        volume.update({"tokens": content})
        guarded.wait_for_log(cause)
        assert accepts(guarded, OLD)
        assert not accepts(guarded, NEW) and not accepts(guarded, None)
    volume.update({"tokens": NEW.encode()})
    guarded.wait_for_log("] reloaded --token-file")
    assert accepts(guarded, NEW)
    assert guarded.log().count("[error] not reloaded: --token-file") == 3


def test_bad_file_stops_the_start(refused_start, tmp_path):
    path = tmp_path / "tokens"
    status, log = refused_start(f"--token-file={path}")
    assert status == 1 and f"--token-file {path}: cannot read" in log
    path.write_text(f"Bearer {OLD}")
    status, log = refused_start(f"--token-file={path}")
    assert status == 1 and "line 1 is not a token" in log and OLD not in log


def test_public_address_needs_authentication(start_server, refused_start, volume):
    status, log = refused_start("--listen=0.0.0.0:0")
    assert status == 2 and "needs --token-file or --tls-client-ca" in log
    server = start_server("--listen=0.0.0.0:0", f"--token-file={volume.path}/tokens")
    server.address = server.address.replace("0.0.0.0", "127.0.0.1")
    assert accepts(server, OLD) and not accepts(server, None)
    assert "cross the network unencrypted" in server.log()
