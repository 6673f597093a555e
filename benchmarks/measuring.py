"""Timing, and printing tables as Markdown."""

import json
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from bowdist.codebook.nearest import available_paths
from bowdist.simd.jit import THREADS


def best_seconds(*works: Callable[[], object], rounds: int = 7) -> list[float]:
    """The least time of each, taking turns so that all meet the same noise."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            start = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def run_module(*arguments: object) -> tuple[float, str]:
    """The seconds and the output of a whole process."""
    start = time.perf_counter()
    command = [sys.executable, "-m", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        raise SystemExit(process.stderr)
    return time.perf_counter() - start, process.stdout


def train(source: Path, out: Path, *options: object) -> tuple[float, dict[str, Any]]:
    """The seconds and the metrics of `bowdist train`."""
    seconds, _ = run_module("bowdist", "train", source, "--out", out, "--no-prefect", *options)
    return seconds, json.loads((out / "metrics.json").read_text())


def describe_machine() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    name = model[1] if model else platform.machine()
    return f"{name}, {THREADS} cores, nearest word by {available_paths()[0]}"


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
