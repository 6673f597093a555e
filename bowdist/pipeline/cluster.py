"""A Dask client, started when there is first something to compute."""

import logging
import os
import signal
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import ExitStack, contextmanager
from functools import cached_property
from multiprocessing import resource_tracker
from typing import TYPE_CHECKING, Any, Self, TypeVar

from bowdist.errors import BowdistError, InputError
from bowdist.pipeline.progress import Reporter
from bowdist.simd.jit import THREADS

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")

_LOOPBACK = "127.0.0.1"
_WORKER_WAIT_SECONDS = 300
_WORKER_ENVIRONMENT = {
    # Dask itself limits only BLAS and OpenMP.
    "NUMBA_NUM_THREADS": 1,
    "OPENCV_FOR_THREADS_NUM": 1,
    # By Dask's default glibc hands every image's buffers back, and faults them in again.
    "MALLOC_TRIM_THRESHOLD_": 2**28,
    "MALLOC_MMAP_THRESHOLD_": 2**25,
}


class Cluster:
    """`workers` local processes, by default one a core, or those of a running `scheduler`."""

    def __init__(self, workers: int | None, scheduler: str | None, reporter: Reporter) -> None:
        if workers is not None and scheduler is not None:
            raise InputError("give --workers or --scheduler, not both")
        self._workers = workers or THREADS
        self._scheduler = scheduler
        self.reporter = reporter
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._resources.close()
        if error is not None and "client" in vars(self):
            from distributed import KilledWorker

            if isinstance(error, KilledWorker):
                raise BowdistError(
                    f"the task {error.task} killed its workers, most likely for want of memory: "
                    "use fewer workers, or larger ones"
                ) from error

    @cached_property
    def client(self) -> "Client":
        return self._connect(self._scheduler) if self._scheduler else self._start_local()

    def slots(self) -> list[str]:
        """A worker's address for each task that can run at once."""
        threads = self.client.nthreads()
        return [address for address, count in sorted(threads.items()) for _ in range(count)]

    def submit(self, function: Callable[..., Any], *arguments: Any, near: str | None = None) -> Any:
        """A future, which other tasks can take as an argument."""
        placing = {"workers": [near], "allow_other_workers": True} if near else {}
        return self.client.submit(function, *arguments, pure=False, **placing)

    def map(
        self, function: Callable[..., Result], batches: Sequence[Sized], *shared: Any
    ) -> list[Result]:
        """Run a task for each batch of images, and return the results in order."""
        futures = [self.submit(function, batch, *shared) for batch in batches]
        return self.collect(futures, [len(batch) for batch in batches], "images")

    def collect(self, futures: Sequence[Any], sizes: Sequence[int], unit: str) -> list[Any]:
        """Wait for results, counting each future as so many units of progress."""
        if not futures:
            return []
        from distributed import as_completed

        self.reporter.expect(sum(sizes), unit)
        size_of = dict(zip(futures, sizes, strict=True))
        for future in as_completed(futures, loop=self.client.loop):
            if future.status != "finished":
                future.result()  # Raises the worker's error at once.
            self.reporter.advance(size_of[future])
        return list(self.client.gather(futures))

    def _connect(self, address: str) -> "Client":
        from distributed import Client

        try:
            client: Client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        self._resources.enter_context(client)
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError as error:
            raise BowdistError(f"the Dask scheduler at {address} has no workers") from error
        return client

    def _start_local(self) -> "Client":
        import dask.config
        from distributed import Client, LocalCluster

        key = "distributed.nanny.pre-spawn-environ"
        settings = {key: {**dask.config.get(key), **_WORKER_ENVIRONMENT}}
        self._resources.enter_context(dask.config.set(settings))
        self._resources.enter_context(_restoring_environment())
        with _holding_back_interrupts():
            cluster = LocalCluster(
                n_workers=self._workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                silence_logs=logging.CRITICAL,
            )
            self._resources.enter_context(cluster)
        client: Client = self._resources.enter_context(Client(cluster, set_as_default=False))
        self.reporter.note(f"Dask dashboard: {cluster.dashboard_link}")
        return client


@contextmanager
def _restoring_environment() -> Iterator[None]:
    """Dask passes variables to workers by setting them in this process, and leaves them set."""
    before = dict(os.environ)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _holding_back_interrupts() -> Iterator[None]:
    """Processes started meanwhile never see Ctrl-C, and leave it to the driver to stop them."""
    resource_tracker.ensure_running()  # Started later, it would let the signal through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
