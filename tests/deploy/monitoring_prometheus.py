"""Runs Prometheus as a child process, and asks it what Grafana would."""

import json
import re
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from server_process import PATIENCE_SECONDS

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Series(NamedTuple):
    labels: dict[str, str]
    values: list[float]


class Prometheus:
    """Scrapes, and evaluates its rules, each second. Use it in a `with` statement.

    Targets get the labels that a ServiceMonitor would give them.
    """

    def __init__(self, folder: Path, rules: Path, pods: dict[str, str]) -> None:
        targets = [
            {"targets": [address], "labels": {"namespace": "test", "pod": pod}}
            for pod, address in pods.items()
        ]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "test-warpstring", "static_configs": targets}],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._started = time.time()
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._log_path = folder / "prometheus.log"
        with self._log_path.open("wb") as log:
            self._process = subprocess.Popen(
                [
                    "prometheus",
                    f"--config.file={folder / 'prometheus.yml'}",
                    f"--storage.tsdb.path={folder / 'data'}",
                    "--web.listen-address=127.0.0.1:0",
                ],
                stderr=log,
            )
        try:
            self._address = self.eventually(self._read_address)
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> "Prometheus":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def _read_address(self) -> str:
        log = self._log_path.read_text()
        found = re.search(r'"Listening on" .*address=(127\.0\.0\.1:\d+)', log)
        assert found and "Server is ready" in log, log
        return found[1]

    def eventually(self, check: Callable[[], Any]) -> Any:
        """Repeats a check until its assertions hold.

        Checks share one long wait, or a metric that many of them need would take hours to fail.
        """
        deadline = max(self._deadline, time.monotonic() + 15)
        while True:
            try:
                return check()
            except AssertionError:
                if time.monotonic() > deadline or self._process.poll() is not None:
                    raise
            time.sleep(0.25)

    def get(self, path: str, parameters: Sequence[tuple[str, object]] = ()) -> Any:
        url = f"http://{self._address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            with _DIRECT.open(url, timeout=PATIENCE_SECONDS) as reply:
                return json.load(reply)["data"]
        except urllib.error.HTTPError as error:
            with error:
                raise ValueError(f"{parameters}: {error.read().decode()}") from None

    def instant(self, query: str) -> list[Series]:
        result = self.get("query", [("query", query)])["result"]
        return [Series(one["metric"], [float(one["value"][1])]) for one in result]

    def range(self, query: str) -> list[Series]:
        """From Prometheus's start until now."""
        window = [("start", self._started), ("end", time.time()), ("step", 1)]
        result = self.get("query_range", [("query", query), *window])["result"]
        return [Series(one["metric"], [float(v) for _, v in one["values"]]) for one in result]

    def label_values(self, selector: str, label: str) -> list[str]:
        return self.get(f"label/{label}/values", [("match[]", selector)])
