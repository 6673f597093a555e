"""Threads of this process in place of workers, for callers that can have no cluster."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from bowdist.runtime.cluster import Cluster
from bowdist.runtime.needs import Needs
from bowdist.runtime.progress import Reporter


class ThreadCluster(Cluster):
    def __init__(self, threads: int, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._threads, self._pool = threads, ThreadPoolExecutor(threads)
        self._resources.callback(self._pool.shutdown, cancel_futures=True)

    def require(self, needs: Needs) -> None:
        """Threads have the driver's code and see its files."""

    def slots(self) -> int:
        return self._threads

    def submit_each(
        self, function: Callable[..., Any], firsts: Sequence[Any], *shared: Any
    ) -> list[Any]:
        def run(first: Any) -> Any:
            # Tasks start in order, so any that this one waits for is already running.
            return function(*map(self.gather, (first, *shared)))

        return [self._pool.submit(run, first) for first in firsts]

    def share(self, value: Any) -> Any:
        return self._pool.submit(lambda: value)

    def gather(self, futures: Any) -> Any:
        if isinstance(futures, list):
            return list(map(self.gather, futures))
        return futures.result() if isinstance(futures, Future) else futures
