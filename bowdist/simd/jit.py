"""The decorator that every compiled kernel uses."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from numba.core.compiler_lock import global_compiler_lock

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
    dispatcher: Any = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        """Of workers that start together, one compiles, and the others find its code."""
        lock = Path(dispatcher.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")
        with global_compiler_lock, lock.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            return load_or_compile(signature)

    dispatcher.compile = in_turn
    return cast(Function, dispatcher)
