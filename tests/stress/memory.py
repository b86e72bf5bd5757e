"""Samples the server's memory, and judges whether it is flat."""

import shutil
import statistics
import subprocess
from collections import defaultdict

from server_process import Metrics

from .requests import MIB

MIN_SAMPLES = 12

# Caches fill slowly, and a sample holds what the last seconds have freed.
_SLACK_SHARE = 0.10
_SLACK_BYTES = 32 * MIB


def _driver_bytes() -> float:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    words = subprocess.run(query, capture_output=True, text=True, check=False).stdout.split()
    return MIB * sum(int(word) for word in words if word.isdigit())


class MemoryLog:
    def __init__(self) -> None:
        self.series: dict[str, list[float]] = defaultdict(list)

    def sample(self, metrics: Metrics) -> None:
        self.series["resident"].append(metrics.total("process_resident_memory_bytes"))
        if held := metrics.total("device_memory_bytes"):
            self.series["device"].append(held)
            if shutil.which("nvidia-smi"):
                self.series["device, by nvidia-smi"].append(_driver_bytes())


def thirds(samples: list[float]) -> list[float]:
    """The median of each third of the run. The first is the warm-up."""
    size = len(samples)
    return [statistics.median(samples[size * n // 3 : size * (n + 1) // 3]) for n in range(3)]


def is_flat(samples: list[float]) -> bool:
    _, middle, last = thirds(samples)
    return last - middle <= _SLACK_SHARE * middle + _SLACK_BYTES
