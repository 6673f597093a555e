"""Products of matrices of whole numbers, of which the first is often mostly zeros.

Where all sums stay below 2^24, float32 holds them exactly, so each way gives the same result.
"""

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import float_panels
from bowdist.simd.aligned import aligned_zeros
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import load, multiply_add, splat, store

_MOST_FILLED = 1 / 3  # of the first matrix, up to which it pays to leave out the zeros
_LANES = 32


def multiply(left: Array, right: Array) -> Floats:
    """Return `left @ right` in float32."""
    if (count := int(np.count_nonzero(left))) <= _MOST_FILLED * left.size:
        return _multiply_sparse(*_without_zeros(left, count), right)[:, : right.shape[1]]
    left = left.astype(np.float32, copy=False)
    return np.hstack([left @ panel for _, panel in float_panels(right)])


@kernel
def _without_zeros(matrix: Array, count: int) -> tuple[Integers, Integers, Floats]:
    """Return where each row's entries start and stop, their columns, and their values."""
    stops, at = np.zeros(len(matrix) + 1, np.uintp), np.uintp(0)
    columns, values = np.empty(count + 1, np.uint32), np.empty(count + 1, np.float32)
    for row in range(len(matrix)):
        for column, value in enumerate(matrix[row]):
            columns[at] = column
            at += np.uintp(value != 0)  # A branch would be mispredicted.
        stops[row + 1] = at
        for entry in range(stops[row], at):
            values[entry] = matrix[row, columns[entry]]
    return stops, columns, values


@kernel
def _multiply_sparse(stops: Integers, columns: Integers, values: Floats, right: Array) -> Floats:
    """Take so few columns of `right` at a time that they stay in the cache for all the rows."""
    product = np.empty((len(stops) - 1, -(-right.shape[1] // _LANES) * _LANES), np.float32)
    panel = aligned_zeros(len(right), _LANES)
    for first in range(0, right.shape[1], _LANES):
        for row in range(len(right)):
            for lane, value in enumerate(right[row, first : first + _LANES]):
                panel[row, lane] = value
        for row in range(len(product)):
            sums = splat(np.float32(0), _LANES)
            for at in range(stops[row], stops[row + 1]):
                sums = multiply_add(load(panel, (columns[at], 0), _LANES), values[at], sums)
            store(product, (row, first), sums)
    return product
