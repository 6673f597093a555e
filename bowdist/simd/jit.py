"""The decorator that every compiled kernel uses."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

import numba
import xxhash
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.runtime.nrt import rtsys

# For work that is shared among threads: the CPUs at hand, unless NUMBA_NUM_THREADS says fewer.
THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]

_SIMD_DIGEST = xxhash.xxh32_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


class _Cache(FunctionCache):
    """Loads machine code without getting ready to compile, which is a third of a short command."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)  # type: ignore[no-untyped-call]
        return None


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function part of each kernel that calls it, so that its arguments stay constants."""
    return cast(Function, numba.njit(inline="always")(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, and keep the machine code for later processes."""
    # Numba watches only the kernel's own file, but compiles in this package, and any numbers and
    # kernels that it imports.
    others = sorted(
        f"{it.py_func.__qualname__} {Path(it.py_func.__code__.co_filename).read_bytes()!r}"
        for it in function.__globals__.values()
        if isinstance(it, Dispatcher) and it.py_func.__module__ != function.__module__
    )
    named = map(function.__globals__.get, function.__code__.co_names)
    numbers = [it for it in named if isinstance(it, int | float)]
    compiled_in = f"{_SIMD_DIGEST}{numbers}{others}"
    function.__qualname__ += "_" + xxhash.xxh32_hexdigest(compiled_in.encode())
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        """Of workers that start together, one compiles, and the others find its code."""
        lock = Path(dispatcher.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")
        with global_compiler_lock, ExitStack() as held:
            # Windows and some network file systems have no such lock, and then each compiles.
            with suppress(ImportError, OSError):
                import fcntl

                fcntl.flock(held.enter_context(lock.open("w")), fcntl.LOCK_EX)
            return load_or_compile(signature)

    dispatcher.compile = in_turn
    return cast(Function, dispatcher)
