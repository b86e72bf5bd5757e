"""Real replicas die, restart and appear under load, and no call fails or is wrong."""

import secrets
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from command_process import Command
from operator_files import make_identity
from scale_out_dns import Dns
from scale_out_rig import Replicas, command_load, haproxy, library_load, wait_until
from server_process import Server

Start = Callable[..., Server]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch: pytest.MonkeyPatch) -> None:
    """gRPC would hand a name to the environment's proxy, rather than look it up."""
    for name in "grpc_proxy", "https_proxy", "http_proxy":
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def dns() -> Iterator[Dns]:
    with Dns() as running:
        yield running


def disturb(replicas: Replicas) -> None:
    """Kills one replica, and restarts the others in turn."""
    replicas.wait_for_calls(0, 1, 2)
    for freeze in False, True:
        victim = replicas.servers[0].process
        if freeze:  # Calls pile up in it, so that some are sure to be lost.
            victim.send_signal(signal.SIGSTOP)
            time.sleep(0.3)
        victim.kill()
        assert victim.wait() == -signal.SIGKILL
        replicas.wait_for_calls(1, 2)
        if not freeze:
            replicas.start(0)
            replicas.wait_for_calls(0)
    for index in 1, 2:  # Each time, one replica is left alone.
        assert replicas.servers[index].stop() == 0
        replicas.wait_for_calls(3 - index)
        replicas.start(index)
        replicas.wait_for_calls(index)
    replicas.start(0)
    replicas.wait_for_calls(0, 1, 2)


@pytest.mark.parametrize("way", ["list", "name", "haproxy"])
def test_no_call_is_lost(bin_dir: Path, start_server: Start, dns: Dns, way: str) -> None:
    replicas = Replicas(start_server)
    dns.hosts = [replicas.host(index) for index in range(3)]
    with ExitStack() as stack:
        if way == "haproxy":
            address = stack.enter_context(haproxy(replicas))
        else:
            address = ",".join(replicas.addresses()) if way == "list" else dns.target(replicas.port)
        with library_load(bin_dir, address), command_load(bin_dir, address):
            disturb(replicas)


@pytest.mark.parametrize("way", ["list", "name", "haproxy"])
def test_a_draining_replica_is_skipped(
    bin_dir: Path, start_server: Start, dns: Dns, way: str
) -> None:
    """It still takes calls, so only its health can turn them away."""
    replicas = Replicas(start_server, "--drain-seconds=600", "--drain-delay-seconds=500")
    dns.hosts = [replicas.host(index) for index in range(3)]
    with ExitStack() as stack:
        for server in replicas.servers.values():
            stack.callback(server.process.wait)
            stack.callback(server.process.kill)
        if way == "haproxy":
            address = stack.enter_context(haproxy(replicas))
        else:
            address = ",".join(replicas.addresses()) if way == "list" else dns.target(replicas.port)

        def is_skipped() -> bool:
            before = replicas.calls(1)
            replicas.wait_for_calls(0, 2)
            return replicas.calls(1) == before

        with library_load(bin_dir, address):
            replicas.wait_for_calls(0, 1, 2)
            replicas.servers[1].process.terminate()
            wait_until(is_skipped, "the draining replica gets no calls")
            assert replicas.servers[1].process.poll() is None


def test_a_list_may_hold_names_and_dead_entries(
    bin_dir: Path, start_server: Start, dns: Dns
) -> None:
    replicas = Replicas(start_server)
    dns.hosts = [replicas.host(0)]
    dead = f"{replicas.host(9)}:{replicas.port}"
    with Dns() as other, Dns() as empty:
        other.hosts = [replicas.host(1), replicas.host(2)]
        names = [server.target(replicas.port) for server in (empty, dns, other)]
        with library_load(bin_dir, ",".join([dead, *names])):
            replicas.wait_for_calls(0, 1, 2)


def test_a_new_replica_is_found_as_connections_age(
    bin_dir: Path, start_server: Start, dns: Dns
) -> None:
    replicas = Replicas(start_server, "--max-connection-age-seconds=1", count=2)
    dns.hosts = [replicas.host(0), replicas.host(1)]
    address = dns.target(replicas.port)
    with library_load(bin_dir, address), command_load(bin_dir, address):
        replicas.wait_for_calls(0, 1)
        replicas.start(2)
        dns.hosts = [*dns.hosts, replicas.host(2)]
        replicas.wait_for_calls(2, 0, 1)


def test_a_rolling_update_may_replace_every_address(
    bin_dir: Path, start_server: Start, dns: Dns
) -> None:
    replicas = Replicas(start_server, count=2)
    dns.hosts = [replicas.host(0), replicas.host(1)]
    with library_load(bin_dir, dns.target(replicas.port)):
        replicas.wait_for_calls(0, 1)
        for old in 0, 1:
            replicas.start(old + 2)
            dns.hosts = [replicas.host(old + 1), replicas.host(old + 2)]
            assert replicas.servers[old].stop() == 0
            replicas.wait_for_calls(old + 1, old + 2)


def test_a_name_without_replicas_says_so(bin_dir: Path, dns: Dns) -> None:
    command = Command(bin_dir, dns.target(1))
    assert "has no address" in command.error("info")


def test_one_thread_teaches_every_replica_its_patterns(
    bin_dir: Path, start_server: Start, dns: Dns
) -> None:
    """In strict turns, the patterns that follow a miss always go to another replica."""
    replicas = Replicas(start_server)
    dns.hosts = [replicas.host(index) for index in range(3)]
    command = Command(bin_dir, dns.target(replicas.port))
    with command.start("search", "-F", "hit") as running:

        def all_have_searched() -> bool:
            running.send(b"hit\n")
            assert running.receive() == b"hit\n"
            return all(replicas.calls(index, method="Search", code="OK") > 3 for index in range(3))

        wait_until(all_have_searched, "every replica has the patterns")


@pytest.mark.parametrize("way", ["name", "haproxy"])
def test_no_call_is_lost_with_tls_and_a_token(
    bin_dir: Path, start_server: Start, dns: Dns, tmp_path: Path, way: str
) -> None:
    ca = make_identity(tmp_path, is_authority=True)
    identity = make_identity(tmp_path, ca)
    token = tmp_path / "token"
    token.write_text(secrets.token_hex())
    flags = f"--tls-cert={identity.cert}", f"--tls-key={identity.key}", f"--token-file={token}"
    replicas = Replicas(start_server, *flags)
    dns.hosts = [replicas.host(index) for index in range(3)]
    with ExitStack() as stack:
        address = dns.target(replicas.port)
        if way == "haproxy":
            both = tmp_path / "proxy.pem"
            both.write_bytes(identity.cert.read_bytes() + identity.key.read_bytes())
            variables = {"PROXY_CERT": str(both), "REPLICA_CA": str(ca.cert)}
            variables["REPLICA_TLS_NAME"] = identity.cert.stem  # Its common name.
            address = stack.enter_context(haproxy(replicas, variables))
            trust = f"--tls-ca={ca.cert}", "--tls-server-name=127.0.0.1"
            assert "without a token" in Command(bin_dir, address).error("info", *trust)
        with library_load(bin_dir, address, ca.cert, "127.0.0.1", token):
            disturb(replicas)
