"""The command through shared memory, and its way back to gRPC."""

import random
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from command_process import BOM, Command, assert_same
from server_process import Server, wait_until

MIB = 1 << 20
UPPER = ["transform", "--step=upper=ascii"]
# With this limit, only shared memory can carry LONG_LINE.
NARROW_GRPC = "--max-request-bytes=256KiB"
LONG_LINE = b"x" * MIB + b"\n"
# Enough for the command to attach.
WARM_UP = (b"w" * 1023 + b"\n") * (10 << 10)


@pytest.fixture(scope="module")
def text() -> bytes:
    generator = random.Random(4)
    lines = [generator.randbytes(generator.randrange(200)).hex().encode() for _ in range(2000)]
    endings = [b"\n", b"\n", b"\r\n"]
    return b"".join(generator.choice(lines) + generator.choice(endings) for _ in range(100_000))


def test_answers_equal_those_through_grpc_and_of_grep(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path, text: bytes
) -> None:
    command = Command(bin_dir, start_server(f"--shm-socket={tmp_path}/shm").address)
    path = tmp_path / "in"
    path.write_bytes(BOM + text + b"y" * (3 * MIB) + b"\nabc at the end")
    assert_same(command.output(*UPPER, path), path.read_bytes().upper())
    for flags in ["-Fnb", "-Fnbo", "-Fvc"]:
        words = [flags, "-e", "abc", "-e", "0000", str(path)]
        grep = subprocess.run(["grep", "-a", *words], capture_output=True, env={"LC_ALL": "C"})
        assert_same(command.output("search", *words), grep.stdout, flags)
    for words in [["hash", "--json"], ["windows", "--window-bytes=390", "--step=lower=ascii"]]:
        lines = text + text[: 4 * MIB]
        expected = command.output(*words, "--no-shm", stdin=lines)
        assert_same(command.output(*words, stdin=lines), expected, words)


def test_standard_input_is_read_from_where_it_stands(
    bin_dir: Path, server: Server, tmp_path: Path, text: bytes
) -> None:
    path = tmp_path / "in"
    path.write_bytes(b"header\n" + text)
    command = Command(bin_dir, server.address)
    with path.open("rb", buffering=0) as source, (tmp_path / "out").open("wb") as output:
        source.seek(len(b"header\n"))
        with command.start("search", "-Fnb", "abc", stdin=source, stdout=output) as running:
            assert running.wait() == (0, "")
    expected = command.output("search", "-Fnb", "abc", stdin=text)
    assert_same((tmp_path / "out").read_bytes(), expected)


def test_a_bad_line_is_named(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path
) -> None:
    command = Command(bin_dir, start_server(f"--shm-socket={tmp_path}/shm").address)
    path = tmp_path / "in"
    good = (b"41" * 500 + b"\n") * 15_000
    path.write_bytes(good + b"4x\n" + good + b"x\n")
    message = command.error(
        "transform", "--step=decode=hex", path, output=good.replace(b"41", b"A")
    )
    assert f"{path}:15001: " in message


def test_it_is_used_unless_turned_off(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path
) -> None:
    server = start_server(f"--shm-socket={tmp_path}/shm", NARROW_GRPC)
    command = Command(bin_dir, server.address)
    output = tmp_path / "out"
    for flags, status in [([], 0), (["--no-shm"], 2)]:
        with output.open("wb") as out, command.start(*UPPER, *flags, stdout=out) as running:
            running.send(WARM_UP)
            wait_until(lambda: output.stat().st_size == len(WARM_UP), "the warm-up is written")
            running.send(LONG_LINE)
            assert running.process.stdin is not None
            running.process.stdin.close()
            assert running.wait()[0] == status


def test_a_restarted_server_gets_regions_again(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path
) -> None:
    flags = [f"--listen=unix:{tmp_path}/s", f"--shm-socket={tmp_path}/shm", NARROW_GRPC]
    server = start_server(*flags)
    with Command(bin_dir, server.address).start("search", "-Fno", "hit") as running:
        running.send(WARM_UP + b"hit\n")
        assert running.receive() == b"10241:hit\n"
        server.process.kill()
        server.process.wait()
        start_server(*flags)
        running.send(b"hit" + LONG_LINE)
        assert running.receive() == b"10242:hit\n"


def test_whatever_fails_falls_back(
    bin_dir: Path, start_server: Callable[..., Server], tmp_path: Path, text: bytes
) -> None:
    first = start_server(f"--shm-socket={tmp_path}/first")
    second = start_server(f"--shm-socket={tmp_path}/second", "--max-shm-bytes=1MiB")
    both = f"{first.address},{second.address}"
    for address, flags, reason in [
        (first.address, [f"--shm-socket={tmp_path}/missing"], "cannot connect"),
        (second.address, [], "refused the region"),
        (second.address, [f"--shm-socket={tmp_path}/first"], "belongs to another server"),
        (both, [], "several servers"),
    ]:
        command = Command(bin_dir, address)
        (info,) = command.records("info", *flags)
        assert info["transport"] == "grpc" and reason in info["no_shm"]
        assert_same(command.output(*UPPER, *flags, stdin=text), text.upper(), reason)
    told = Command(bin_dir, both).output(*UPPER, f"--shm-socket={tmp_path}/first", stdin=text)
    assert_same(told, text.upper())


def test_info_names_the_transport(
    bin_dir: Path, server: Server, start_server: Callable[..., Server], tmp_path: Path
) -> None:
    plain = Command(bin_dir, server.address).output("info").decode()
    assert "transport: gRPC (no shared memory: the server was started without --shm-s" in plain

    command = Command(bin_dir, start_server(f"--shm-socket={tmp_path}/shm").address)
    assert f"transport: shared memory ({tmp_path}/shm)\n" in command.output("info").decode()
    assert "turned off" in command.records("info", "--no-shm")[0]["no_shm"]

    link = tmp_path / "link"
    link.symlink_to(tmp_path / "shm")
    command.environment["WARPSTRING_SHM_SOCKET"] = str(link)
    (info,) = command.records("info")
    assert (info["transport"], info["shm_socket"]) == ("shm", str(link))
    command.environment["WARPSTRING_CLIENT_SHM"] = "false"
    assert command.records("info")[0]["transport"] == "grpc"
    assert command.records("info", f"--shm-socket={link}")[0]["transport"] == "shm"
    command.environment["WARPSTRING_CLIENT_SHM"] = "perhaps"
    assert "WARPSTRING_CLIENT_SHM must be" in command.error("info")
