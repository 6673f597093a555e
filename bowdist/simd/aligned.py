"""Scratch memory for kernels."""

import numpy as np

from bowdist.arrays import Floats
from bowdist.simd.jit import kernel

FLOATS_PER_LINE = 16


@kernel
def aligned_zeros(rows: int, columns: int) -> Floats:
    """Return float32 zeros that start a cache line: a vector across two is slower to load."""
    memory = np.zeros(rows * columns + FLOATS_PER_LINE, np.float32)
    start = -np.intp(memory.ctypes.data // 4) % FLOATS_PER_LINE
    return memory[start : start + rows * columns].reshape(rows, columns)
