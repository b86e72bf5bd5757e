"""Starts the server as a container's description says: from the build, or inside the image."""

import json
import os
import re
import shutil
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from packaging_tools import ROOT, attempt, run, wait_until
from server_process import PATIENCE_SECONDS, clean_environment

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Workload:
    """What Compose or Kubernetes adds to the image. `mounts` is by path in the container."""

    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    mounts: dict[str, Path] = field(default_factory=dict)


@dataclass
class Container:
    """A place to run programs: `prefix` goes before each command."""

    prefix: list[str]
    server_command: list[str]
    environment: dict[str, str]

    def execute(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return attempt(*self.prefix, *command, env=self.environment, input=stdin)

    @contextmanager
    def serve(self, log_path: Path, stop: bool = True) -> Iterator["Serving"]:
        """Starts the server, which must later end cleanly on SIGTERM. Without `stop`, kills it."""
        command = [*self.prefix, *self.server_command]
        with (
            log_path.open("wb") as log,
            subprocess.Popen(command, stderr=log, env=self.environment) as process,
        ):
            try:
                yield Serving(process, log_path)
                if stop:
                    process.terminate()
                    assert process.wait(PATIENCE_SECONDS) == 0, log_path.read_text()
            finally:
                process.kill()


class Serving:
    def __init__(self, process: "subprocess.Popen[bytes]", log_path: Path) -> None:
        self.process = process
        self.log = log_path.read_text
        wait_until(
            lambda: process.poll() is not None or re.search(r'\] ready\n|"ready"', self.log()),
            self.log,
        )
        assert process.poll() is None, self.log()
        self.port = self._port("gRPC")
        self.metrics_port = self._port("metrics")

    def _port(self, name: str) -> int:
        return int(re.findall(rf'serving {name} on [^\s"]+:(\d+)', self.log())[0])

    def status(self, path: str) -> int:
        try:
            with _DIRECT.open(f"http://127.0.0.1:{self.metrics_port}{path}", timeout=30) as page:
                return page.status
        except urllib.error.HTTPError as error:
            with error:
                return error.code


class Build:
    """Stands in for the image: paths lead to the mounts' sources, and ports are free and local."""

    def __init__(self, bin_dir: Path) -> None:
        self._bin_dir = bin_dir
        dockerfile = (ROOT / "Dockerfile").read_text()
        self._environment = dict(re.findall(r"(WARPSTRING_\w*LISTEN)=(\S+)", dockerfile))

    @contextmanager
    def create(self, workload: Workload) -> Iterator[Container]:
        def localize(text: str) -> str:
            for target, source in workload.mounts.items():
                text = re.sub(rf"(?:^|(?<==)){re.escape(target)}(?=/|$)", str(source), text)
            return re.sub(r"0\.0\.0\.0:\d+$", "127.0.0.1:0", text)

        variables = self._environment | workload.environment
        yield Container(
            [],
            [str(self._bin_dir / "warpstring-server"), *map(localize, workload.arguments)],
            clean_environment() | {name: localize(value) for name, value in variables.items()},
        )


class Image:
    """An image in buildah's store. Its containers need root, and a network of their own."""

    def __init__(self, name: str) -> None:
        self.config = json.loads(run("buildah", "inspect", "--type=image", name))["Docker"][
            "config"
        ]
        self._name = run("buildah", "from", "--pull-never", name).strip()
        self.root = Path(run("buildah", "mount", self._name).strip())

    def remove(self) -> None:
        run("buildah", "rm", self._name)

    @contextmanager
    def create(self, workload: Workload) -> Iterator[Container]:
        """Runs as the image's user, without privileges, and with every mount read-only."""
        devices = {path: Path(path) for path in ("/dev/null", "/dev/urandom")}
        mounts = {"/proc": Path("/proc"), **devices, **workload.mounts}
        for target, source in mounts.items():
            point = self.root / target.lstrip("/")
            point.mkdir(parents=True, exist_ok=True) if source.is_dir() else point.touch()
        with ExitStack() as stack:
            for target, source in {"/": self.root, **mounts}.items():
                point = self.root / target.lstrip("/")
                run("mount", "--bind", "--read-only", source, point)
                stack.callback(run, "umount", "--lazy", point)
            setpriv, chroot = _find(["setpriv", "chroot"])
            user = f"--userspec={self.config['User']}"
            yield Container(
                [setpriv, "--no-new-privs", chroot, user, "--groups=", str(self.root)],
                [*self.config["Entrypoint"], *workload.arguments],
                dict(entry.split("=", 1) for entry in self.config["Env"]) | workload.environment,
            )


def _find(programs: Sequence[str]) -> list[str]:
    """By this process's PATH rather than the container's."""
    return [shutil.which(program) or program for program in programs]


@contextmanager
def open_image() -> Iterator[Image]:
    """The image that scripts/test-image has built."""
    image = Image(os.environ["WARPSTRING_IMAGE"])
    try:
        yield image
    finally:
        image.remove()
