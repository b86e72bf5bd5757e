"""The command against servers that use TLS, client certificates and tokens."""

import os
import secrets
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
from command_process import Command, Running
from operator_files import Identity, make_expired, make_identity, openssl
from server_process import PATIENCE_SECONDS, Server

Start = Callable[..., Server]
UPPER = ("transform", "--step=upper=ascii")


@dataclass(frozen=True)
class Site:
    """An authority, and a server and a client that it has signed."""

    ca: Identity
    server: Identity
    client: Identity

    @staticmethod
    def make(folder: Path) -> "Site":
        ca = make_identity(folder, is_authority=True)
        return Site(ca, make_identity(folder, ca), make_identity(folder, ca))

    def serves(self) -> list[str]:
        return [f"--tls-cert={self.server.cert}", f"--tls-key={self.server.key}"]

    def serves_mutually(self) -> list[str]:
        return [*self.serves(), f"--tls-client-ca={self.ca.cert}"]

    def trusts(self) -> str:
        return f"--tls-ca={self.ca.cert}"

    def signs_in(self) -> list[str]:
        return [f"--tls-cert={self.client.cert}", f"--tls-key={self.client.key}"]


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Site:
    return Site.make(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def stranger(tmp_path_factory: pytest.TempPathFactory) -> Site:
    return Site.make(tmp_path_factory.mktemp("stranger"))


def works(command: Command, *flags: str) -> bool:
    return command.output(*UPPER, *flags, stdin=b"a\n") == b"A\n"


def answers(running: Running) -> bool:
    running.send(b"a\n")
    return running.receive() == b"A\n"


def new_token(path: Path) -> str:
    token = secrets.token_urlsafe()
    path.write_text(f"{token}\r\n")
    return token


def test_tls(bin_dir: Path, start_server: Start, site: Site, stranger: Site) -> None:
    command = Command(bin_dir, start_server(*site.serves()).address)
    assert works(command, site.trusts())
    assert "if it uses TLS, so must this client" in command.error("info")
    assert "is not trusted" in command.error("info", stranger.trusts())
    assert "is not trusted" in command.error("info", "--tls")
    assert "is for another name" in command.error("info", site.trusts(), "--tls-server-name=other")
    # The system's authorities, as gRPC lets them be replaced.
    command.environment["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"] = str(site.ca.cert)
    assert works(command, "--tls")


def test_tls_never_falls_back_to_plain_text(bin_dir: Path, server: Server, site: Site) -> None:
    command = Command(bin_dir, server.address)
    for flag in "--tls", "--tls-ca=", site.trusts():
        message = command.error("info", flag)
        assert "does not use TLS" in message or "check that the server uses TLS" in message
    command.environment["WARPSTRING_CLIENT_TLS"] = "true"
    assert "TLS" in command.error("info")
    command.environment["WARPSTRING_CLIENT_TLS"] = "perhaps"
    assert "WARPSTRING_CLIENT_TLS must be" in command.error("info")
    command.environment["WARPSTRING_CLIENT_TLS"] = "0"
    assert works(command)


def test_client_certificates(
    bin_dir: Path, start_server: Start, site: Site, stranger: Site, tmp_path: Path
) -> None:
    command = Command(bin_dir, start_server(*site.serves_mutually()).address)
    assert works(command, site.trusts(), *site.signs_in())
    assert "client certificate" in command.error("info", site.trusts())
    assert "client certificate" in command.error("info", site.trusts(), *stranger.signs_in())
    old = make_identity(tmp_path)
    old.cert.write_bytes(make_expired(old, site.ca))
    expired = f"--tls-cert={old.cert}", f"--tls-key={old.key}"
    assert "has not expired" in command.error("info", site.trusts(), *expired)
    assert command.output("health", site.trusts()) == b"SERVING\n"


def test_variables(
    bin_dir: Path, start_server: Start, site: Site, stranger: Site, tmp_path: Path
) -> None:
    new_token(tmp_path / "token")
    flags = *site.serves_mutually(), f"--token-file={tmp_path}/token"
    command = Command(bin_dir, start_server(*flags, f"--listen=unix:{tmp_path}/s").address)
    command.environment |= {
        "WARPSTRING_CLIENT_TLS_CA": str(site.ca.cert),
        "WARPSTRING_CLIENT_TLS_CERT": str(site.client.cert),
        "WARPSTRING_CLIENT_TLS_KEY": str(site.client.key),
        "WARPSTRING_CLIENT_TLS_SERVER_NAME": "127.0.0.1",
        "WARPSTRING_CLIENT_TOKEN_FILE": f"{tmp_path}/token",
        "WARPSTRING_TOKEN": "a-file-comes-first",
        "WARPSTRING_TLS_CERT": "the server's, and none of the command's business",
    }
    assert works(command)
    assert "is not trusted" in command.error("info", stranger.trusts())


def test_bad_tls_files_are_named(bin_dir: Path, site: Site, stranger: Site, tmp_path: Path) -> None:
    offline = Command(bin_dir, f"unix:{tmp_path}/nobody")
    cert, key = site.signs_in()
    half, locked = tmp_path / "half", tmp_path / "locked"
    half.write_bytes(site.ca.cert.read_bytes() + stranger.ca.cert.read_bytes()[:200])
    openssl("pkey", "-aes128", "-passout", "pass:word", "-in", site.client.key, "-out", locked)
    for flags, hint in [
        ([f"--tls-ca={tmp_path}/none"], "/none: No such file"),
        ([f"--tls-ca={site.ca.key}"], "no PEM certificate"),
        ([f"--tls-ca={half}"], "/half: it holds no PEM certificate, or a damaged one"),
        ([cert], "together"),
        ([key], "together"),
        ([cert, f"--tls-key={stranger.client.key}"], "not the key of the client certificate"),
        ([cert, f"--tls-key={locked}"], "without a password"),
        ([cert, f"--tls-key={site.client.key.read_text()}"], "(give its name, not its text): "),
        (["--tls-server-name=a\nb"], "visible ASCII"),
    ]:
        assert hint in offline.error("info", *flags)


def test_tokens(bin_dir: Path, start_server: Start, tmp_path: Path) -> None:
    token = new_token(tmp_path / "token")
    server = start_server(f"--token-file={tmp_path}/token")
    command = Command(bin_dir, server.address)
    assert "without a token" in command.error("info")
    assert command.output("health") == b"SERVING\n"
    command.environment["WARPSTRING_TOKEN"] = token
    assert works(command)
    command.environment["WARPSTRING_TOKEN"] = f"{token}x"
    message = command.error("info")
    assert "refused a call with this token" in message and token not in message
    assert works(command, f"--token-file={tmp_path}/token")
    assert server.metrics().total("requests_total", code="UNAUTHENTICATED") == 2


def test_no_mistake_prints_the_token(bin_dir: Path, server: Server) -> None:
    token = secrets.token_hex()
    command = Command(bin_dir, server.address)
    for flags in [f"--token={token}"], ["--token", token], [f"--token-file={token}"]:
        for name in "info", "hash":
            message = command.error(name, *flags)
            assert "token" in message and token not in message
    for ending, hint in ("\n", "line break"), ("\r\nx: y", "line break"), (" é", "byte 65"):
        command.environment["WARPSTRING_TOKEN"] = token + ending
        message = command.error("info")
        assert hint in message and token not in message


def test_a_token_may_come_through_a_pipe(
    bin_dir: Path, start_server: Start, tmp_path: Path
) -> None:
    token = new_token(tmp_path / "token")
    command = Command(bin_dir, start_server(f"--token-file={tmp_path}/token").address)
    os.mkfifo(tmp_path / "pipe")
    with command.start(*UPPER, f"--token-file={tmp_path}/pipe") as running:
        (tmp_path / "pipe").write_text(token)
        assert answers(running)
        time.sleep(1.1)  # A file would now be read again.
        assert answers(running)


def test_a_new_token_is_picked_up(bin_dir: Path, start_server: Start, tmp_path: Path) -> None:
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    old = new_token(mine)
    shutil.copy(mine, theirs)
    command = Command(bin_dir, start_server(f"--token-file={theirs}").address)
    with command.start(*UPPER, f"--token-file={mine}") as running:
        assert answers(running)
        new = new_token(mine)
        theirs.write_text(f"{new}\n")
        command.environment["WARPSTRING_TOKEN"] = old
        deadline = time.monotonic() + PATIENCE_SECONDS
        while command.run("info").returncode == 0:
            assert time.monotonic() < deadline, "the server keeps the old token"
        assert answers(running)


def test_new_certificates_are_picked_up(
    bin_dir: Path, start_server: Start, site: Site, stranger: Site, tmp_path: Path
) -> None:
    ca, cert, key = tmp_path / "ca", tmp_path / "cert", tmp_path / "key"
    for source, copy in (site.ca.cert, ca), (site.client.cert, cert), (site.client.key, key):
        shutil.copy(source, copy)
    listen = f"--listen=unix:{tmp_path}/s"
    server = start_server(listen, *site.serves_mutually())
    flags = f"--tls-ca={ca}", f"--tls-cert={cert}", f"--tls-key={key}"
    with Command(bin_dir, server.address).start(
        *UPPER, *flags, "--tls-server-name=127.0.0.1"
    ) as running:
        assert answers(running)

        shutil.copy(stranger.client.cert, cert)  # Half-way: it does not fit the key.
        time.sleep(1.1)
        assert server.stop() == 0
        server = start_server(listen, *site.serves_mutually())
        assert answers(running)

        shutil.copy(stranger.client.key, key)
        shutil.copy(stranger.ca.cert, ca)
        assert server.stop() == 0
        start_server(listen, *stranger.serves_mutually())
        assert answers(running)
