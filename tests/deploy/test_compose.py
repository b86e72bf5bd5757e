"""The Compose files, as docker-compose reads them. test_workloads.py starts their server."""

import shutil
import stat
from pathlib import Path

import pytest
import yaml
from packaging_compose import Project, bind_mounts
from packaging_tools import ROOT, attempt, run


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("overlays", [(), ("gpu",), ("tls",), ("gpu", "tls")], ids="+".join)
def test_every_combination_is_closed_and_complete(project, overlays):
    config = project.config(*overlays)
    services = config["services"]
    published = {
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {("server", "127.0.0.1", "50051"), ("grafana", "127.0.0.1", "3000")}
    for service in services.values():
        assert service["cap_drop"] == ["ALL"]
        assert all(source.exists() for source in bind_mounts(service).values())
        assert all(each.get("read_only") for each in service["volumes"] if each["type"] == "bind")

    server = services["server"]
    assert (Path(server["build"]["context"]) / "Dockerfile").exists()
    assert server["read_only"]
    variables = server["environment"]
    assert int(server["stop_grace_period"].rstrip("s")) > int(variables["WARPSTRING_DRAIN_SECONDS"])
    assert (
        ("deploy" in server) == (variables["WARPSTRING_BACKEND"] == "cuda") == ("gpu" in overlays)
    )

    (secret,) = services["grafana"]["secrets"]
    assert (
        services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD__FILE"] == secret["target"]
    )
    assert len(Path(config["secrets"][secret["source"]]["file"]).read_text()) > 32


def test_variables_choose_the_ports_and_the_gpu(project):
    services = project.config("gpu", GPU="3", GRPC_PORT="1", GRAFANA_PORT="2")["services"]
    assert [services[name]["ports"][0]["published"] for name in ("server", "grafana")] == ["1", "2"]
    (device,) = services["server"]["deploy"]["resources"]["reservations"]["devices"]
    assert device["device_ids"] == ["3"] and device["capabilities"] == ["gpu"]


def test_prometheus_loads_the_rules_and_scrapes_the_images_port(project, tmp_path):
    for target, source in bind_mounts(project.config()["services"]["prometheus"]).items():
        copy = tmp_path / target.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    config = tmp_path / "etc/prometheus/prometheus.yml"
    assert "1 rule files found" in run("promtool", "check", "config", config)
    (job,) = yaml.safe_load(config.read_text())["scrape_configs"]
    assert "warpstring" in job["job_name"]
    host, port = job["static_configs"][0]["targets"][0].split(":")
    assert host == "server"
    assert f"WARPSTRING_METRICS_LISTEN=0.0.0.0:{port}\n" in (ROOT / "Dockerfile").read_text()


def test_grafana_is_provisioned_with_prometheus_and_the_dashboard(project):
    grafana = project.config()["services"]["grafana"]
    mounts = bind_mounts(grafana)
    provisioning = mounts["/etc/grafana/provisioning"]
    (sources,) = provisioning.glob("datasources/*.yml")
    assert yaml.safe_load(sources.read_text())["datasources"][0]["url"] == "http://prometheus:9090"
    (providers,) = provisioning.glob("dashboards/*.yml")
    folder = yaml.safe_load(providers.read_text())["providers"][0]["options"]["path"]
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert Path(home).parent == Path(folder) and mounts[home].name == "dashboard.json"


def test_secrets_are_private_random_and_kept(project, tmp_path):
    def contents(of):
        return [path.read_bytes() for path in sorted(of.secrets.rglob("*")) if path.is_file()]

    assert stat.S_IMODE(project.secrets.stat().st_mode) == 0o700
    assert all(path.stat().st_mode & stat.S_IROTH for path in project.secrets.rglob("*"))
    before = contents(project)
    assert len({*before, *contents(Project(tmp_path / "other"))}) == 2 * len(before) == 8
    run(project.folder / "make-secrets")
    assert contents(project) == before


def test_the_certificate_takes_names(project):
    script, certificate = project.folder / "make-secrets", project.secrets / "server/tls.crt"
    assert "not a DNS name" in attempt(script, "a,DNS:b").stderr
    assert "certificate already" in attempt(script, "strings.example.com").stderr
    certificate.unlink()
    certificate.with_suffix(".key").unlink()
    run(script, "strings.example.com")
    assert "DNS:strings.example.com" in run("openssl", "x509", "-text", "-in", certificate)
