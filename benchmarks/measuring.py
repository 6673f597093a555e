"""Timing, and printing tables as Markdown."""

import json
import platform
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import psutil

from bowdist.codebook.nearest import available_paths
from bowdist.simd.jit import THREADS

_SECONDS_BETWEEN_LOOKS = 0.5


def best_seconds(*works: Callable[[], object], rounds: int = 7) -> list[float]:
    """The least time of each, taking turns so that all meet the same noise."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            start = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


class Process(NamedTuple):
    seconds: float
    output: str
    peak_bytes: int  # the most that it and its children had resident together
    own_peak_bytes: int
    child_peak_bytes: int


def run_module(*arguments: object) -> Process:
    command = [sys.executable, "-m", *map(str, arguments)]
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start, peaks = time.perf_counter(), [0, 0, 0]
        process = psutil.Popen(command, stdout=output, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                family = [process, *process.children(recursive=True)]
                own, *others = (it.memory_info().rss for it in family)
                peaks = list(map(max, peaks, (own + sum(others), own, max(others, default=0))))
                process.wait(_SECONDS_BETWEEN_LOOKS)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(errors.read())
        return Process(seconds, output.read(), *peaks)


def train(source: Path, out: Path, *options: object) -> tuple[Process, dict[str, Any]]:
    """The process and the metrics of `bowdist train`."""
    process = run_module("bowdist", "train", source, "--out", out, "--no-prefect", *options)
    return process, json.loads((out / "metrics.json").read_text())


def describe_machine() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    name = model[1] if model else platform.machine()
    return f"{name}, {THREADS} cores, nearest word by {available_paths()[0]}"


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
