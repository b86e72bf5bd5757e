"""How the command behaves with pipes, full disks, large input and a server's limits."""

import os
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from command_process import Command, assert_same
from server_process import Server

MIB = 1 << 20
UPPER = ["transform", "--step", "upper=ascii"]


@pytest.fixture
def command(bin_dir: Path, server: Server) -> Command:
    return Command(bin_dir, server.address)


def test_a_slow_pipe_gets_each_answer_at_once(command: Command) -> None:
    with command.start("search", "-Fn", "hit") as running:
        running.send(b"miss\nhit\nhalf a h")
        assert running.receive() == b"2:hit\n"
        running.send(b"it\n")
        assert running.receive() == b"3:half a hit\n"


@pytest.mark.parametrize("flag", ["-q", "-l"])
def test_the_first_match_ends_the_wait_for_input(command: Command, flag: str) -> None:
    with command.start("search", "-F", flag, "hit") as running:
        running.send(b"hit\n")
        assert running.wait() == (0, "")


def test_a_named_pipe_is_read_once_it_has_a_writer(command: Command, tmp_path: Path) -> None:
    first, pipe = tmp_path / "first", tmp_path / "pipe"
    first.write_bytes(b"one\n")
    os.mkfifo(pipe)
    with command.start(*UPPER, first, pipe) as running:
        assert running.receive() == b"ONE\n"
        pipe.write_bytes(b"two\n")
        assert running.receive() == b"TWO\n"
        assert running.wait() == (0, "")


@pytest.mark.parametrize(("signal_works", "status"), [(True, -signal.SIGPIPE), (False, 141)])
def test_a_closed_pipe_ends_quietly(command: Command, signal_works: bool, status: int) -> None:
    with command.start(*UPPER, restore_signals=signal_works) as running:
        running.close_output()
        running.send(b"line\n")
        assert running.wait() == (status, "")


@pytest.mark.parametrize("words", [UPPER, ["info"], ["--help"]], ids=" ".join)
def test_a_full_disk_is_an_error(command: Command, words: list[str]) -> None:
    with open("/dev/full", "wb") as full, command.start(*words, stdout=full) as running:
        running.send(b"line\n")
        assert running.wait() == (2, "warpstring: write error: No space left on device\n")


def test_a_closed_standard_output_is_an_error(command: Command) -> None:
    with command.start("info", preexec_fn=lambda: os.close(1)) as running:
        assert running.wait() == (2, "warpstring: write error: Bad file descriptor\n")


def test_a_file_is_not_appended_to_itself(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "in"
    path.write_bytes(b"line\n")
    with path.open("ab") as output, command.start(*UPPER, path, stdout=output) as running:
        assert running.wait() == (2, f"warpstring: {path}: input file is also the output\n")
    assert path.read_bytes() == b"line\n"


def test_memory_stays_flat(command: Command) -> None:
    # AddressSanitizer would hold on to freed memory.
    options = command.environment.get("ASAN_OPTIONS", "")
    command.environment["ASAN_OPTIONS"] = f"{options}:quarantine_size_mb=0"
    block = (b"x" * 1023 + b"\n") * 1024
    with command.start(*UPPER, stdout=subprocess.DEVNULL) as running:
        peaks = []
        for blocks in [128, 384]:
            for _ in range(blocks):
                running.send(block)
            peaks.append(running.peak_memory_bytes())
        assert running.process.poll() is None
    assert peaks[1] - peaks[0] < 128 * MIB


def test_reading_waits_for_a_slow_consumer(command: Command, tmp_path: Path) -> None:
    path = tmp_path / "in"
    path.write_bytes((b"x" * 1023 + b"\n") * 65536)
    with path.open("rb", buffering=0) as source, command.start(*UPPER, stdin=source) as running:
        assert running.receive().startswith(b"XXX")
        time.sleep(1)
        assert source.tell() <= 40 * MIB


def test_small_limits_change_no_result(
    command: Command, bin_dir: Path, start_server: Callable[..., Server]
) -> None:
    server = start_server(
        "--max-request-bytes=64KiB", "--max-row-bytes=1KiB", "--max-response-bytes=16KiB"
    )
    limited = Command(bin_dir, server.address)
    text = b"".join(b"line %d\r\n" % number for number in range(30_000))
    patterns = "\n".join(f"{number:08}" for number in range(4000))
    for words in [
        ["transform", "--step=encode=hex"],
        ["hash", "--json"],
        ["windows", "--window-bytes=2"],
        ["search", "-Fnbo", "-e", "1", "-e", patterns],
    ]:
        assert_same(limited.output(*words, stdin=text), command.output(*words, stdin=text))
    assert server.metrics().total("requests_total", code="RESOURCE_EXHAUSTED") > 0


def test_a_line_past_a_limit_is_named(bin_dir: Path, start_server: Callable[..., Server]) -> None:
    server = start_server("--max-row-bytes=1KiB", "--max-response-bytes=8KiB")
    command = Command(bin_dir, server.address)
    fits = b"a\n" + b"b" * 1024 + b"\r\n"
    message = command.error(*UPPER, stdin=fits + b"c" * 1025 + b"\nd\n", output=fits.upper())
    assert "(standard input):3: " in message and "max-row-bytes" in message
    message = command.error("windows", "--window-bytes=2", stdin=fits, output=b"\n")
    assert "(standard input):2: " in message and "max-response-bytes" in message


def test_an_endless_line_is_an_error(command: Command) -> None:
    message = command.error("hash", "/dev/zero")
    assert "/dev/zero:1: " in message and "max-row-bytes" in message


def test_a_lost_server_is_an_error_that_says_how_far_it_got(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path
) -> None:
    server = start_server(f"--listen=unix:{tmp_path}/s")
    with Command(bin_dir, server.address).start(*UPPER) as running:
        running.send(b"one\n")
        assert running.receive() == b"ONE\n"
        server.process.kill()
        server.process.wait()
        running.send(b"two\n")
        status, message = running.wait()
    assert status == 2 and "(standard input):2: no server answers" in message


def test_a_restarted_server_gets_the_patterns_again(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path
) -> None:
    listen = f"--listen=unix:{tmp_path}/s"
    server = start_server(listen)
    with Command(bin_dir, server.address).start("search", "-Fn", "hit") as running:
        running.send(b"hit\n")
        assert running.receive() == b"1:hit\n"
        server.stop()
        restarted = start_server(listen)
        running.send(b"hit\n")
        assert running.receive() == b"2:hit\n"
    assert restarted.metrics().total("requests_total", code="NOT_FOUND") == 1


def test_a_stalled_server_times_out(bin_dir: Path, start_server: Callable[..., Server]) -> None:
    server = start_server()
    server.process.send_signal(signal.SIGSTOP)
    try:
        message = Command(bin_dir, server.address).error("health", "--timeout=200ms")
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert "did not answer in time" in message
