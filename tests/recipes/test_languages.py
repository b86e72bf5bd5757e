"""docs/languages.md: Go and grpcurl."""

import hashlib
import json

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
