"""docs/languages.md: Go and grpcurl."""

import hashlib
import json
import re
from collections.abc import Callable

from pages import ROOT, Reader
from redact_example import check_redact


def test_the_page(reader: Reader) -> None:
    for folder in ("examples", "proto"):
        (reader.folder / folder).symlink_to(ROOT / folder)
    printed = reader.follow("languages.md")
    check_redact(reader.folder / "build" / "redact", reader.address(50051))
    assert reader.run("gofmt -d examples/go/*.go") == [""]
    assert hashlib.sha256(b"abc").hexdigest().upper() + "\n" in printed


def test_reflection_describes_every_method(reader: Reader) -> None:
    methods = reader.run("grpcurl -plaintext 127.0.0.1:50051 list warpstring.v1.StringService")[0]
    service = (ROOT / "proto/warpstring/v1/string_service.proto").read_text()
    assert len(methods.split()) == service.count("  rpc ")
    info = reader.run(
        "grpcurl -plaintext 127.0.0.1:50051 warpstring.v1.StringService/GetServerInfo"
    )
    assert json.loads(info[0])["version"] in reader.run("warpstring-server --version")[0]


def test_the_flags_for_a_token(reader: Reader, start_server: Callable) -> None:
    [flags] = re.findall(r"`(-expand-headers .*?)`", (ROOT / "docs/languages.md").read_text())
    token = "0123456789abcdef" * 4
    (reader.folder / "tokens").write_text(token)
    start_server("--listen", reader.address(50052), "--token-file", str(reader.folder / "tokens"))
    call = f"grpcurl -plaintext {flags} 127.0.0.1:50052 list 2>&1"
    refused, listed = reader.run(f"! WARPSTRING_TOKEN=x {call}", f"WARPSTRING_TOKEN={token} {call}")
    assert "Unauthenticated" in refused and "warpstring.v1.StringService" in listed
