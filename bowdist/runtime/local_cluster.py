"""Starting Dask workers on this machine."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec

import dask.config
from distributed import LocalCluster

from bowdist.runtime.processes import (
    ENVIRONMENT,
    PRELOAD,
    holding_back_interrupts,
    restoring_environment,
)

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    # Here the watching takes its time from the workers' own cores.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.low-level-log-length": 0,  # It would keep a thousand partitions alive.
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "500ms",
}


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    key = "distributed.nanny.pre-spawn-environ"
    settings = {key: {**dask.config.get(key), **ENVIRONMENT}, **_SETTINGS}
    with (
        dask.config.set(settings),
        restoring_environment(),  # A worker may be started again at any time.
        _keeping_the_script_out(),
        ExitStack() as running,
    ):
        # `silence_logs` does not keep Dask's chatter from other handlers, such as Prefect's.
        logger = logging.getLogger("distributed")
        running.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        with holding_back_interrupts(), restoring_environment():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                preload=[PRELOAD, *dask.config.get("distributed.worker.preload")],
                silence_logs=logging.CRITICAL,
            )
            running.enter_context(cluster)
        yield cluster


@contextmanager
def _keeping_the_script_out() -> Iterator[None]:
    """A new process runs the caller's script again, unless that is a package's `__main__`."""
    main = sys.modules["__main__"]
    before, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before
