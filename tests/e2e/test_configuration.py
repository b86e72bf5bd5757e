"""The configuration file and the log."""

import json
import os
import re
import secrets
from datetime import datetime

import pytest
from api import SERVICE, Client, failure

TEXT_LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z \[(?:info|warning|error)\] (.*)")


def messages(server, log_format):
    """What the log says. Every line must have the format."""
    lines = server.log().splitlines()
    if log_format == "text":
        assert all(map(TEXT_LINE.fullmatch, lines)), server.log()
        return [TEXT_LINE.fullmatch(line)[1] for line in lines]
    entries = [json.loads(line) for line in lines]
    for entry in entries:
        assert list(entry) == ["time", "level", "message"]
        assert datetime.fromisoformat(entry["time"]).tzname() == "UTC"
        assert entry["level"] in ("info", "warning", "error")
    return [entry["message"] for entry in entries]


def send_bad_text(client, row):
    """Protobuf logs a line about a string that is not UTF-8."""
    rows = b"\x0a" + bytes([len(row) + 1]) + row + b"\xff"
    request = b"\x0a" + bytes([len(rows)]) + rows
    detail = failure("INVALID_ARGUMENT", client.call_raw, f"/{SERVICE}/Transform", request)
    assert detail.reason == "INVALID_UTF8"


def test_flag_then_variable_then_file(start_server, tmp_path):
    token = secrets.token_hex()
    (tmp_path / "tokens").write_text(token)
    config = tmp_path / "warpstring.toml"
    config.write_text(
        'token-file = "tokens"\nlog-format = "json"\n'
        'max-row-bytes = 100\nmax-request-bytes = 100\nmax-response-bytes = "1KB"\n'
    )
    environment = {
        "WARPSTRING_CONFIG": str(config),
        "WARPSTRING_MAX_ROW_BYTES": "200",
        "WARPSTRING_MAX_REQUEST_BYTES": "200",
    }
    server = start_server("--max-row-bytes=300", environment=environment)
    with Client(server.address, token=token) as client:
        limits = client.call("GetServerInfo").limits
    assert [limits[f"max-{name}-bytes"] for name in ("row", "request", "response")] == [
        300,
        200,
        1000,
    ]
    with Client(server.address) as client:
        failure("UNAUTHENTICATED", client.call, "GetServerInfo")
    assert "ready" in messages(server, "json")


def test_unknown_key_stops_the_start_and_its_value_is_not_shown(refused_start, tmp_path):
    config = tmp_path / "warpstring.toml"
    token = secrets.token_hex()
    config.write_text(f'backend = "cpu"\ntoken = "{token}"\n')
    status, log = refused_start(f"--config={config}")
    assert status == 2
    assert log.startswith(f"warpstring-server: {config}:2: token: unknown key") and token not in log


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_libraries_share_the_format_and_no_row_or_token_is_logged(
    start_server, tmp_path, log_format
):
    token, row = secrets.token_hex(), secrets.token_hex()
    (tmp_path / "tokens").write_text(token)
    server = start_server(
        f"--log-format={log_format}",
        f"--token-file={tmp_path}/tokens",
        # gRPC complains of the last.
        environment={"GRPC_TRACE": "all", "GRPC_VERBOSITY": "debug", "GRPC_EXPERIMENTS": "no_such"},
    )
    with Client(server.address, token=token) as client:
        client.call("Search", input={"texts": [row]}, patterns={"literals": [row]})
        send_bad_text(client, row.encode())
    assert server.stop() == 0
    said = messages(server, log_format)
    from_libraries = [message for message in said if message.startswith("library: ")]
    assert any("invalid UTF-8" in message for message in from_libraries)
    assert any("no_such" in message for message in from_libraries)
    assert {f"serving gRPC on {server.address}", "ready", "stopped"} <= set(said)
    assert "ignoring GRPC_TRACE" in server.log()
    assert token[:12] not in server.log() and row[:12] not in server.log()


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_any_bytes_stay_in_their_line(start_server, tmp_path, log_format):
    folder = tmp_path / os.fsdecode(bytes(set(range(1, 256)) - set(b"/")))
    folder.mkdir()
    server = start_server(f"--log-format={log_format}", f"--patterns-dir={folder}")
    (message,) = [line for line in messages(server, log_format) if "pattern sets" in line]
    assert ("\x09\x0a\x0b" if log_format == "json" else r"\x09\x0a\x0b") in message
    assert '!"#$%' in message and message.endswith("\ufffd: 0")


def test_clients_cannot_flood_the_log(start_server):
    server = start_server()
    with Client(server.address) as client:
        for _ in range(300):
            send_bad_text(client, b"")
    assert "too many lines from libraries" in server.log()
    assert server.log().count("library: ") < 300
