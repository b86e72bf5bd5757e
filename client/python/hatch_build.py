"""Compiles proto/ into the descriptors that the package makes its messages from."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DESCRIPTORS = "src/warpstring/api.binpb"


class DescriptorHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        build_data["artifacts"].append(DESCRIPTORS)
        if (root / "PKG-INFO").exists():  # A source distribution, which holds them already.
            return
        protos = root.parents[1] / "proto"
        if not protos.is_dir():
            raise FileNotFoundError(f"there is no {protos}: build from a whole checkout")
        # Relative names, as protoc would take a colon in a path for a separator.
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
        command += [f"--descriptor_set_out={root / DESCRIPTORS}"]
        subprocess.run([*command, "warpstring/v1/string_service.proto"], cwd=protos, check=True)
