"""Runs the tools that the tests of the image, Compose and Helm share."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from server_process import PATIENCE_SECONDS

ROOT = Path(__file__).resolve().parents[2]


def attempt(*command: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, capture_output=True, text=True, timeout=2 * PATIENCE_SECONDS, **options
    )


def run(*command: str | Path, **options: Any) -> str:
    """The output of a command that must succeed."""
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wait_until(condition: Callable[[], object], explain: Callable[[], str]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)


def make_certificate(folder: Path, name: str) -> tuple[bytes, bytes]:
    """A self-signed certificate for a DNS name, and its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"),
        *("-out", certificate, "-keyout", key),
    )
    return certificate.read_bytes(), key.read_bytes()
