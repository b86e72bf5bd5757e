"""TLS and tokens."""

import time

import pytest
from operator_files import make_identity

import warpstring as ws

TOKEN = "the-first-token-0123456789"


def works(address, **options):
    with ws.Client(address, **options) as client:
        return client.transform(["a"], ws.steps.upper()) == ["A"]


def test_tokens(start_server, tmp_path, monkeypatch):
    (tmp_path / "accepted").write_text(f"{TOKEN}\n")
    address = start_server(f"--token-file={tmp_path / 'accepted'}").address
    assert works(address, token=TOKEN)
    assert works([address, f"ipv4:{address}"], token=TOKEN)
    with pytest.raises(ws.UnauthenticatedError, match="without a token"):
        works(address)
    with pytest.raises(ws.UnauthenticatedError, match="without a token"):
        ws.Client(address).stream()

    file = tmp_path / "token"
    file.write_text("an-old-token-0123456789")
    client = ws.Client(address, token_file=file)
    with pytest.raises(ws.UnauthenticatedError, match="with this token") as caught:
        client.hash(["a"])
    assert caught.value.reason == "BAD_TOKEN" and "an-old" not in str(caught.value)
    file.write_text(f"\ufeff# rotated\r\n {TOKEN}\r\n\r\n", encoding="utf-8")
    with client.bit_buffer(b"a") as buffer:
        assert buffer.size_bits == 8
    file.unlink()
    assert client.transform(["a"]) == ["a"]

    monkeypatch.setenv("WARPSTRING_TOKEN", TOKEN)
    monkeypatch.setenv("WARPSTRING_SERVER", address)
    assert works(None)


def test_bad_credentials_are_named_but_not_quoted(tmp_path):
    identity, other = make_identity(tmp_path), make_identity(tmp_path)
    (tmp_path / "two").write_text("SECRET\nSECRET2\n")
    (tmp_path / "half").write_bytes(identity.cert.read_bytes()[:200])
    for options, message in (
        ({"token": "SECRET\n"}, "character 7 is not visible"),
        ({"token_file": "SECRET"}, "the token file: No such file"),
        ({"token_file": tmp_path / "two"}, "holds 2"),
        ({"token": "SECRET", "token_file": "f"}, "not both"),
        ({"tls": ws.Tls("-----BEGIN SECRET")}, "give its name"),
        ({"tls": ws.Tls(tmp_path / "half")}, "a damaged one"),
        ({"tls": ws.Tls(cert_file=identity.cert)}, "together"),
        ({"tls": ws.Tls(None, identity.cert, other.key)}, "not the client certificate's key"),
    ):
        with pytest.raises(ValueError, match=message) as caught:
            ws.Client("127.0.0.1:1", **options)
        assert "SECRET" not in str(caught.value)


def test_tls(start_server, server, tmp_path, monkeypatch):
    ca, stranger = (make_identity(tmp_path, is_authority=True) for _ in range(2))
    ours, theirs = make_identity(tmp_path, ca), make_identity(tmp_path, ca)
    flags = [f"--tls-cert={theirs.cert}", f"--tls-key={theirs.key}", f"--tls-client-ca={ca.cert}"]
    address = start_server(*flags).address
    assert works(address, tls=ws.Tls(ca.cert, ours.cert, ours.key))
    for where, tls, advice in (
        (address, False, "if it uses TLS"),
        (address, True, "is not trusted"),
        (address, ws.Tls(ca.cert, ours.cert, ours.key, "other.test"), "another name"),
        (address, ws.Tls(ca.cert), "certificate"),
        (server.address, True, "use.? TLS"),
    ):
        with pytest.raises((ws.UnavailableError, ws.UnauthenticatedError), match=advice):
            works(where, tls=tls)

    trusted = tmp_path / "trusted.crt"
    trusted.write_bytes(stranger.cert.read_bytes())
    for name, path in {"CA": trusted, "CERT": ours.cert, "KEY": ours.key}.items():
        monkeypatch.setenv(f"WARPSTRING_CLIENT_TLS_{name}", str(path))
    client = ws.Client(address)
    trusted.write_bytes(ca.cert.read_bytes())
    time.sleep(1.1)  # Files are read at most once a second.
    assert client.is_serving()
