"""A real kube-apiserver and etcd on loopback. There is no node, so no pod ever runs."""

import json
import secrets
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from packaging_tools import make_certificate, wait_until
from server_process import PATIENCE_SECONDS

NAMESPACE = "strings"


def _record(**fields: Any) -> Any:
    return {"type": "object", "properties": fields}


def _list(**fields: Any) -> Any:
    return {"type": "array", "items": _record(**fields)}


_TEXT = {"type": "string"}
_MAP = {"type": "object", "additionalProperties": _TEXT}

# The part of the Prometheus Operator's kinds that the chart may use.
_CUSTOM_KINDS = {
    "ServiceMonitor": _record(
        selector=_record(matchLabels=_MAP),
        endpoints=_list(
            port=_TEXT,
            path=_TEXT,
            interval=_TEXT,
            relabelings=_list(action=_TEXT, targetLabel=_TEXT, replacement=_TEXT),
        ),
    ),
    "PrometheusRule": _record(
        groups=_list(
            name=_TEXT,
            interval=_TEXT,
            rules=_list(
                **dict.fromkeys(["alert", "record", "expr", "for"], _TEXT),
                labels=_MAP,
                annotations=_MAP,
            ),
        )
    ),
}


class Cluster:
    def __init__(self, folder: Path, port: int, token: str) -> None:
        self._url = f"https://localhost:{port}"
        self._token = token
        authority = str(folder / "localhost.crt")
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority)),
        )
        cluster = {"server": self._url, "certificate-authority": authority}
        context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def request(self, path: str, body: Any = None) -> tuple[int, str, list[str]]:
        """The status, text and warnings of a GET or, with a body, a POST."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._url + path, data, headers)
        try:
            reply = self._opener.open(request, timeout=PATIENCE_SECONDS)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode(), reply.headers.get_all("Warning", [])

    def objections(self, manifest: Any) -> list[str]:
        """The errors and warnings of creating this object, in a strict dry run."""
        version = manifest["apiVersion"]
        plural = (manifest["kind"].lower() + "s").replace("policys", "policies")
        group = "/api/v1" if version == "v1" else f"/apis/{version}"
        status, text, warnings = self.request(
            f"{group}/namespaces/{NAMESPACE}/{plural}?dryRun=All&fieldValidation=Strict", manifest
        )
        return warnings + ([] if status == 201 else [text])

    def create(self, path: str, manifest: Any) -> None:
        status, text, _ = self.request(path, manifest)
        assert status == 201, text

    def serves(self, path: str) -> bool:
        try:
            return self.request(path)[0] == 200
        except OSError:
            return False


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def _add_custom_kind(cluster: Cluster, kind: str, spec: Any) -> None:
    group, plural = "monitoring.coreos.com", kind.lower() + "s"
    schema = {"openAPIV3Schema": _record(spec=spec)}
    cluster.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        {
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
            },
        },
    )
    wait_until(lambda: cluster.serves(f"/apis/{group}/v1/{plural}"), lambda: f"no {kind}")


@contextmanager
def start_cluster(folder: Path) -> Iterator[Cluster]:
    """NAMESPACE enforces the restricted Pod Security level."""
    etcd_port, peer_port, port = _free_ports(3)
    etcd, peer = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    token = secrets.token_hex()
    (folder / "users.csv").write_text(f"{token},test,test,system:masters\n")
    make_certificate(folder, "localhost")
    commands = [
        [
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ],
        [
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--tls-cert-file=localhost.crt",
            "--tls-private-key-file=localhost.key",
            "--token-auth-file=users.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            "--service-account-key-file=localhost.crt",
            "--service-account-signing-key-file=localhost.key",
            # These look up objects that a controller or the cluster's owner would have made.
            "--disable-admission-plugins=ServiceAccount,Priority,RuntimeClass",
        ],
    ]
    log_path = folder / "log"
    with ExitStack() as stack:
        log = stack.enter_context(log_path.open("wb"))
        processes = []
        for command in commands:
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        cluster = Cluster(folder, port, token)

        def ready() -> bool:
            assert all(each.poll() is None for each in processes), log_path.read_text()[-4000:]
            return cluster.serves("/readyz")

        wait_until(ready, lambda: log_path.read_text()[-4000:])
        labels = {
            f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
        }
        cluster.create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": labels}})
        for kind, spec in _CUSTOM_KINDS.items():
            _add_custom_kind(cluster, kind, spec)
        yield cluster
