"""Reads the Compose files with docker-compose, which needs no engine for that."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from packaging_runtime import Workload
from packaging_tools import ROOT, run


class Project:
    """A copy of deploy/, as in a fresh clone after make-secrets."""

    def __init__(self, folder: Path) -> None:
        private = shutil.ignore_patterns("secrets", ".env")
        shutil.copytree(ROOT / "deploy", folder / "deploy", ignore=private)
        shutil.copy(ROOT / "Dockerfile", folder)
        self.folder = folder / "deploy" / "compose"
        self.secrets = self.folder / "secrets"
        run(self.folder / "make-secrets", umask=0o077)

    def config(self, *overlays: str, **variables: str) -> Any:
        files = ["compose.yaml", *(f"compose.{overlay}.yaml" for overlay in overlays)]
        output = run(
            *("docker-compose", *(f"--file={file}" for file in files), "config", "--format=json"),
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables},
        )
        return json.loads(output)

    def workload(self, *overlays: str) -> Workload:
        server = self.config(*overlays)["services"]["server"]
        return Workload(server.get("command") or [], server["environment"], bind_mounts(server))


def bind_mounts(service: Any) -> dict[str, Path]:
    volumes = service["volumes"]
    return {each["target"]: Path(each["source"]) for each in volumes if each["type"] == "bind"}
