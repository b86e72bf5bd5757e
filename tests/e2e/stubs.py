"""Generates Python stubs from proto/: python3 stubs.py FOLDER [PROTOC GRPC_PYTHON_PLUGIN]."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

PROTO_ROOT = Path(__file__).resolve().parents[2] / "proto"

# Stubs refuse a protobuf runtime older than their protoc. Ours use no feature since 3.20, and
# must run on machines whose Python we do not choose.
_VERSION_CHECK = re.compile(
    r"^from google.protobuf import runtime_version .*?\n|^_runtime_version\.Validate.*?^\)\n",
    re.MULTILINE | re.DOTALL,
)


def generate(folder: Path, protoc: str = "protoc", plugin: str = "grpc_python_plugin") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [
            protoc,
            f"--proto_path={PROTO_ROOT}",
            f"--python_out={folder}",
            f"--grpc_python_out={folder}",
            f"--plugin=protoc-gen-grpc_python={shutil.which(plugin) or plugin}",
            *sorted(map(str, PROTO_ROOT.rglob("*.proto"))),
        ],
        check=True,
    )
    for module in folder.rglob("*_pb2.py"):
        module.write_text(_VERSION_CHECK.sub("", module.read_text()))


if __name__ == "__main__":
    generate(Path(sys.argv[1]), *sys.argv[2:])
