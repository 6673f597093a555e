"""Importing this does what a worker would otherwise do during its first task."""

import gc
from importlib import import_module

from numba.core.registry import cpu_target

for _name in (
    "distributed.nanny",
    "distributed.http.worker.prometheus",
    "zarr",
    "bowdist.pipeline.index",
    "bowdist.pipeline.train",
):
    import_module(_name)
cpu_target.target_context.refresh()
gc.freeze()  # None of it will become garbage, and the collector need not look again.
