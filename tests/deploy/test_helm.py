"""The chart: what it renders, what it refuses, and what a real API server makes of it."""

import itertools
import json
import re

import pytest
import yaml
from api import pb
from packaging_chart import CHART, SECURE, Release, helm
from packaging_cluster import NAMESPACE, start_cluster
from packaging_tools import ROOT, attempt, run

TOKEN = "0123456789abcdef0123456789abcdef"
PLAINTEXT = {"tls.secret": "", "tls.allowPlaintext": True}
OPEN = {**PLAINTEXT, "auth.tokenSecret": "", "auth.allowUnauthenticated": True}
INLINE_TOKENS = {"auth.tokenSecret": "", "auth.tokens": [TOKEN]}
MONITORED = {
    f"monitoring.{part}.enabled": True for part in ("serviceMonitor", "rules", "dashboard")
}
SIDECAR = {
    "name": "indexer",
    "image": "registry.example.com/indexer:1",
    "volumeMounts": [{"name": "tokens", "mountPath": "/tokens"}],
    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
}
SHARED_IN_POD = {"sharedMemory.enabled": True, "sidecars": [SIDECAR]}
SHARED_ON_NODE = {
    "sharedMemory.enabled": True,
    "sharedMemory.hostPath": "/var/lib/warpstring",
    "service.internalTrafficPolicy": "Local",
}
EVERYTHING = {
    **MONITORED,
    **INLINE_TOKENS,
    "auth.clientCaSecret": "my-ca",
    "autoscaling.enabled": True,
    "networkPolicy.enabled": True,
    "patterns.sets": {"words": {"regexes": ["a+"], "labels": ["run"], "ignore_case": True}},
}

ACCESS = {
    "tokens": {},
    "inline-tokens": {**INLINE_TOKENS, **PLAINTEXT},
    "certificates": {"auth.tokenSecret": "", "auth.clientCaSecret": "my-tls"},
    "open": OPEN,
}
SHAPES = {
    "gpu": {},
    "cpu": {"gpu.enabled": False, "patterns.configMap": "my-patterns", "replicas": 1},
    "scaled": {**MONITORED, "autoscaling.enabled": True, "networkPolicy.enabled": True},
}
CASES = {
    **{f"{a}-{s}": ACCESS[a] | SHAPES[s] for a, s in itertools.product(ACCESS, SHAPES)},
    "everything": EVERYTHING,
    "sidecar": SHARED_IN_POD,
    "balancer": {
        "service.type": "LoadBalancer",
        "service.port": 443,
        "service.annotations": {"example.com/internal": "true"},
    },
    "least": {
        "replicas": 0,
        "resources": {"requests": None, "limits": None},
        "disruptionBudget.enabled": False,
        "networkPolicy": {"enabled": True, "clients": [], "scrapers": []},
        "podSecurityContext": {"runAsUser": None, "runAsGroup": None},
    },
    "names-like-numbers": {"image.tag": "1.10", "tls.secret": "1", "auth.tokenKey": "true"},
    "placed": {
        "image.digest": "sha256:" + "0" * 64,
        "image.pullSecrets": ["registry"],
        "gpu.resource": "nvidia.com/mig-1g.10gb",
        "gpu.runtimeClassName": "nvidia",
        "server.host": "[::]",
        "server.extraEnv": [{"name": "CUDA_MODULE_LOADING", "value": "EAGER"}],
        "disruptionBudget.maxUnavailable": "25%",
        "strategy": {"type": "Recreate"},
        "nodeSelector": {"pool": "gpu"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [
            {
                "maxSkew": 1,
                "topologyKey": "topology.kubernetes.io/zone",
                "whenUnsatisfiable": "DoNotSchedule",
                "labelSelector": {"matchLabels": {"team": "search"}},
            }
        ],
        "priorityClassName": "high",
        "serviceAccountName": "strings",
        "podLabels": {"team": "search", "app.kubernetes.io/name": "not-the-selector"},
        "podAnnotations": {"note": 'a: "b"\n{{ c }}'},
    },
}

REFUSED = [
    ({"image.repository": ""}, "set image.repository"),
    ({"image.repository": "example.com/warpstring:1"}, "/image/repository"),
    ({"auth.tokenSecret": ""}, "say who may call"),
    ({"auth.allowUnauthenticated": True}, "contradicts the tokens"),
    ({**OPEN, "auth.allowUnauthenticated": "false"}, "/auth/allowUnauthenticated"),
    ({"auth.tokens": [TOKEN]}, "not both"),
    ({**INLINE_TOKENS, "auth.tokens": [""]}, "/auth/tokens/0"),
    ({**INLINE_TOKENS, "auth.tokens": [f"{TOKEN}\nx"]}, "/auth/tokens/0"),
    ({"tls.secret": ""}, "set tls.secret"),
    ({"tls.allowPlaintext": True}, "contradicts tls.secret"),
    ({**PLAINTEXT, "auth.clientCaSecret": "my-ca"}, "needs tls.secret"),
    ({**PLAINTEXT, "service.type": "NodePort"}, "beyond the cluster"),
    (
        {"auth.tokenSecret": "", "auth.allowUnauthenticated": True, "service.type": "LoadBalancer"},
        "beyond the cluster",
    ),
    ({"patterns.sets": {"a": {"literals": ["a"]}}, "patterns.configMap": "b"}, "not both"),
    ({"patterns.sets": {"a": {"literal": ["a"]}}}, "'literal' not allowed"),
    ({"patterns.sets": {"a": {"literals": [404]}}}, "/patterns/sets/a/literals/0"),
    ({"patterns.sets": {"a": {"literals": ["a"], "labels": ["b", "c"]}}}, "one label for each"),
    ({"patterns.sets": {"a": {"regexes": ["a+"], "labels": ["b", "c"]}}}, "one label for each"),
    ({"patterns.sets": {"a/b": {"literals": ["a"]}}}, "a/b"),
    ({"gpu.enabled": False, "server.backend": "cuda"}, "needs gpu.enabled"),
    ({"server.backend": "cpu"}, "leave a GPU idle"),
    ({"drain.seconds": 5}, "less than drain.seconds"),
    ({"autoscaling.enabled": True, "autoscaling.minReplicas": 9}, "must not exceed"),
    (
        {"autoscaling.enabled": True, "server.flags": {"max-batch-delay-us": 20_000}},
        "must exceed max-batch-delay-us",
    ),
    ({"disruptionBudget.maxUnavailable": 0}, "/disruptionBudget/maxUnavailable"),
    ({"server.flags": {"max-queue-byte": "1GiB"}}, "'max-queue-byte' not allowed"),
    ({"server.flags": {"max-queue-bytes": "1Gi"}}, "/server/flags/max-queue-bytes"),
    ({"server.flags": {"max-row-bytes": "2GB"}}, "max-row-bytes must be from 8B to 1GiB"),
    (
        {"server.flags": {"max-request-bytes": "1MiB", "max-queue-bytes": 1_000_000}},
        "must not exceed max-queue-bytes",
    ),
    ({"server.extraArgs": ["--allow-unauthenticated"]}, "must not hold --allow-unauthenticated"),
    ({"server.extraArgs": ["--drain-seconds=99"]}, "must not hold --drain-seconds"),
    ({"server.extraEnv": [{"name": "WARPSTRING_LISTEN"}]}, "must not hold WARPSTRING_LISTEN"),
    ({"sharedMemory.enabled": True}, "nobody could reach"),
    ({"sharedMemory.hostPath": "/run/a"}, "needs sharedMemory.enabled"),
    ({**SHARED_ON_NODE, "sharedMemory.hostPath": "/"}, "/sharedMemory/hostPath"),
    ({"sidecars": [{**SIDECAR, "name": "server"}]}, "cannot be named server"),
    ({"server.extraArgs": ["--shm-socket=/a"]}, "must not hold --shm-socket"),
    ({"replicaCount": 3}, "'replicaCount' not allowed"),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def default():
    return Release({})


@pytest.fixture(scope="module")
def full():
    return Release(EVERYTHING)


def objections(cluster, release):
    """The Pod is there because Pod Security only warns of a Deployment."""
    metadata = {"name": "replica", **release.pod["metadata"]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": release.pod["spec"]}
    return [text for each in [*release.objects, pod] for text in cluster.objections(each)]


@pytest.mark.parametrize("case", CASES)
def test_the_api_server_accepts(cluster, case):
    assert objections(cluster, Release(CASES[case])) == []


@pytest.mark.parametrize("name", ["a", "true", "x" * 53, "warpstring-" + "x" * 42])
def test_any_release_name_gives_valid_names_and_a_job_that_the_rules_find(cluster, name):
    release = Release(EVERYTHING, name)
    assert objections(cluster, release) == []
    (endpoint,) = release.get("ServiceMonitor")["spec"]["endpoints"]
    assert "warpstring" in endpoint["relabelings"][0]["replacement"]


def test_the_api_server_would_notice_a_mistake(cluster):
    release = Release({**MONITORED, "securityContext.allowPrivilegeEscalation": True})
    release.get("Service")["spec"]["typo"] = 1
    release.get("ServiceMonitor")["spec"]["selektor"] = {}
    text = "\n".join(objections(cluster, release))
    for expected in ("violates PodSecurity", "spec.typo", "spec.selektor"):
        assert expected in text


def test_install_upgrade_and_uninstall(cluster):
    def succeed(*arguments, values=None):
        result = helm(*arguments, values=values, kubeconfig=cluster.kubeconfig)
        assert result.returncode == 0, result.stderr
        return result.stdout

    path = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/live-warpstring"
    notes = succeed("install", "live", CHART, values=SECURE)
    assert f"WARPSTRING_SERVER=live-warpstring-headless.{NAMESPACE}.svc:50051" in notes
    assert "WARNING" not in notes
    assert json.loads(cluster.request(path)[1])["spec"]["replicas"] == 2
    assert TOKEN not in succeed("upgrade", "live", CHART, values=SECURE | EVERYTHING)
    assert "--tls-client-ca" in cluster.request(path)[1]
    assert "WARNING: anyone" in succeed("upgrade", "live", CHART, values=SECURE | OPEN)
    succeed("uninstall", "live")
    assert cluster.request(path)[0] == 404


@pytest.mark.parametrize(("values", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refuses(values, message):
    result = helm("template", "warpstring", CHART, values=SECURE | values)
    assert result.returncode != 0 and message in result.stderr, result.stderr


@pytest.mark.parametrize("name", ["1st", "a.b"])
def test_refuses_a_release_name_that_no_service_can_have(name):
    assert "must start with a letter" in helm("template", name, CHART, values=SECURE).stderr


def test_the_bounds_on_sizes_are_the_servers(bin_dir):
    schema = json.loads((CHART / "values.schema.json").read_text())
    flags = schema["properties"]["server"]["properties"]["flags"]["properties"]
    huge = {flag: "2TiB" for flag in flags if flag.endswith("-bytes")}
    refusal = helm("template", "warpstring", CHART, values={**SECURE, "server.flags": huge}).stderr
    for flag in huge:
        (bounds,) = re.findall(rf"{flag} must be (from .*)", refusal)
        assert bounds in attempt(bin_dir / "warpstring-server", f"--{flag}=2TiB").stderr


def test_the_schema_of_a_pattern_set_is_the_apis():
    schema = json.loads((CHART / "values.schema.json").read_text())
    sets = schema["properties"]["patterns"]["properties"]["sets"]
    fields = sets["additionalProperties"]["properties"]
    assert set(fields) == set(pb.Patterns.DESCRIPTOR.fields_by_name) - {"id", "name"}
    assert fields["match_kind"]["enum"] == pb.MatchKind.keys()[1:]


def test_lint():
    result = helm("lint", CHART, values=SECURE | EVERYTHING)
    assert result.returncode == 0 and "WARNING" not in result.stdout, result.stdout


def test_a_gpu_is_asked_for_only_when_enabled(default):
    assert default.container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert [each["key"] for each in default.pod["spec"]["tolerations"]] == ["nvidia.com/gpu"]
    assert "--backend=cuda" in default.container["args"]
    cpu = Release({"gpu.enabled": False, "gpu.runtimeClassName": "nvidia"})
    assert "nvidia" not in json.dumps(cpu.objects)
    assert "--backend=cpu" in cpu.container["args"]


def test_the_pod_is_locked_down(default):
    assert default.container["securityContext"]["readOnlyRootFilesystem"]
    assert default.pod["spec"]["automountServiceAccountToken"] is False
    assert default.pod["spec"]["enableServiceLinks"] is False
    assert "--allow-unauthenticated" not in default.container["args"]


def test_clients_are_asked_to_reconnect(default):
    assert "--max-connection-age-seconds=120" in default.container["args"]


def test_sidecars_share_the_sockets_folder(default):
    assert "shm" not in json.dumps(default.pod)
    assert Release({"sidecars": [SIDECAR]}).sidecars == [SIDECAR]
    release = Release(SHARED_IN_POD)
    mount = {"name": "shm", "mountPath": "/run/warpstring"}
    assert "--shm-socket=/run/warpstring/shm.sock" in release.container["args"]
    assert mount in release.container["volumeMounts"]
    assert release.sidecars == [{**SIDECAR, "volumeMounts": [*SIDECAR["volumeMounts"], mount]}]
    assert {"name": "shm", "emptyDir": {}} in release.pod["spec"]["volumes"]


def test_a_socket_on_the_node_has_one_replica_at_a_time():
    key = "requiredDuringSchedulingIgnoredDuringExecution"
    own = {"topologyKey": "rack"}
    release = Release({**OPEN, **SHARED_ON_NODE, "affinity": {"podAntiAffinity": {key: [own]}}})
    (volume,) = release.pod["spec"]["volumes"]
    assert volume["hostPath"] == {"path": "/var/lib/warpstring", "type": "Directory"}
    kept, added = release.pod["spec"]["affinity"]["podAntiAffinity"][key]
    assert kept == own and added["topologyKey"] == "kubernetes.io/hostname"
    assert added["labelSelector"] == release.deployment["spec"]["selector"]
    assert release.deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    assert release.get("Service", "warpstring")["spec"]["internalTrafficPolicy"] == "Local"


def test_the_grace_period_outlasts_the_drain():
    release = Release({"drain.seconds": 300})
    assert "--drain-seconds=300" in release.container["args"]
    assert release.pod["spec"]["terminationGracePeriodSeconds"] > 300


def test_an_update_needs_no_spare_gpu_but_never_stops_the_only_replica(default):
    assert default.deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 1
    single = Release({"replicas": 1})
    assert single.deployment["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"] == 0


def test_the_objects_find_each_other(full):
    labels = full.pod["metadata"]["labels"].items()
    ports = {port["name"]: port["containerPort"] for port in full.container["ports"]}
    assert f"--listen=0.0.0.0:{ports['grpc']}" in full.container["args"]
    assert f"--metrics-listen=0.0.0.0:{ports['metrics']}" in full.container["args"]
    assert full.get("PodDisruptionBudget")["spec"]["selector"]["matchLabels"].items() <= labels
    assert full.get("NetworkPolicy")["spec"]["podSelector"]["matchLabels"].items() <= labels

    services = [each for each in full.objects if each["kind"] == "Service"]
    for service in services:
        assert service["spec"]["selector"].items() <= labels
        assert all(port["targetPort"] in ports for port in service["spec"]["ports"])
    monitor = full.get("ServiceMonitor")["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    (scraped,) = (each for each in services if wanted <= each["metadata"]["labels"].items())
    assert scraped["spec"]["clusterIP"] == "None"
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in scraped["spec"]["ports"]]

    target = full.get("HorizontalPodAutoscaler")["spec"]["scaleTargetRef"]
    assert target["name"] == full.deployment["metadata"]["name"]
    assert "replicas" not in full.deployment["spec"]


def test_no_peers_closes_the_port():
    release = Release({"networkPolicy.enabled": True, "networkPolicy.clients": []})
    (rule,) = release.get("NetworkPolicy")["spec"]["ingress"]
    assert rule["ports"] == [{"port": "metrics"}]


def test_new_tokens_and_patterns_restart_nothing(full):
    changes = {"auth.tokens": [TOKEN[::-1]], "patterns.sets": {"other": {"literals": ["b"]}}}
    assert Release(EVERYTHING | changes).pod == full.pod
    assert TOKEN not in json.dumps(full.deployment)


def test_a_packaged_chart_holds_the_rules_and_the_dashboard(tmp_path):
    assert helm("package", CHART, "--destination", tmp_path).returncode == 0
    release = Release(MONITORED, chart=next(tmp_path.glob("*.tgz")))
    rules = yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())
    assert release.get("PrometheusRule")["spec"] == rules
    dashboard = release.get("ConfigMap", "-dashboard")
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert (
        dashboard["data"]["warpstring.json"] == (ROOT / "deploy/grafana/dashboard.json").read_text()
    )


def test_the_default_tag_is_the_servers_version(bin_dir, default):
    version = run(bin_dir / "warpstring-server", "--version").split()[-1]
    assert default.container["image"] == f"{SECURE['image.repository']}:{version}"


def test_the_adapter_rule_gives_the_autoscalers_metric(full, server, tmp_path):
    adapter = yaml.safe_load((CHART.parent / "prometheus-adapter-values.yaml").read_text())
    (rule,) = adapter["rules"]["custom"]
    (metric,) = full.get("HorizontalPodAutoscaler")["spec"]["metrics"]
    assert metric["pods"]["metric"]["name"] == rule["name"]["as"]
    assert metric["pods"]["target"]["averageValue"] == "20m"

    series = rule["seriesQuery"].partition("{")[0]
    assert re.search(rule["name"]["matches"], series)
    fields = {"Series": series, "GroupBy": "pod", "LabelMatchers": 'namespace="a"'}
    query = re.sub(r"<<\.(\w+)>>", lambda match: fields[match[1]], rule["metricsQuery"])
    for name in re.findall(r"warpstring_(\w+)", query):
        assert server.metrics().total(name) >= 0

    steps = {("busy", "Hash"): (60, 240), ("busy", "Search"): (0, 240), ("idle", "Hash"): (0, 0)}
    case = {
        "interval": "15s",
        "input_series": [
            {
                "series": f"warpstring_queue_duration_seconds_{part}"
                f'{{namespace="a",pod="{pod}",method="{method}"}}',
                "values": f"0+{step}x20",
            }
            for (pod, method), both in steps.items()
            for part, step in zip(("sum", "count"), both, strict=True)
        ],
        "promql_expr_test": [
            {
                "expr": query,
                "eval_time": "5m",
                "exp_samples": [
                    {"labels": '{pod="busy"}', "value": 0.125},
                    {"labels": '{pod="idle"}', "value": 0},
                ],
            }
        ],
    }
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"tests": [case]}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.yml")


def test_the_values_in_the_docs_install(cluster):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)
    values = {key: value for block in blocks for key, value in yaml.safe_load(block).items()}
    assert {"image", "auth", "tls", "monitoring", "autoscaling", "patterns"} <= set(values)
    assert objections(cluster, Release(values)) == []
