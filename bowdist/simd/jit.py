"""The decorator that every compiled kernel uses."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash

Function = TypeVar("Function", bound=Callable[..., Any])

# For the steps that run on the driver: the CPUs it may use, unless NUMBA_NUM_THREADS says fewer.
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

_SIMD_DIGEST = xxhash.xxh32_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code for later processes."""
    # Numba watches only the kernel's own file, but this package's code is compiled into it too.
    function.__qualname__ += f"_{_SIMD_DIGEST}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
