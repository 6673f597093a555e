"""Timing, and printing tables as Markdown."""

import compileall
import json
import os
import platform
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, NamedTuple

import psutil
from threadpoolctl import threadpool_info

import bowdist
from bowdist.codebook.narrow import available_paths
from bowdist.corpus.synthetic import draw_corpus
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


def run_module(
    *arguments: object,
    python: str = sys.executable,
    until: Callable[[], bool] = lambda: False,
    environment: Mapping[str, str] = {},
) -> Process:
    """The process is killed once `until` holds, which is asked twice a second."""
    command = [python, "-m", *map(str, arguments)]
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start, peaks, is_killed = time.perf_counter(), [0, 0, 0], False
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env={**os.environ, **environment}
        )
        parent, ending = psutil.Process(process.pid), threading.Thread(target=process.wait)
        ending.start()  # A wait with a timeout would look for the end only every 50 ms.
        while ending.is_alive():
            with suppress(psutil.NoSuchProcess):
                own, *others = (it.memory_info().rss for it in [parent, *parent.children(True)])
                now = own + sum(others), own, max(others, default=0)
                peaks = list(map(max, peaks, now, strict=True))
            if is_killed := until():
                process.kill()
            ending.join(None if is_killed else _SECONDS_BETWEEN_LOOKS)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode and not is_killed:
            raise SystemExit(errors.read())
        return Process(seconds, output.read(), *peaks)


def train(source: Path | str, out: Path, *options: object) -> tuple[Process, dict[str, Any]]:
    """The process and the metrics of `bowdist train`."""
    process = run_module("bowdist", "train", source, "--out", out, "--no-prefect", *options)
    return process, json.loads((out / "metrics.json").read_text())


def compile_kernels(recipes: Iterable[str]) -> None:
    """Do what installing and a first run do."""
    compileall.compile_dir(bowdist.__path__[0], quiet=1)
    with TemporaryDirectory() as folder:
        draw_corpus(small := Path(folder, "small"), images_per_class=4, side=96)
        named = (it for recipe in recipes for it in ("--recipe", recipe))
        run_module("bowdist", "compare", small, "--out", f"{folder}/runs", "--words", 16, *named)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def longest_stages(metrics: dict[str, Any], count: int = 3) -> str:
    ranked = sorted(metrics["seconds"].items(), key=lambda it: -it[1])
    return ", ".join(f"{name} {seconds:.1f}" for name, seconds in ranked[:count])


def describe_machine() -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    name = model[1] if model else platform.machine()
    return f"{name}, {THREADS} cores, nearest word by {available_paths()[0]}"


def describe_blas() -> str:
    """Each library that has been loaded, with the kernel that it really uses."""
    pools = (it for it in threadpool_info() if it["user_api"] == "blas")
    return "BLAS: " + ", ".join(
        f"{Path(it['filepath']).parent.name} {it.get('architecture')}" for it in pools
    )


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
