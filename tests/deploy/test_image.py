"""The built image. Only scripts/test-image runs these."""

import os
import re
import secrets
from collections import Counter
from pathlib import Path

import pytest
from packaging_runtime import Workload, open_image
from packaging_tools import make_certificate, run

MAX_BYTES = 250_000_000
ARCHITECTURES = os.environ.get(
    "WARPSTRING_IMAGE_ARCHITECTURES", "75-real;80-real;86-real;89-real;90-real;100-real;120"
)
BUILD_TOOL = re.compile(
    r"(.*-)?(cc|c\+\+|gcc|g\+\+|clang|cc1|cc1plus|nvcc|ptxas|as|ld|make|cmake|ninja|micromamba)"
    r"(-[\d.]+)?"
)


@pytest.fixture(scope="module")
def image():
    with open_image() as opened:
        yield opened


def test_size(image, capsys):
    total, ours = (
        int(run("du", "--summarize", "--bytes", path).split()[0])
        for path in (image.root, image.root / "opt/warpstring")
    )
    with capsys.disabled():
        print(f"\nThe image is {total / 1e6:.0f} MB unpacked, {ours / 1e6:.0f} MB of it Warpstring")
    assert total < MAX_BYTES


def test_there_is_no_compiler_and_no_source(image):
    files = [Path(folder, name) for folder, _, names in os.walk(image.root) for name in names]
    programs = [path for path in files if path.lstat().st_mode & 0o111]
    assert "warpstring-server" in [path.name for path in programs]
    assert [path for path in programs if BUILD_TOOL.fullmatch(path.name)] == []
    assert [path for path in files if path.suffix in (".cc", ".cu", ".h", ".a", ".o")] == []


def test_every_kernel_has_machine_code_for_every_architecture(image):
    def count(option):
        listing = run("cuobjdump", option, image.root / "opt/warpstring/bin/warpstring-server")
        return Counter(re.findall(r"\.sm_(\d+)\.", listing))

    def wanted(but):
        return {each.split("-")[0] for each in ARCHITECTURES.split(";") if not each.endswith(but)}

    machine_code = count("--list-elf")
    assert set(machine_code) == wanted(but="-virtual")
    assert len(set(machine_code.values())) == 1, machine_code
    assert set(count("--list-ptx")) == wanted(but="-real")


def test_it_will_not_serve_without_authentication(image):
    with image.create(Workload()) as container:
        result = container.execute(*container.server_command)
    assert result.returncode == 2 and "--allow-unauthenticated" in result.stderr


def test_it_serves_on_the_cpu_unprivileged_from_a_read_only_root(image, tmp_path):
    folder = tmp_path / "secrets"
    folder.mkdir()
    token = secrets.token_hex()
    (folder / "tokens").write_text(token)
    make_certificate(folder, "localhost")
    run("chmod", "-R", "a+rX", folder)
    # Flags, which the health check does not see.
    flags = ["--token-file=/s/tokens", "--tls-cert=/s/localhost.crt", "--tls-key=/s/localhost.key"]
    kind, *health_check = image.config["Healthcheck"]["Test"]
    assert kind == "CMD"

    with image.create(Workload(flags, mounts={"/s": folder})) as container:
        assert "Read-only file system" in container.execute("touch", "/tmp/file").stderr
        assert container.execute(*health_check).returncode == 1
        with container.serve(tmp_path / "server.log") as server:
            assert container.execute(*health_check).returncode == 0
            ports = {f"{server.port}/tcp", f"{server.metrics_port}/tcp"}
            assert set(image.config["ExposedPorts"]) == ports
            status = Path(f"/proc/{server.process.pid}/status").read_text()
            assert "Uid:\t65532\t65532\t" in status and "CapEff:\t" + "0" * 16 in status

            command = ["warpstring", "transform", "--step=add-bytes=1", "--server=localhost:50051"]
            command += ["--tls-ca=/s/localhost.crt"]
            called = container.execute(*command, "--token-file=/s/tokens", stdin="string0\n")
            assert (called.stdout, called.stderr) == ("tusjoh1\n", "")
            refused = container.execute(*command, stdin="string0\n")
            assert refused.returncode == 2 and "token" in refused.stderr
        assert token not in server.log()
