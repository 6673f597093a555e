"""What the driver and the scheduler would take of a training run on 100 workers.

A real run, whose work is cut as for so many, gives a trace: each task's time and inputs, and the
driver's own time between its calls. That is played again on a real scheduler with 100 workers,
whose tasks only sleep. No data moves between them, and the store is as quick as this machine's.
"""

import argparse
import asyncio
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dask.config
import numpy as np
import psutil
from distributed import Client, Future, Worker

from benchmarks.measuring import compile_kernels, describe_machine, free_port, print_table
from benchmarks.mosaics import draw_mosaics
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.train import train_on
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.progress import Reporter

WORKERS = 100
SIZES, PROJECTED = (100_000, 300_000), (10**7, 10**8)

# The workers share one process, which would otherwise spend its time in watching them.
_UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.monitor-interval": "1h",
    "distributed.admin.tick.interval": "10s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.system-monitor.gil.enabled": False,
}


class Call(NamedTuple):
    """The driver's own time before a call, and the keys of the tasks that it starts or awaits."""

    seconds: float
    started: dict[Any, list[Any]]  # with their inputs
    awaited: list[Any]


class Figures(NamedTuple):
    tasks: float
    workers: float  # seconds, as are the rest
    driver: float
    scheduler: float
    whole: float


class Recorder(DaskCluster):
    def __init__(self) -> None:
        super().__init__(None, None, Reporter(quiet=True))
        self.durations()  # The scheduler notes them from now on.
        self.calls, self._since = list[Call](), time.thread_time()

    def slots(self) -> int:
        return WORKERS

    def submit_each(
        self, function: Callable[..., Any], firsts: Sequence[Any], *shared: Any
    ) -> list[Any]:
        futures = super().submit_each(function, firsts, *shared)
        inputs = (_keys([it, *shared]) for it in firsts)
        self.note(dict(zip(_keys(futures), inputs, strict=True)), [])
        return futures

    def gather(self, futures: Any) -> Any:
        self.note({}, _keys(futures))
        return super().gather(futures)

    def note(self, started: dict[Any, list[Any]], awaited: list[Any]) -> None:
        self.calls.append(Call((now := time.thread_time()) - self._since, started, awaited))
        self._since = now

    def durations(self) -> dict[Any, float]:
        return {
            task["key"]: it["stop"] - it["start"]
            for task in self._ready().get_task_stream()
            for it in task["startstops"]
            if it["action"] == "compute"
        }


def measure(corpus: Path, run: Path) -> Figures:
    shutil.rmtree(run, ignore_errors=True)
    with Recorder() as recorder:
        train_on(recorder, TrainJob(source=str(corpus), out=str(run)))
        recorder.note({}, [])
        calls, durations = recorder.calls, recorder.durations()

    with _crowd() as (address, scheduler), DaskCluster(None, address, Reporter()) as cluster:
        cluster.slots()
        futures, start, before = dict[Any, Any](), time.perf_counter(), sum(scheduler.cpu_times())
        for seconds, started, awaited in calls:
            time.sleep(seconds)
            tasks = [[durations.get(k, 0), *map(futures.get, it)] for k, it in started.items()]
            futures |= zip(started, cluster.submit_each(_sleep, tasks), strict=True)
            if awaited:
                cluster.gather([futures[it] for it in awaited])
        whole, scheduling = time.perf_counter() - start, sum(scheduler.cpu_times()) - before
    driver = sum(it.seconds for it in calls)
    return Figures(len(futures), sum(durations.values()) / WORKERS, driver, scheduling, whole)


def _keys(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [key for it in value for key in _keys(it)]
    return [value.key] if isinstance(value, Future) else []


def _sleep(task: list[Any]) -> None:
    time.sleep(task[0])


@contextmanager
def _crowd() -> Iterator[tuple[str, psutil.Process]]:
    """Give a scheduler's address and its process. Its workers share another."""
    address = f"tcp://127.0.0.1:{free_port()}"
    scheduling = "dask", "scheduler", "--host", address, "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        processes = []
        for command in scheduling, (__spec__.name, "--work", address):
            started = psutil.Popen([sys.executable, "-m", *command], stderr=subprocess.DEVNULL)
            processes.append(stack.enter_context(started))
            stack.callback(started.kill)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(WORKERS)
        yield address, processes[0]


async def _work(address: str) -> None:
    dask.config.set(_UNWATCHED)
    options: dict[str, Any] = {"nthreads": 1, "memory_limit": 0, "host": "127.0.0.1"}
    async with AsyncExitStack() as stack:
        for _ in range(WORKERS):
            worker = Worker(address, dashboard_address="127.0.0.1:0", **options)
            await stack.enter_async_context(worker)
        await worker.finished()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Tiny ImageNet")
    parser.add_argument("--out", type=Path, default=Path("runs/scale"))
    parser.add_argument("--sizes", type=int, nargs=2, default=SIZES)
    arguments = parser.parse_args()
    (fewer, more), out = arguments.sizes, arguments.out
    compile_kernels(["cl-ditc"])
    small, large = (
        np.array(measure(draw_mosaics(arguments.source, out, it), out / "run"))
        for it in (fewer, more)
    )
    rows = {f"{fewer:,}": small, f"{more:,}": large} | {
        f"{it:,}, projected": large + (large - small) * (it - more) / (more - fewer)
        for it in PROJECTED
    }
    print(f"{describe_machine()}\n")
    columns = "images", "tasks", "each worker, s", "driver, s", "scheduler, s", "whole run, s"
    print_table(columns, ([name, *(f"{it:,.0f}" for it in own)] for name, own in rows.items()))


if __name__ == "__main__":
    asyncio.run(_work(sys.argv[2])) if sys.argv[1:2] == ["--work"] else main()
