"""Renders the Helm chart, and gives its pod the files that a kubelet would."""

import base64
import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from packaging_runtime import Workload
from packaging_tools import ROOT, attempt

CHART = ROOT / "deploy" / "helm" / "warpstring"

Values = Mapping[str, Any]

# The least that an installation needs.
SECURE: Values = {
    "image.repository": "registry.example.com:5000/warpstring",
    "auth.tokenSecret": "my-tokens",
    "tls.secret": "my-tls",
}


def helm(
    *arguments: str | Path, values: Values | None = None, kubeconfig: Path = Path(os.devnull)
) -> subprocess.CompletedProcess[str]:
    """`values` are by dotted path. Helm sees no cluster or setting of the user's."""
    tree: dict[str, Any] = {}
    for path, value in (values or {}).items():
        *parents, leaf = path.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    with tempfile.TemporaryDirectory() as home:
        return attempt(
            "helm",
            *arguments,
            *([] if values is None else ["--values=-"]),
            input=json.dumps(tree),
            env={"PATH": os.environ["PATH"], "HOME": home, "KUBECONFIG": str(kubeconfig)},
        )


class Release:
    """The objects that the chart renders from SECURE and these values."""

    def __init__(self, values: Values, name: str = "warpstring", chart: Path = CHART) -> None:
        result = helm("template", name, chart, "--namespace=strings", values={**SECURE, **values})
        assert result.returncode == 0, result.stderr
        self.objects = [found for found in yaml.safe_load_all(result.stdout) if found]
        self.deployment = self.get("Deployment")
        self.pod = self.deployment["spec"]["template"]
        self.container, *self.sidecars = self.pod["spec"]["containers"]

    def get(self, kind: str, suffix: str = "") -> Any:
        """The first object of this kind whose name ends so."""
        return next(
            found
            for found in self.objects
            if found["kind"] == kind and found["metadata"]["name"].endswith(suffix)
        )

    def workload(self, folder: Path, given: Mapping[str, Mapping[str, bytes]]) -> Workload:
        """`given` holds the operator's own Secrets and ConfigMaps. A second call updates files."""
        contents = dict(given)
        for found in self.objects:
            decode = base64.b64decode if found["kind"] == "Secret" else str.encode
            if "data" in found:
                data = {key: decode(text) for key, text in found["data"].items()}
                contents[found["metadata"]["name"]] = data
        for volume in self.pod["spec"].get("volumes", []):
            source = volume.get("secret") or volume["configMap"]
            files = contents[source.get("secretName") or source["name"]]
            if "items" in source:
                files = {item["path"]: files[item["key"]] for item in source["items"]}
            _project(folder / volume["name"], files)
        mounts = self.container.get("volumeMounts", [])
        return Workload(
            self.container["args"],
            {entry["name"]: entry["value"] for entry in self.container.get("env", [])},
            {mount["mountPath"]: folder / mount["name"] for mount in mounts},
        )


def _project(volume: Path, files: Mapping[str, bytes]) -> None:
    """As the kubelet does: each name links through `..data`, which is swapped in one step."""
    volume.mkdir(exist_ok=True)
    version = Path(tempfile.mkdtemp(prefix="..", dir=volume))
    for name, content in files.items():
        (version / name).write_bytes(content)
        (version / name).chmod(0o644)
    volume.chmod(0o755)
    version.chmod(0o755)
    (volume / "..data_tmp").symlink_to(version.name)
    (volume / "..data_tmp").replace(volume / "..data")
    for name in files:
        if not (volume / name).is_symlink():
            (volume / name).symlink_to(f"..data/{name}")
