"""Processes' settings: local workers' environment and head start, and the driver's heap."""

import atexit
import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker

PRELOAD = "bowdist.runtime.preload"
ENVIRONMENT = {
    # A worker has one core.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    # By Dask's default glibc hands every shard's buffers back, and faults them in again.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_ARENA_MAX": "1",
}


def start_importing() -> None:
    """Workers will be forks of one process, which imports while this one does.

    Python has one such process for a whole program, so only the command line may call this.
    """
    if sys.platform != "linux":  # Elsewhere, system libraries do not survive a fork.
        return
    forkserver.set_forkserver_preload([PRELOAD])
    try:
        with holding_back_interrupts(), restoring_environment():
            os.environ.update(ENVIRONMENT)
            forkserver.ensure_running()
    except OSError:  # TMPDIR may be too long for a socket's name. Workers then start afresh.
        return
    os.environ["DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD"] = "forkserver"
    # It would otherwise outlive a command that turns out not to need it.
    atexit.register(os.kill, vars(forkserver)["_forkserver"]._forkserver_pid, signal.SIGKILL)


def release_memory() -> None:
    """Hand back the gaps that copies of a table leave in glibc's heap, too small to use again."""
    if arrow := sys.modules.get("pyarrow"):  # Some commands do without it.
        arrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def restoring_environment() -> Iterator[None]:
    """Variables reach a new process by being set in this one, and Dask leaves them set."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def holding_back_interrupts() -> Iterator[None]:
    """Processes started meanwhile never see Ctrl-C, and leave it to the driver to stop them."""
    if sys.platform == "win32":  # It has no masks of signals.
        yield
        return
    resource_tracker.ensure_running()  # Started later, it would let the signal through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
