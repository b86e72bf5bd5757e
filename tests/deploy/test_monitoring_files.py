"""The dashboard, the rules and the runbook, as files."""

import itertools
import re
import subprocess
import sys

import pytest
import yaml
from monitoring_files import (
    ALERTS,
    DASHBOARD,
    GRAFANA,
    PANELS,
    ROOT,
    RULES,
    RULES_FILE,
    VARIABLES,
    expressions,
    selectors,
)

RULE_TESTS = RULES_FILE.with_name("rules_test.yml")
MANUAL = ROOT / "docs" / "monitoring.md"


def run(*command: object) -> str:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_dashboard_is_what_the_generator_prints(tmp_path):
    fresh = tmp_path / "dashboard.json"
    fresh.write_text(run(sys.executable, "-B", GRAFANA / "generate.py"))
    is_current = fresh.read_text() == (GRAFANA / "dashboard.json").read_text()
    assert is_current, f"the dashboard is stale: cp {fresh} {GRAFANA}"


def test_rows_ask_the_questions_in_order():
    from_top = sorted(DASHBOARD["panels"], key=lambda panel: panel["gridPos"]["y"])
    assert [panel["title"] for panel in from_top if panel["type"] == "row"] == [
        "Is it up?",
        "How fast?",
        "How full?",
        "Where does the time go?",
        "What fails?",
    ]


def test_panels_fill_the_grid_without_overlap():
    cells = [
        cell
        for box in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for cell in itertools.product(
            range(box["y"], box["y"] + box["h"]), range(box["x"], box["x"] + box["w"])
        )
    ]
    assert sorted(cells) == list(itertools.product(range(max(cells)[0] + 1), range(24)))


@pytest.mark.parametrize("key", ["id", "title"])
def test_panels_can_be_told_apart(key):
    assert len({panel[key] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])


def test_panels_explain_themselves():
    units = {"none", "short", "s", "bytes", "Bps", "reqps", "rowsps", "ops", "percentunit"}
    for title, panel in PANELS.items():
        assert panel["fieldConfig"]["defaults"]["unit"] in units, title
        assert len(panel["description"].split()) >= 12, title


def test_every_query_follows_the_variables():
    assert list(VARIABLES) == ["datasource", "instance", "method"]
    for name in ("instance", "method"):
        assert VARIABLES[name]["multi"] and VARIABLES[name]["includeAll"]
    for title, panel in PANELS.items():
        for user in (panel, *panel["targets"], VARIABLES["instance"], VARIABLES["method"]):
            assert user["datasource"]["uid"] == "${datasource}", title
        for expression in expressions(panel):
            assert selectors(expression), title
            assert all('instance=~"$instance"' in one for one in selectors(expression)), title


def test_no_query_makes_up_a_value():
    queries = [rule["expr"] for rule in RULES]
    queries += [expression for panel in PANELS.values() for expression in expressions(panel)]
    assert [query for query in queries if re.search(r"\b(or|vector)\b", query)] == []


def test_dashboard_and_alert_agree_on_the_servers_faults():
    (codes,) = re.findall(r'code=~"[^"]*"', ALERTS["WarpstringServerErrors"]["expr"])
    assert codes in expressions(PANELS["Server errors"])[0]


def test_dashboard_and_alert_agree_on_a_full_gpu():
    def bare(query):
        return re.sub(r"\{.*?\}|\[.*?\]|\s", "", query)

    (shown,) = expressions(PANELS["GPU streams busy"])
    assert bare(ALERTS["WarpstringGpuSaturated"]["expr"]) == bare(shown) + ">0.9"


def test_lines_for_each_gpu_name_it():
    targets = [target for panel in PANELS.values() for target in panel["targets"]]
    for_each_gpu = [
        target
        for target in targets
        if re.search("warpstring_(cuda|device)_", target["expr"]) and "sum" not in target["expr"]
    ]
    assert for_each_gpu
    assert [one["expr"] for one in for_each_gpu if "{{device}}" not in one["legendFormat"]] == []


def test_provisioning_gives_the_dashboard_a_data_source():
    def read(name):
        return yaml.safe_load((GRAFANA / "provisioning" / name).read_text())

    (source,) = read("datasources/prometheus.yml")["datasources"]
    assert source["type"] == VARIABLES["datasource"]["query"] and source["isDefault"]
    assert source["url"] == "http://prometheus:9090"
    (provider,) = read("dashboards/warpstring.yml")["providers"]
    assert provider["options"]["path"] == "/var/lib/grafana/dashboards"


def test_rules_pass_promtool():
    output = run("promtool", "check", "rules", "--lint-fatal", RULES_FILE)
    assert f"{len(RULES)} rules found" in output


def test_rules_pass_their_tests():
    assert "SUCCESS" in run("promtool", "test", "rules", RULE_TESTS)


def test_every_alert_is_tested_firing_and_quiet():
    tested = {
        (case["alertname"], bool(case["exp_alerts"]))
        for test in yaml.safe_load(RULE_TESTS.read_text())["tests"]
        for case in test.get("alert_rule_test", [])
    }
    assert tested == set(itertools.product(ALERTS, (True, False)))


def test_every_alert_links_to_its_runbook_entry():
    assert re.findall(r"^### (Warpstring\w+)$", MANUAL.read_text(), re.MULTILINE) == list(ALERTS)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook_url"] == f"docs/monitoring.md#{name.lower()}"
        assert alert["labels"]["severity"] in ("warning", "critical")


def test_runbook_names_real_panels():
    named = re.findall(r"(?<!\*)\*([^*\n]+)\*(?!\*)", MANUAL.read_text().partition("## Runbook")[2])
    assert named and set(named) <= set(PANELS)
