"""A Dask client, started when there is first something to compute."""

import logging
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bowdist.errors import BowdistError, InputError, KilledWorkerError
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.needs import Needs, memory_limit
from bowdist.runtime.progress import Reporter
from bowdist.runtime.tls import isolate_connections
from bowdist.simd.jit import THREADS

if TYPE_CHECKING:
    from distributed import Client


_SECONDS_BETWEEN_LOOKS = 1
_TASKS_PER_MESSAGE = 256
_STARTS_IN_CONNECTIONS = 8  # Starting local workers takes so many times as long as connecting.


class DaskCluster(Cluster):
    """`workers` local processes, by default one a core, or those of a running `scheduler`."""

    def __init__(self, workers: int | None, scheduler: str | None, reporter: Reporter) -> None:
        if workers is not None and scheduler is not None:
            raise InputError("give --workers or --scheduler, not both")
        super().__init__(reporter)
        self._workers, self._scheduler = workers, scheduler
        self._is_deserted = False
        self.require(Needs())

    def require(self, needs: Needs) -> None:
        self._needs, self._is_checked = needs, False

    def slots(self) -> int:
        with self._explaining():
            return max(1, sum(self._ready().nthreads().values()))

    def submit_each(
        self, function: Callable[..., Any], firsts: Sequence[Any], *shared: Any
    ) -> list[Any]:
        # Tasks go in one message, since Dask holds a second one back for 10 ms. None asks for a
        # worker: Dask does not give a task that lost its own to a worker that joins.
        if not firsts:
            return []
        # Dask starts them in the order of their keys.
        client, name = self._ready(), getattr(function, "func", function).__name__
        name += f"-{uuid.uuid4().hex}"
        keys = [f"{name}-{number:09}" for number in range(len(firsts))]
        needs, functions, *others = ([it] * len(firsts) for it in (self._needs, function, *shared))
        # Dask warns of a large message, such as that of a shared value.
        with self._explaining(), warnings.catch_warnings(action="ignore", category=UserWarning):
            columns = needs, functions, list(firsts), *others
            # For a pure function Dask would pickle each argument three times more, to hash it.
            futures = client.map(
                _run_task, *columns, key=keys, pure=False, batch_size=_TASKS_PER_MESSAGE
            )
        return list(futures)

    def share(self, value: Any) -> Any:
        """Unlike scattered data, it outlives the workers that hold it."""
        return self.submit(pickle.loads, pickle.dumps(value, pickle.HIGHEST_PROTOCOL))

    def gather(self, futures: Any) -> Any:
        with self._explaining():
            return self._ready().gather(futures)

    @property
    def _distance(self) -> int:
        return 1 if self._scheduler or "_client" in vars(self) else _STARTS_IN_CONNECTIONS

    def _ready(self) -> Client:
        client = self._client
        if not self._is_checked:
            with self._explaining():
                if self._scheduler:
                    self._needs.check_software(client)
                    client.run_on_scheduler(isolate_connections)
                    self._needs.check_workers(client)
                self._needs.check_memory(client)
            self._is_checked = True
        return client

    @cached_property
    def _client(self) -> Client:
        with self.reporter.aside("cluster"):
            import dask.config
            from dask.utils import parse_timedelta

            isolate_connections()
            client = self._connect(self._scheduler) if self._scheduler else self._start_local()
            patience = parse_timedelta(dask.config.get("bowdist.worker-timeout", "5 minutes"))
            done = threading.Event()
            threading.Thread(target=self._watch, args=(client, patience, done), daemon=True).start()
            self._resources.callback(done.set)
            with self._explaining():
                if not client.nthreads():
                    # An adaptive cluster starts workers only for tasks. This one needs no bowdist.
                    client.submit(int, pure=False).result()
        return client

    def _connect(self, address: str) -> Client:
        from distributed import Client

        try:
            client: Client = Client(address, set_as_default=False)
        except (OSError, ValueError, RuntimeError, TypeError) as error:  # Two are of TLS.
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        # A client that loses its scheduler logs tracebacks, besides raising the error.
        for logger in map(logging.getLogger, ("distributed.client", "distributed.batched")):
            logger.addFilter(_has_no_traceback)
            self._resources.callback(logger.removeFilter, _has_no_traceback)
        self._resources.enter_context(client)
        return client

    def _start_local(self) -> Client:
        from dask.system import CPU_COUNT  # Unlike Python's count, it heeds a container's quota.
        from distributed import Client

        from bowdist.runtime.local_cluster import local_cluster

        room = (memory_limit() - self._needs.shared_memory) // max(1, self._needs.memory)
        workers = self._workers or max(1, min(THREADS, CPU_COUNT, room))
        cluster = self._resources.enter_context(local_cluster(workers))
        client: Client = self._resources.enter_context(Client(cluster, set_as_default=False))
        self.reporter.note(f"Dask dashboard: {cluster.dashboard_link}")
        return client

    def _watch(self, client: Client, patience: float, done: threading.Event) -> None:
        """Dask would wait for a worker for ever. Closing the client ends every wait."""
        last_seen = time.monotonic()
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(Exception):  # The waits themselves tell of a lost scheduler.
                workers = client.scheduler_info(n_workers=-1)["workers"].values()
                # An adaptive cluster has no workers while the driver works alone.
                is_waiting = any(it.status == "pending" for it in list(client.futures.values()))
                if not is_waiting or any(worker["status"] == "running" for worker in workers):
                    last_seen = time.monotonic()
            if time.monotonic() - last_seen > patience:
                self._is_deserted = True
                client.close()
                return

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm.core import CommClosedError

        where = f"at {self._scheduler}" if self._scheduler else "on this machine"
        try:
            yield
        except BowdistError:
            raise
        except KilledWorker as error:
            if self._scheduler:  # One that joins without bowdist dies of its first task.
                self._needs.check_software(self._client)
            raise KilledWorkerError(
                f"the task {error.task} killed its workers, most likely for want of memory: "
                "use fewer workers, or larger ones"
            ) from error
        except Exception as error:
            if self._is_deserted:
                raise BowdistError(
                    f"the Dask scheduler {where} has no workers, or only ones paused for memory"
                ) from error
            client = vars(self).get("_client")
            is_cut_off = client is not None and client.status != "running"
            lost = CancelledError, ClosedClientError, CommClosedError
            if is_cut_off or isinstance(error, lost):
                raise BowdistError(f"lost the Dask scheduler {where}") from error
            raise


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


def _run_task[Result](needs: Needs, function: Callable[..., Result], *arguments: Any) -> Result:
    isolate_connections()
    needs.check_this_worker()  # It may have joined since the others were checked.
    return function(*arguments)
