"""Importing this does what a worker would otherwise do during its first task."""

import gc
from importlib import import_module

for _name in (
    "distributed.nanny",
    "distributed.http.worker.prometheus",
    "zarr",
    "bowdist.pipeline.index",
    "bowdist.pipeline.train",
):
    import_module(_name)
gc.freeze()  # None of it will become garbage, and the collector need not look again.
