"""Sums over the dimensions of every pair of rows from two blocks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from operator import iadd

import numpy as np

from bowdist.arrays import Floats
from bowdist.blocks import Block, panels
from bowdist.simd.jit import THREADS, kernel
from bowdist.simd.vectors import load, maximum, minimum, splat, total

_LANES = 16
_ROWS = 4  # of the first matrix, which share each load from the second
_TASK_ROWS = 64
_COLUMNS = 1024  # of which a task's rows stay in the second-level cache


def intersections(first: Block, second: Block) -> Floats:
    """The sum of min(x, y)."""
    return _over_panels(partial(_sum_terms, False), first, second)


def chi2_distances(first: Block, second: Block) -> Floats:
    """The sum of (x - y)^2 / (x + y), for rows that are not negative."""
    return _over_panels(partial(_sum_terms, True), first, second)


def dot_products(first: Block, second: Block) -> Floats:
    return _over_panels(lambda x, y: x @ y.T, first, second)


def squared_distances(first: Block, second: Block) -> Floats:
    return _over_panels(_squared_distances, first, second)


def _over_panels(
    compare: Callable[[Floats, Floats], Floats], first: Block, second: Block
) -> Floats:
    if first is second:
        return reduce(iadd, (compare(panel, panel) for panel in panels(first)))
    return reduce(iadd, map(compare, panels(first), panels(second)))


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squares = first @ second.T
    squares *= -2
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return np.maximum(squares, 0, out=squares)


def _sum_terms(chi2: bool, first: Floats, second: Floats) -> Floats:
    symmetric = first is second
    sums = np.zeros((len(first), len(second)), np.float32)
    others = _padded(second, 1)

    def fill(start: int) -> None:
        rows = _padded(first[start : start + _TASK_ROWS], _ROWS)
        stop = min(start + _TASK_ROWS, len(first))
        needed = stop if symmetric else len(second)
        block = np.zeros((len(rows), needed), np.float32)
        _add_terms(chi2, rows, others[:needed], block)
        sums[start:stop, :needed] = block[: stop - start]
        if symmetric:
            sums[:start, start:stop] = block[: stop - start, :start].T

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(fill, range(0, len(first), _TASK_ROWS)))
    return sums


def _padded(matrix: Floats, row_multiple: int) -> Floats:
    rows, columns = -len(matrix) % row_multiple, -matrix.shape[1] % _LANES
    matrix = np.ascontiguousarray(matrix, np.float32)
    return np.pad(matrix, ((0, rows), (0, columns))) if rows or columns else matrix


@kernel
def _add_terms(chi2: bool, first: Floats, second: Floats, sums: Floats) -> None:
    def term(row: int, column: int, y: Floats) -> Floats:
        x = load(first, (row, column), _LANES)
        value: Floats = (x - y) * (x - y) / maximum(x + y, 1e-20) if chi2 else minimum(x, y)
        return value

    for start in range(0, first.shape[1], _COLUMNS):
        stop = min(start + _COLUMNS, first.shape[1])
        for j in range(len(second)):
            for i in range(0, len(first), _ROWS):
                a = b = c = d = splat(np.float32(0), _LANES)
                for column in range(start, stop, _LANES):
                    y = load(second, (j, column), _LANES)
                    a += term(i, column, y)
                    b += term(i + 1, column, y)
                    c += term(i + 2, column, y)
                    d += term(i + 3, column, y)
                sums[i, j] += total(a)
                sums[i + 1, j] += total(b)
                sums[i + 2, j] += total(c)
                sums[i + 3, j] += total(d)
