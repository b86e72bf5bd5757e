"""The dashboard and the rules, against a real Prometheus that scrapes loaded servers.

The pods that are scraped:

cpu     warpstring-server
locked  warpstring-server, whose only client has no token
gpu     the same server around the stand-in of tests/faulty_gpu/
failed  like `gpu`, after a fault
down    nothing answers
"""

import contextlib
import math
import os
import re
import secrets
import socket
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from api import SERVICE, Client, make_rows, pb
from monitoring_files import (
    ALERTS,
    PANELS,
    RULES,
    RULES_FILE,
    VARIABLES,
    expressions,
    interpolate,
    selectors,
)
from monitoring_load import (
    QUEUE_BYTES,
    REQUESTS,
    call_every_method,
    load,
    make_gpu_trouble,
    make_mistakes,
)
from monitoring_prometheus import Prometheus, Series
from raw_client import RawClient
from server_process import Server

FAULTY_GPU = "support/faulty_gpu_server"
GPU_PANELS = [
    "GPUs working",
    "GPUs failed",
    "GPU streams busy",
    "GPU memory",
    "GPU stages",
    "Fallbacks to the CPU",
    "GPU health",
]


class Fleet(NamedTuple):
    prometheus: Prometheus
    servers: dict[str, Server]
    instances: dict[str, str]  # By pod.
    started: float

    def show(self, title: str, **chosen: list[str]) -> list[list[Series]]:
        """What each of a panel's queries gives, asked as Grafana asks it."""
        return [
            (self.prometheus.instant if target["instant"] else self.prometheus.range)(
                interpolate(target["expr"], **chosen)
            )
            for target in PANELS[title]["targets"]
        ]

    def options(self, variable: str, **chosen: list[str]) -> set[str]:
        query = interpolate(VARIABLES[variable]["query"], **chosen)
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
        return set(self.prometheus.label_values(selector, label))


def write_impatient_rules(path: Path) -> Path:
    """The committed rules without their waits, which promtool's tests cover."""
    rules = yaml.safe_load(RULES_FILE.read_text())
    for group in rules["groups"]:
        for rule in group["rules"]:
            rule.pop("for", None)
    path.write_text(yaml.safe_dump(rules))
    return path


@pytest.fixture(scope="module")
def fleet(bin_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitoring")
    started = time.time()
    (folder / "tokens").write_text(secrets.token_hex(16))
    with contextlib.ExitStack() as stack:
        servers = {}
        for pod, program, flags in [
            ("cpu", "warpstring-server", ["--backend=cpu"]),
            ("locked", "warpstring-server", ["--backend=cpu", f"--token-file={folder / 'tokens'}"]),
            ("gpu", FAULTY_GPU, ["--backend=cuda", f"--max-queue-bytes={QUEUE_BYTES}"]),
            ("failed", FAULTY_GPU, ["--backend=auto"]),
        ]:
            flags += ["--cuda-streams=1", "--cpu-threads=1"]
            servers[pod] = Server(bin_dir / program, flags, folder / f"{pod}.log", {})
            stack.callback(servers[pod].stop)
        with Client(servers["failed"].address) as client:
            client.call("Hash", input=make_rows([b"gpu:fault"]))
        # Bound but not listening, so the port refuses connections and stays ours.
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))

        instances = {pod: server.metrics_address for pod, server in servers.items()}
        instances["down"] = f"127.0.0.1:{closed.getsockname()[1]}"
        rules = write_impatient_rules(folder / "rules.yml")
        prometheus = stack.enter_context(Prometheus(folder, rules, instances))
        stack.enter_context(load(servers["cpu"].address, call_every_method, make_mistakes))
        stack.enter_context(load(servers["gpu"].address, call_every_method, make_gpu_trouble))
        stack.enter_context(load(servers["failed"].address, call_every_method))
        stack.enter_context(load(servers["locked"].address, make_mistakes))
        stack.enter_context(RawClient(servers["cpu"].address)).stall(f"/{SERVICE}/Stream", 1 << 20)
        yield Fleet(prometheus, servers, instances, started)


def label_set(results: list[list[Series]], label: str) -> set[str]:
    return {one.labels[label] for result in results for one in result if label in one.labels}


def test_load_covers_every_method():
    assert set(REQUESTS) == set(pb.DESCRIPTOR.pool.FindServiceByName(SERVICE).methods_by_name)


@pytest.mark.parametrize("title", PANELS)
def test_every_query_shows_something_above_zero(fleet, title):
    def check():
        for target, result in zip(PANELS[title]["targets"], fleet.show(title), strict=True):
            values = [value for series in result for value in series.values]
            assert any(value > 0 for value in values), target["expr"]
            assert all(map(math.isfinite, values)), target["expr"]
            labels = re.findall(r"{{(\w+)}}", target["legendFormat"])
            legends = {tuple(series.labels[label] for label in labels) for series in result}
            assert len(legends) == len(result), f"lines share a legend: {target['expr']}"

    fleet.prometheus.eventually(check)


def test_numbers_match_the_fleet(fleet):
    def check():
        expected = {"Replicas up": 4, "Replicas down": 1, "GPUs working": 1, "GPUs failed": 1}
        for title, value in expected.items():
            assert fleet.show(title) == [[Series({}, [value])]], title
        assert label_set(fleet.show("GPU stages"), "stage") == {"upload", "compute", "download"}
        held, limit = fleet.show("GPU memory", instance=[fleet.instances["gpu"]])
        assert {value for series in held for value in series.values} == {2 << 30}
        assert {value for series in limit for value in series.values} == {8 << 30}

    fleet.prometheus.eventually(check)


def test_variables_list_every_instance_and_method(fleet):
    def check():
        assert fleet.options("instance") == set(fleet.instances.values())
        assert fleet.options("method") >= set(REQUESTS)
        two = [fleet.instances["cpu"], fleet.instances["down"]]
        assert fleet.options("method", instance=two) == fleet.options("method")
        assert not fleet.options("method", instance=[fleet.instances["down"]])

    fleet.prometheus.eventually(check)


@pytest.mark.parametrize("title", PANELS)
def test_choosing_several_values_narrows_a_panel_to_them(fleet, title):
    instances = [fleet.instances[pod] for pod in ("gpu", "down")]
    methods = ["Hash", "Multiply"]

    def check():
        results = fleet.show(title, instance=instances, method=methods)
        assert all(results)
        assert label_set(results, "instance") <= set(instances)
        assert label_set(results, "method") <= set(methods)

    fleet.prometheus.eventually(check)


def test_every_metric_with_a_method_follows_that_variable(fleet):
    def check(selector):
        found = fleet.prometheus.instant(interpolate(selector))
        assert found and ("method" in found[0].labels) == ("$method" in selector), selector

    for panel in PANELS.values():
        for selector in selectors(" ".join(expressions(panel))):
            fleet.prometheus.eventually(lambda selector=selector: check(selector))


@pytest.mark.parametrize("title", PANELS)
def test_only_gpu_panels_are_empty_without_a_gpu_and_they_say_why(fleet, title):
    says_no_gpu = PANELS[title]["fieldConfig"]["defaults"]["noValue"] == "No GPU"
    assert says_no_gpu == (title in GPU_PANELS)

    def check():
        assert all(fleet.show("Calls", instance=[fleet.instances["cpu"]]))
        results = fleet.show(title, instance=[fleet.instances["cpu"]])
        assert not any(results) if says_no_gpu else all(results)

    fleet.prometheus.eventually(check)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.get("alert") or rule["record"])
def test_every_selector_of_a_rule_finds_series(fleet, rule):
    wanted = selectors(rule["expr"])
    assert wanted
    # Each alternative by itself, or one good code would hide a misspelt one.
    for selector in list(wanted):
        if codes := re.search(r'code=~"(.*?)"', selector):
            wanted += [selector.replace(codes[1], code) for code in codes[1].split("|")]

    def check():
        assert [selector for selector in wanted if not fleet.prometheus.instant(selector)] == []

    fleet.prometheus.eventually(check)


def test_real_trouble_fires_alerts_on_the_right_pods(fleet):
    def check():
        groups = fleet.prometheus.get("rules")["groups"]
        rules = [rule for group in groups for rule in group["rules"]]
        assert [rule["health"] for rule in rules] == ["ok"] * len(RULES)
        pods = {
            rule["name"]: {alert["labels"].get("pod") for alert in rule["alerts"]}
            for rule in rules
            if rule["name"] in ALERTS
        }
        assert pods["WarpstringReplicaDown"] == {"down"}
        assert pods["WarpstringGpuFailed"] == {"failed"}
        assert pods["WarpstringGpuMissing"] == {"cpu", "locked"}
        assert pods["WarpstringGpuFallingBack"] == {"gpu"}
        for of_whole_service in ("ServerErrors", "CallsUnauthenticated"):
            assert pods[f"Warpstring{of_whole_service}"] == {None}
        for quiet in ("Absent", "Down", "Restarting", "Stalled"):
            assert not pods[f"Warpstring{quiet}"]

    fleet.prometheus.eventually(check)


def test_autoscaling_gets_one_queue_time_for_each_pod(fleet):
    def check():
        found = fleet.prometheus.instant(
            'pod:warpstring_queue_duration_seconds:mean2m{namespace="test"}'
        )
        assert sorted(series.labels["pod"] for series in found) == sorted(fleet.servers)
        seconds = {series.labels["pod"]: series.values[0] for series in found}
        assert seconds.pop("locked") == 0
        assert all(0 < value < math.inf for value in seconds.values())

    fleet.prometheus.eventually(check)


@pytest.mark.parametrize("pod", ["cpu", "gpu", "failed"])
def test_loaded_metrics_pass_promtool(fleet, pod):
    server = fleet.servers[pod]

    def check_loaded():
        assert server.metrics().total("requests_total", method="GetServerInfo", code="OK") > 0

    fleet.prometheus.eventually(check_loaded)
    page = server.get("/metrics")[1]
    result = subprocess.run(
        ["promtool", "check", "metrics"], input=page, text=True, capture_output=True
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_process_metrics_agree_with_the_kernel(fleet):
    server = fleet.servers["cpu"]
    process = Path(f"/proc/{server.process.pid}")

    def check():
        metrics = server.metrics()
        assert fleet.started - 1 <= metrics.total("process_start_time_seconds") <= time.time()
        resident = int(re.search(r"VmRSS:\s*(\d+) kB", (process / "status").read_text())[1]) << 10
        assert metrics.total("process_resident_memory_bytes") == pytest.approx(resident, rel=0.2)
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
        seconds = ticks / os.sysconf("SC_CLK_TCK")
        assert metrics.total("process_cpu_seconds_total") == pytest.approx(seconds, abs=0.05)

    fleet.prometheus.eventually(check)
