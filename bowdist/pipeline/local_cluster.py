"""Starting Dask workers on this machine."""

import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

import dask.config
from distributed import LocalCluster

_LOOPBACK = "127.0.0.1"
_WORKER_ENVIRONMENT = {
    # Dask itself limits only BLAS and OpenMP.
    "NUMBA_NUM_THREADS": 1,
    "OPENCV_FOR_THREADS_NUM": 1,
    # By Dask's default glibc hands every image's buffers back, and faults them in again.
    "MALLOC_TRIM_THRESHOLD_": 2**28,
    "MALLOC_MMAP_THRESHOLD_": 2**25,
}
# Its sampling can deadlock Python 3.11 during a garbage collection.
_NO_PROFILER = {"distributed.worker.profile.enabled": False}


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    key = "distributed.nanny.pre-spawn-environ"
    settings: dict[str, Any] = {
        key: {**dask.config.get(key), **_WORKER_ENVIRONMENT},
        **_NO_PROFILER,
    }
    with (
        dask.config.set(settings),
        _restoring_environment(settings[key]),  # A worker may be started again at any time.
        _keeping_the_script_out(),
        ExitStack() as running,
    ):
        with _holding_back_interrupts(), _restoring_environment(settings[key]):
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                preload=["bowdist.pipeline.training"],
                silence_logs=logging.CRITICAL,
            )
            running.enter_context(cluster)
        yield cluster


@contextmanager
def _restoring_environment(names: Iterable[str]) -> Iterator[None]:
    """Dask passes variables to workers by setting them in this process, and leaves them set."""
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name in before:
            os.environ.pop(name, None)
        os.environ.update({name: it for name, it in before.items() if it is not None})


@contextmanager
def _keeping_the_script_out() -> Iterator[None]:
    """A new process runs the caller's script again, unless that is a package's `__main__`."""
    main = sys.modules["__main__"]
    before, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = before


@contextmanager
def _holding_back_interrupts() -> Iterator[None]:
    """Processes started meanwhile never see Ctrl-C, and leave it to the driver to stop them."""
    resource_tracker.ensure_running()  # Started later, it would let the signal through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
