"""The socket at which clients attach shared memory: its file, its refusals and its quotas."""

import contextlib
import os
import socket
import stat
import tempfile
from pathlib import Path

import pytest
from api import Client, failure, wait_for_metric
from server_process import wait_until
from shared_memory import (
    F_SEAL_GROW,
    F_SEAL_SHRINK,
    F_SEAL_WRITE,
    MFD_HUGETLB,
    Region,
    greet,
    memory_file,
)

GIB = 1 << 30


@pytest.fixture
def path():
    """Shorter than pytest's own folders, which may not fit in a socket's address."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/shm"


def open_files(server):
    """The kinds that a client can send, and sockets, by name."""
    names = []
    for link in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(link))
    return sorted(name for name in names if name.startswith(("/memfd:", "socket:", "pipe:")))


def refused(path, files, message=b"\x01"):
    connection, reply = greet(path, files, message)
    connection.close()
    for file in files:
        os.close(file)
    return reply == b""


def test_off_by_default(client):
    assert client.call("GetServerInfo").shm_socket == ""
    detail = failure("NOT_FOUND", client.call, "Hash", shared_output={"region": bytes(16)})
    assert detail.reason == "UNKNOWN_REGION" and "--shm-socket" in detail.message


def test_relative_path_and_default_limits(start_server, path, monkeypatch):
    monkeypatch.chdir(Path(path).parent)
    server = start_server("--shm-socket=shm", "--backend=cpu")
    with Client(server.address) as client:
        info = client.call("GetServerInfo")
    assert info.shm_socket == os.path.realpath(path)
    assert info.limits["max-shm-bytes"] == 8 * GIB
    assert info.limits["max-client-shm-bytes"] == 4 * GIB
    assert info.limits["max-shm-regions"] == 256
    with Region(path, 3 * GIB) as region, Region(path, 1) as other:
        assert len(region.id) == len(other.id) == 16 and region.id != other.id
        assert server.metrics().total("shm_bytes") == 3 * GIB + 1
        assert server.metrics().total("shm_regions") == 2


@pytest.mark.parametrize(
    ("flags", "mode"), [([], 0o600), (["--shm-access=group"], 0o660), (["--shm-access=all"], 0o666)]
)
def test_file_has_its_mode_and_goes_at_exit(start_server, path, flags, mode):
    server = start_server(f"--shm-socket={path}", *flags)
    assert stat.S_IMODE(os.stat(path).st_mode) == mode
    assert server.stop() == 0
    assert not os.path.exists(path)


def test_only_a_stale_socket_is_replaced(start_server, refused_start, path):
    Path(path).write_text("precious")
    status, log = refused_start(f"--shm-socket={path}")
    assert status == 1 and "--shm-socket: " in log and "File exists" in log
    assert Path(path).read_text() == "precious"
    os.unlink(path)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(path)
    start_server(f"--shm-socket={path}")
    status, log = refused_start(f"--shm-socket={path}")
    assert status == 1 and "Address already in use" in log
    with Region(path, 1) as region:
        assert region.id


def test_refusals_name_their_cause_and_leak_nothing(start_server, path):
    server = start_server(f"--shm-socket={path}")
    before = open_files(server)
    reader, writer = os.pipe()
    os.close(writer)
    write_sealed = memory_file(8, F_SEAL_SHRINK | F_SEAL_WRITE)
    cases = [
        ([memory_file(8, seals=0)], b"\x01", "not sealed against shrinking"),
        ([memory_file(8, seals=F_SEAL_GROW)], b"\x01", "not sealed against shrinking"),
        ([reader], b"\x01", "not a memfd"),
        ([memory_file(0)], b"\x01", "the file is empty"),
        ([write_sealed], b"\x01", "sealed against writing"),
        ([], b"\x01", "no descriptor"),
        ([memory_file(8), memory_file(8)], b"\x01", "several descriptors"),
        ([memory_file(8) for _ in range(9)], b"\x01", "several descriptors"),
        ([memory_file(8)], b"\x02", "not the single byte 1"),
        ([memory_file(8)], b"\x01\x01\x01", "not the single byte 1"),
        ([memory_file(2**62)], b"\x01", "--max-shm-bytes"),
    ]
    for files, message, cause in cases:
        assert refused(path, files, message), cause
        assert cause in server.log().splitlines()[-1]
    with Region(path, 8) as region:
        assert region.id
    wait_until(lambda: open_files(server) == before, "the descriptors are closed")
    wait_for_metric(server, 0, "shm_regions")
    assert "/memfd:test" not in Path(f"/proc/{server.process.pid}/maps").read_text()


def test_huge_pages_are_refused(start_server, path):
    try:
        file = memory_file(2 << 20, flags=MFD_HUGETLB)
    except OSError:
        pytest.skip("this kernel has no hugetlbfs")
    server = start_server(f"--shm-socket={path}")
    assert refused(path, [file])
    assert "MFD_HUGETLB" in server.log()


def test_refusals_cannot_flood_the_log(start_server, path):
    server = start_server(f"--shm-socket={path}")
    assert all(refused(path, []) for _ in range(500))
    assert 20 <= server.log().count("refused shared memory") < 200


def test_quota_is_free_again_as_soon_as_a_region_is_closed(start_server, path):
    server = start_server(f"--shm-socket={path}", "--max-shm-bytes=200")
    for _ in range(50):
        with Region(path, 100) as region, Region(path, 1) as extra:
            assert region.id and not extra.id
    assert "--max-client-shm-bytes" in server.log()
    wait_for_metric(server, 0, "shm_bytes")


def test_growing_the_file_does_not_grow_the_region(start_server, path):
    server = start_server(f"--shm-socket={path}")
    with Client(server.address) as client, Region(path, 8) as region:
        os.ftruncate(region.file, 1 << 20)
        detail = failure("INVALID_ARGUMENT", client.call, "Hash", shared_output=region.span(8, 8))
        assert detail.reason == "BAD_SPAN"
