"""faiss, whose own OpenBLAS is too old to know new CPUs and would use its slowest kernel there."""

import os
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_info


def _load() -> Any:
    pool = next(it for it in threadpool_info() if np.__name__ in it["filepath"])
    with patch.dict(os.environ, OPENBLAS_CORETYPE=pool["architecture"]):
        return import_module("faiss")


faiss = _load()
