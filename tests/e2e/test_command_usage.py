"""The command's help, its refusals, and `info` and `health`."""

import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from command_process import Command
from server_process import PATIENCE_SECONDS, Server


@pytest.fixture
def offline(bin_dir: Path, tmp_path: Path) -> Command:
    return Command(bin_dir, f"unix:{tmp_path}/nobody")


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


@pytest.mark.parametrize(
    "name",
    [
        "transform",
        "search",
        "replace",
        "extract",
        "hash",
        "windows",
        "sketch",
        "minhash",
        "dedup",
        "nearest",
        "info",
        "health",
        "bench",
    ],
)
def test_help_has_an_example(offline: Command, name: str) -> None:
    assert name in offline.output("--help").decode()
    examples = offline.output(name, "--help").decode().partition("\nExample")[2]
    assert f"warpstring {name} " in examples


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("transform", b"TUSJOH1\n"),
        ("replace", b"pin ####\n"),
        ("extract", b'{"path":"/a","status":"404"}\n'),
        ("windows", b"000000000000005a 000000000000001f\n"),
        ("minhash", b"%08x %08x %08x\n" % (202168211, 336217204, 311815345)),
        ("dedup", b"Warp\nstring\n"),
    ],
)
def test_examples_that_need_no_file_run(command: Command, name: str, expected: bytes) -> None:
    example = command.output(name, "--help").splitlines()[-1]
    path = f"{command.program.parent}:{command.environment['PATH']}"
    environment = {**command.environment, "PATH": path}
    assert subprocess.check_output(example, shell=True, env=environment) == expected


def test_version(offline: Command) -> None:
    assert re.fullmatch(rb"warpstring \d+\.\d+\.\d+\n", offline.output("--version"))


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("", "warpstring --help"),
        ("sparkle", "sparkle"),
        ("search -EF cat", "excludes"),
        ("search --color=pink cat", "auto, always or never"),
        ("search -i --set a", "its own options"),
        ("search -w --regexp=", "empty pattern"),
        ("replace --with x", "-e PATTERN or -f FILE"),
        ("replace -e a", "either --with"),
        ("replace -e a --with x --mask x", "either --with"),
        ("replace -e a --mask=", "--mask needs"),
        ("replace -e a -e b -e c --with x --with y", "2 for 3"),
        ("replace --regexp= --with x", "empty pattern"),
        ("replace -f /dev/null --with x", "nothing would be replaced"),
        ("search -F", "needs a pattern"),
        ("search -Fz cat", "warpstring search --help"),
        ("search -F -f /missing/words", "/missing/words: No such file"),
        ("transform", "--step"),
        ("transform --step slice=3", "slice=START:STOP"),
        ("hash --step lower=latin", "lower=ascii"),
        ("hash --algorithm sha1", "xxh3-64, xxh64, murmur3-32,"),
        ("hash --algorithm md5 --seed 1", "takes no --seed"),
        ("hash --algorithm hmac-sha256", "needs --key-file"),
        ("hash --algorithm hmac-sha256 --key-file /dev/null", "the key is empty"),
        ("hash --algorithm hmac-sha256 --key-file /dev/zero", "over 64 KiB"),
        ("hash --algorithm hmac-sha256 --key-file /missing/key", "/missing/key: No such file"),
        ("hash --key-file /dev/null", "only for --algorithm hmac-sha256"),
        ("hash --seed -1", "--seed"),
        ("hash --algorithm murmur3-32 --seed 4294967296", "to 4294967295"),
        ("windows", "--window-bytes"),
        ("windows --window-bytes 0", "--window-bytes"),
        ("windows --window-bytes 1 --base 0", "--base"),
        ("windows --window-bytes 1 --modulus 1", "--modulus"),
        ("windows --window-bytes 1 --dna --base 3", "excludes"),
        ("windows --window-bytes 1 --seed 3", "--dna"),
        ("windows --window-bytes 1 --scaled 2 --minimizer-span 2", "excludes"),
        ("windows --window-bytes 1 --scaled 0", "--scaled"),
        ("sketch -k 0", "--ksize"),
        ("sketch --singleton --name x", "excludes"),
        ("minhash --hash-count 0", "--hash-count"),
        ("minhash --seed 4294967296", "to 4294967295"),
        ("dedup --threshold 80", "from 0.25 to 1"),
        ("dedup --threshold nan", "from 0.25 to 1"),
        ("nearest", "--candidates"),
        ("nearest --candidates /dev/null", "no candidates"),
        ("nearest --candidates -", "cannot both"),
        ("nearest --candidates /dev/null --top-k 0", "--top-k"),
        ("info --timeout soon", "--timeout"),
        ("info --server 50051", "host:port"),
        ("info --server unix:a,", "host:port"),
        ("search --set a -e b", "--set cannot go with"),
        ("search --set=", "--set needs a name"),
        ("info extra.", "extra."),
    ],
)
def test_refusals_say_what_is_wrong(offline: Command, words: str, hint: str) -> None:
    assert hint in offline.error(*words.split())


@pytest.mark.parametrize("words", ["health", "info", "hash", "search -F x", "sketch", "dedup"])
def test_a_missing_server_says_how_to_start_one(offline: Command, words: str) -> None:
    message = offline.error(*words.split())
    assert "/nobody" in message and "warpstring-server" in message


def test_the_flag_wins_over_the_variable(offline: Command, server: Server) -> None:
    assert offline.output("health", "--server", server.address) == b"SERVING\n"
    assert offline.records("--server", server.address, "health") == [{"status": "SERVING"}]


def test_a_proxy_is_not_used_for_loopback(command: Command, server: Server) -> None:
    command.environment.pop("no_proxy", None)
    command.environment["https_proxy"] = f"http://{server.metrics_address}"
    assert command.output("health") == b"SERVING\n"


def test_info(command: Command) -> None:
    (info,) = command.records("info")
    assert command.output("--version").decode() == f"warpstring {info['version']}\n"
    assert info["backend"] == ("cuda" if info["devices"] else "cpu")
    assert info["limits"]["max-row-bytes"] == 64 << 20
    lines = command.output("info").decode().splitlines()
    assert f"backend: {info['backend']}" in lines and f"max-row-bytes: {64 << 20}" in lines
    assert info["unicode_version"].count(".") == 2
    assert f"unicode: {info['unicode_version']}" in lines


def test_health_exits_1_while_the_server_drains(
    bin_dir: Path, start_server: Callable[..., Server], server: Server
) -> None:
    draining = start_server("--drain-seconds=600", "--drain-delay-seconds=500")
    command = Command(bin_dir, draining.address)
    try:
        assert command.output("health") == b"SERVING\n"
        draining.process.terminate()
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (result := command.run("health")).returncode == 0:
            assert time.monotonic() < deadline
        assert (result.returncode, result.stdout, result.stderr) == (1, b"NOT_SERVING\n", b"")
        result = command.run("health", "--json")
        assert (result.returncode, result.stdout) == (1, b'{"status":"NOT_SERVING"}\n')
        assert command.output("transform", "--step=upper=ascii", stdin=b"a\n") == b"A\n"
        both = f"{draining.address},{server.address}"
        assert command.output("health", "--server", both) == b"SERVING\n"
    finally:
        draining.process.kill()
