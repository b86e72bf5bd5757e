"""TLS and client certificates, and how they change."""

import random
import secrets
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from api import Client, failure, make_rows, pb
from operator_files import Volume, make_expired, make_identity, openssl
from server_process import PATIENCE_SECONDS

HEALTH = "/grpc.health.v1.Health/Check"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


def make_realm(folder):
    authority = make_identity(folder, is_authority=True)
    server, client = make_identity(folder, authority), make_identity(folder, authority)
    files = {"tls.crt": server.cert, "tls.key": server.key, "ca.crt": authority.cert}
    contents = {name: path.read_bytes() for name, path in files.items()}
    return SimpleNamespace(authority=authority, client=client, files=contents)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return make_realm(tmp_path_factory.mktemp("old"))


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return make_realm(tmp_path_factory.mktemp("new"))


@pytest.fixture
def volume(tmp_path, old):
    return Volume(tmp_path / "secret", old.files)


def tls_flags(volume):
    return [f"--tls-cert={volume.path}/tls.crt", f"--tls-key={volume.path}/tls.key"]


def mutual_flags(volume):
    return [*tls_flags(volume), f"--tls-client-ca={volume.path}/ca.crt"]


def connect(address, trusted, identity=None, token=None):
    pair = [identity.key.read_bytes(), identity.cert.read_bytes()] if identity else []
    roots = b"".join(realm.files["ca.crt"] for realm in trusted)
    return Client(address, grpc.ssl_channel_credentials(roots, *pair), token)


def outcome(client):
    """The status of one call, on a connection that then closes."""
    with client:
        try:
            assert list(client.call("Multiply", left=[6], right=[7]).products) == [42]
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def test_tls_is_the_only_way_in(start_server, volume, old, new):
    server = start_server(*tls_flags(volume))
    assert outcome(connect(server.address, [old])) == "OK"
    assert outcome(connect(server.address, [new])) == "UNAVAILABLE"
    assert outcome(Client(server.address)) == "UNAVAILABLE"


def test_handshakes_that_never_end_are_closed_and_do_not_hold_up_the_exit(start_server, volume):
    server = start_server(*tls_flags(volume))
    host, _, port = server.address.rpartition(":")
    with socket.create_connection((host, int(port)), PATIENCE_SECONDS) as silent:
        assert silent.recv(1) == b""
    with socket.create_connection((host, int(port))) as halfway:
        halfway.sendall(b"\x16\x03\x01\x02\x00\x01")
        with socket.create_connection((host, int(port))):
            pass
        assert server.get("/readyz")[0] == 200
        assert server.stop() == 0
    assert "--drain-seconds" not in server.log()


def test_large_calls_go_both_ways_at_once(start_server, volume, old):
    draw = random.Random(4)
    sizes = [draw.randrange(1 << bits) for bits in range(23) for _ in range(3)]
    rows = [draw.randbytes(size).hex().encode() for size in sizes]
    with connect(start_server(*tls_flags(volume)).address, [old]) as client:
        requests = (
            pb.TransformRequest(input=make_rows([row]), steps=[{"upper": {}}]) for row in rows
        )
        calls = [client.stub.Transform.future(request) for request in requests]
        for row, call in zip(rows, calls, strict=True):
            assert call.result(PATIENCE_SECONDS).output.blobs == [row.upper()]


def test_chain_with_an_intermediate(start_server, volume, old, tmp_path):
    middle = make_identity(tmp_path, old.authority, is_authority=True)
    leaf = make_identity(tmp_path, middle, curve="P-384")
    both = leaf.cert.read_bytes() + middle.cert.read_bytes() + leaf.key.read_bytes()
    volume.update({"tls.crt": both.replace(b"\n", b"\r\n"), "tls.key": both})
    assert outcome(connect(start_server(*tls_flags(volume)).address, [old])) == "OK"


def test_calls_need_a_client_certificate_but_probes_do_not(start_server, volume, old, new):
    server = start_server(*mutual_flags(volume))
    assert outcome(connect(server.address, [old], old.client)) == "OK"
    with connect(server.address, [old]) as client:
        assert client.call_raw(HEALTH, b"") == b"\x08\x01"
        for detail in [
            failure("UNAUTHENTICATED", client.call, "Hash"),
            failure("UNAUTHENTICATED", client.call, "GetServerInfo"),
            failure("UNAUTHENTICATED", client.call_raw, REFLECTION, b"\x3a\x00"),
        ]:
            assert detail.reason == "MISSING_CERTIFICATE"
    assert server.get("/readyz")[0] == 200
    assert server.metrics().total("requests_total", code="UNAUTHENTICATED") == 3
    assert outcome(connect(server.address, [old], new.client)) == "UNAVAILABLE"


def test_an_intermediate_or_a_client_itself_may_be_trusted(start_server, volume, old, tmp_path):
    middle = make_identity(tmp_path, old.authority, is_authority=True)
    below, pinned = make_identity(tmp_path, middle), make_identity(tmp_path, old.authority)
    volume.update({"ca.crt": middle.cert.read_bytes() + pinned.cert.read_bytes()})
    server = start_server(*mutual_flags(volume))
    assert outcome(connect(server.address, [old], old.client)) == "UNAVAILABLE"
    assert outcome(connect(server.address, [old], below)) == "OK"
    assert outcome(connect(server.address, [old], pinned)) == "OK"
    if "no shares of" not in server.log():  # An older gRPC names the client as its own issuer.
        hello = openssl("s_client", "-connect", server.address, "-alpn", "h2").decode("latin-1")
        issuers = hello.partition("Acceptable client certificate CA names")[2].splitlines()[1:3]
        names = [issuer.rpartition("=")[2].strip() for issuer in issuers]
        assert names == [middle.cert.stem, old.authority.cert.stem]


def test_with_a_token_file_too_a_call_needs_both(start_server, volume, old):
    token = secrets.token_hex()
    volume.update({"tokens": token.encode()})
    address = start_server(*mutual_flags(volume), f"--token-file={volume.path}/tokens").address
    assert outcome(connect(address, [old], old.client, token)) == "OK"
    assert outcome(connect(address, [old], old.client)) == "UNAUTHENTICATED"
    assert outcome(connect(address, [old], token=token)) == "UNAUTHENTICATED"


def test_rotation_under_load_on_every_address(start_server, volume, old, new):
    server = start_server(*mutual_flags(volume), "--listen=127.0.0.1:0,127.0.0.1:0")
    done = threading.Event()

    def load():
        outcomes = set()
        while not done.wait(0.02):
            outcomes.add(outcome(connect(server.address, [old, new], old.client)))
        return outcomes

    with connect(server.address, [old], old.client) as early, ThreadPoolExecutor() as pool:
        assert early.call("GetServerInfo").version
        outcomes = pool.submit(load)
        try:
            volume.update({**new.files, "ca.crt": old.files["ca.crt"] + new.files["ca.crt"]})
            server.wait_for_log("] reloaded --tls-cert")
            server.wait_for_log("] reloaded --tls-client-ca")
            for address in server.addresses:
                assert outcome(connect(address, [new], new.client)) == "OK"
                assert outcome(connect(address, [old], new.client)) == "UNAVAILABLE"
        finally:
            done.set()
        assert outcomes.result() == {"OK"}
        assert early.call("GetServerInfo").version

    volume.update(new.files)
    server.wait_for_log("] reloaded --tls-client-ca", 2)
    assert outcome(connect(server.address, [new], old.client)) == "UNAVAILABLE"
    assert outcome(connect(server.address, [new], new.client)) == "OK"
    assert server.log().count("] reloaded --tls-cert") == 1


def bad_files(realm):
    """Each is a file's name, a bad content for it, and the cause that the server must give."""
    cert, key, authority = (realm.files[name] for name in ("tls.crt", "tls.key", "ca.crt"))
    locked = openssl("pkey", "-aes128", "-passout", f"pass:{secrets.token_hex()}", text=key)
    return [
        ("tls.key", realm.client.key.read_bytes(), "the key does not belong"),
        ("tls.key", key[:100], "there is no whole private key"),
        ("tls.key", locked, "the key has a passphrase"),
        ("tls.crt", b"", "there is no certificate"),
        ("tls.crt", cert + authority[:200], "certificate 2 is damaged or cut short"),
        ("ca.crt", authority * 2 + authority[:8], "certificate 3 is damaged or cut short"),
        ("ca.crt", None, "No such file"),
    ]


def test_bad_files_leave_the_old_ones_serving(start_server, volume, old, new):
    server = start_server(*mutual_flags(volume))
    cases = bad_files(old)
    for name, content, cause in cases:
        volume.update({**old.files, name: content})
        server.wait_for_log(cause)
        assert outcome(connect(server.address, [old], old.client)) == "OK"
        assert outcome(connect(server.address, [old])) == "UNAUTHENTICATED"

    # A bad CA file does not hold up the server's own certificate.
    reloads = server.log().count("] reloaded --tls-cert")
    volume.update({**new.files, "ca.crt": None})
    server.wait_for_log("] reloaded --tls-cert", reloads + 1)
    assert outcome(connect(server.address, [new], old.client)) == "OK"
    assert [server.log().count(cause) for _, _, cause in cases] == [1] * len(cases)
    assert old.files["tls.key"].splitlines()[1].decode() not in server.log()


def test_bad_files_stop_the_start(refused_start, volume, old):
    for name, content, cause in bad_files(old):
        volume.update({**old.files, name: content})
        status, log = refused_start(*mutual_flags(volume))
        assert status == 1 and f"{volume.path}/{name}" in log and cause in log


def test_expired_certificate_never_replaces_one_in_force(start_server, volume, old, tmp_path):
    server = start_server(*tls_flags(volume))
    identity = make_identity(tmp_path)
    expired = make_expired(identity, old.authority)
    volume.update({"tls.crt": expired, "tls.key": identity.key.read_bytes()})
    server.wait_for_log("the certificate has expired")
    assert outcome(connect(server.address, [old])) == "OK"
    assert "the certificate has expired" in start_server(*tls_flags(volume)).log()
