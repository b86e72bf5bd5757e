"""Reads the committed dashboard and rules, and fills in variables as Grafana does."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
GRAFANA = ROOT / "deploy" / "grafana"
RULES_FILE = ROOT / "deploy" / "prometheus" / "rules.yml"

DASHBOARD = json.loads((GRAFANA / "dashboard.json").read_text())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}

RULES = [
    rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]
]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}

_SELECTOR = re.compile(r'(?<![\w:"])(up\b|[\w:]*warpstring_[\w:]+)(\{[^}]*\})?')


def selectors(expression: str) -> list[str]:
    """Each metric that an expression reads, with its matchers."""
    return [match[0] for match in _SELECTOR.finditer(expression)]


def interpolate(query: str, **chosen: Sequence[str]) -> str:
    """A variable that is not chosen is at All. The rate interval is Grafana's at 15 s scrapes."""

    def value(match: re.Match[str]) -> str:
        name = match[1]
        if name == "__rate_interval":
            return "1m"
        if name not in chosen:
            return VARIABLES[name]["allValue"]
        escaped = [re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", text) for text in chosen[name]]
        return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"

    return re.sub(r"\$(\w+)", value, query)


def expressions(panel: dict[str, Any]) -> list[str]:
    return [target["expr"] for target in panel["targets"]]
