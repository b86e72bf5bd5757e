"""The real server, with the arguments, variables and files that Compose and the chart give it.

scripts/test-image runs these again inside the image, where no path or port is rewritten.
"""

import json
import os
import secrets
from contextlib import ExitStack

import grpc
import pytest
from api import SERVICE, pb
from packaging_chart import CHART, Release
from packaging_compose import Project
from packaging_runtime import Build, open_image
from packaging_tools import make_certificate, wait_until
from server_process import PATIENCE_SECONDS

NAME = "warpstring-headless.strings.svc"
CPU = {"gpu.enabled": False, "drain.delaySeconds": 0}


@pytest.fixture(scope="module")
def runtime(bin_dir):
    if "WARPSTRING_IMAGE" in os.environ:
        with open_image() as image:
            yield image
    else:
        yield Build(bin_dir)


@pytest.fixture
def serve(runtime, tmp_path):
    with ExitStack() as stack:

        def start(workload):
            container = stack.enter_context(runtime.create(workload))
            return stack.enter_context(container.serve(tmp_path / "server.log"))

        yield start


def search(server, patterns=None, token=None, tls=(), name=NAME):
    """Where a new connection finds the patterns in `a warp`, or the name of its error."""
    address = f"127.0.0.1:{server.port}"
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    if tls:
        options.append(("grpc.ssl_target_name_override", name))
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(*tls), options)
    else:
        channel = grpc.insecure_channel(address, options)
    request = pb.SearchRequest(
        input=pb.Rows(texts=["a warp"]), patterns=patterns or {"literals": ["warp"]}
    )
    with channel:
        try:
            reply = channel.unary_unary(f"/{SERVICE}/Search")(
                request.SerializeToString(),
                metadata=[("authorization", f"Bearer {token}")] if token else [],
                timeout=PATIENCE_SECONDS,
            )
        except grpc.RpcError as error:
            return error.code().name
    return list(pb.SearchResponse.FromString(reply).starts)


@pytest.mark.parametrize("overlays", [(), ("tls",)], ids=["plain", "tls"])
def test_compose_comes_up_authenticated(serve, tmp_path, overlays):
    project = Project(tmp_path)
    server = serve(project.workload(*overlays))
    tokens = project.secrets / "server/tokens"
    token = tokens.read_text().strip()
    access = {"name": "localhost"}
    if overlays:
        access["tls"] = [(project.secrets / "server/tls.crt").read_bytes()]
        assert search(server, token=token) == "UNAVAILABLE"
    assert search(server, **access) == "UNAUTHENTICATED"
    assert search(server, {"name": "example"}, token, **access) == [2]
    assert server.status("/metrics") == 200

    second = secrets.token_hex()
    tokens.write_text(f"{token}\n{second}\n")
    wait_until(lambda: search(server, token=second, **access) == [2], server.log)


def test_the_gpu_settings_insist_on_a_gpu(runtime, tmp_path):
    pod = Release({"auth.tokenSecret": "", "auth.clientCaSecret": "my-tls"})
    certificate, key = make_certificate(tmp_path, NAME)
    given = {"my-tls": {"tls.crt": certificate, "tls.key": key, "ca.crt": certificate}}
    for workload in (Project(tmp_path).workload("gpu"), pod.workload(tmp_path, given)):
        workload.environment["CUDA_VISIBLE_DEVICES"] = ""
        with runtime.create(workload) as container:
            result = container.execute(*container.server_command)
        assert result.returncode == 1 and "cuda" in result.stderr.lower(), result.stderr


def test_the_pod_follows_its_secrets_and_patterns_without_a_restart(serve, tmp_path):
    def project(version, literal):
        (tmp_path / version).mkdir()
        certificate, key = make_certificate(tmp_path / version, NAME)
        client_certificate, client_key = make_certificate(tmp_path / version, "client")
        token = secrets.token_hex()
        values = {
            **CPU,
            "auth.tokenSecret": "",
            "auth.tokens": [secrets.token_hex(), token],
            "auth.clientCaSecret": "my-ca",
            "auth.clientCaKey": "clients.pem",
            "patterns.sets": {
                "words": {"literals": [literal, '"{{ é }}\\\n'], "labels": ["a", "b"]}
            },
        }
        given = {
            "my-tls": {"tls.crt": certificate, "tls.key": key},
            "my-ca": {"clients.pem": client_certificate},
        }
        workload = Release(values).workload(tmp_path, given)
        return workload, token, [certificate, client_key, client_certificate]

    words = {"name": "words"}
    workload, old_token, old_tls = project("old", "warp")
    server = serve(workload)
    assert search(server, words, old_token, old_tls) == [2]
    assert search(server, words, None, old_tls) == "UNAUTHENTICATED"
    assert search(server, words, old_token, old_tls[:1]) == "UNAUTHENTICATED"

    _, token, tls = project("new", "a w")
    wait_until(lambda: search(server, words, token, tls) == [0], server.log)
    assert search(server, words, old_token, tls) == "UNAUTHENTICATED"
    assert all(json.loads(line) for line in server.log().splitlines())


def test_the_probes_need_no_credentials_and_a_drain_fails_only_readiness(runtime, tmp_path):
    release = Release({**CPU, "drain.seconds": 3600, "drain.delaySeconds": 3000})
    certificate, key = make_certificate(tmp_path, NAME)
    token = secrets.token_hex()
    given = {
        "my-tls": {"tls.crt": certificate, "tls.key": key},
        "my-tokens": {"tokens": token.encode()},
    }

    def probe(name):
        return server.status(release.container[f"{name}Probe"]["httpGet"]["path"])

    with (
        runtime.create(release.workload(tmp_path, given)) as container,
        container.serve(tmp_path / "server.log", stop=False) as server,
    ):
        assert [probe(name) for name in ("startup", "readiness", "liveness")] == [200] * 3
        server.process.terminate()
        wait_until(lambda: probe("readiness") == 503, server.log)
        assert probe("liveness") == 200
        assert search(server, token=token, tls=[certificate]) == [2]


def test_the_server_takes_every_flag_of_the_schema(serve, tmp_path):
    schema = json.loads((CHART / "values.schema.json").read_text())
    rules = schema["properties"]["server"]["properties"]["flags"]["properties"]
    flags = {flag: 64 << 20 if "$ref" in rule else 2 for flag, rule in rules.items()}
    values = {
        **CPU,
        "auth.tokenSecret": "",
        "auth.allowUnauthenticated": True,
        "tls.secret": "",
        "tls.allowPlaintext": True,
        "patterns.configMap": "mine",
        "server.logFormat": "text",
        "server.maxConnectionAgeSeconds": 0,
        "server.flags": flags | {"max-row-bytes": "1MiB", "max-receive-bytes": "128MiB"},
    }
    given = {"mine": {"own.json": b'{"literals": ["arp"]}'}}
    server = serve(Release(values).workload(tmp_path, given))
    assert search(server, {"name": "own"}) == [3]
