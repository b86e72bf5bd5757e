"""Reads and checks a client's token and TLS files. No message quotes a secret."""

import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path

from ._options import FileName, Options, Tls

_MOST_FILE_BYTES = 4 << 20
_MOST_TOKEN_BYTES = 4096  # gRPC servers take 8 KiB of headers.
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]*(?:-----END CERTIFICATE-----)?")


@dataclass(frozen=True, repr=False)
class TlsFiles:
    ca: bytes | None = None
    key: bytes | None = None
    cert: bytes | None = None


def _read(path: FileName, subject: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MOST_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{subject}: {error.strerror}") from None
    if len(content) > _MOST_FILE_BYTES:
        raise ValueError(f"{subject}: it is over 4 MiB")
    return content


def _check_token(token: str, subject: str) -> str:
    if bad := re.search(r"[^!-~]", token):
        raise ValueError(f"{subject}: character {bad.start() + 1} is not visible ASCII")
    if len(token) > _MOST_TOKEN_BYTES:
        raise ValueError(f"{subject}: it is over {_MOST_TOKEN_BYTES} bytes")
    return token


def read_token(options: Options) -> str:
    if options.token_file is None:
        return _check_token(options.token, "the token")
    subject = "the token file"  # Its name is left out, as it may be a token given by mistake.
    lines = _read(options.token_file, subject).decode("utf-8-sig", "replace").split("\n")
    tokens = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    if len(tokens) != 1:
        raise ValueError(f"{subject}: it must hold one token, but holds {len(tokens)}")
    return _check_token(tokens[0], subject)


def _subject(role: str, path: FileName) -> str:
    name = os.fspath(path)
    return f"{role} (give its name, not its text)" if "-----BEGIN" in name else f"{role} {name}"


def _read_certificates(role: str, path: FileName, checked: bytes | None) -> bytes:
    content = _read(path, _subject(role, path))
    if content != checked:
        try:
            pem = b"\n".join(_CERTIFICATE.findall(content)).decode("ascii")
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
        except (ssl.SSLError, ValueError):
            cause = "it holds no PEM certificate, or a damaged one"
            raise ValueError(f"{_subject(role, path)}: {cause}") from None
    return content


def can_read_again(*paths: FileName | None) -> bool:
    """A pipe has its content only once."""
    return all(path is None or Path(path).is_file() for path in paths)


def read_tls_files(tls: Tls, checked: TlsFiles) -> TlsFiles:
    """Content that equals `checked` is not parsed again."""
    if (tls.cert_file is None) != (tls.key_file is None):
        raise ValueError("a client certificate and its key must be given together")
    ca = None if tls.ca_file is None else _read_certificates("the CA file", tls.ca_file, checked.ca)
    if tls.cert_file is None or tls.key_file is None:
        return TlsFiles(ca)
    cert = _read_certificates("the certificate file", tls.cert_file, checked.cert)
    subject = _subject("the key file", tls.key_file)
    key = _read(tls.key_file, subject)
    if (key, cert) != (checked.key, checked.cert) and can_read_again(tls.cert_file, tls.key_file):
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
        except OSError:
            cause = "it is not the client certificate's key, in PEM with no password"
            raise ValueError(f"{subject}: {cause}") from None
    return TlsFiles(ca, key, cert)
