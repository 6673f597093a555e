"""Sums over the dimensions of every pair of rows from two blocks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from operator import iadd

import numpy as np

from bowdist.arrays import Floats
from bowdist.blocks import Block, panels
from bowdist.simd.aligned import aligned_zeros
from bowdist.simd.jit import THREADS, kernel
from bowdist.simd.vectors import load, minimum, reinterpret, splat, store, total

_LANES = 64  # rows of the second block, whose sums with one row of the first fill the registers
_COLUMNS = 96  # of which those rows stay in the first-level cache


def intersections(first: Block, second: Block) -> Floats:
    """Sum min(x, y) for every pair of rows, which must not be negative."""
    return _over_panels(partial(_sum_terms, False), first, second)


def chi2_distances(first: Block, second: Block) -> Floats:
    """Sum (x - y)^2 / (x + y) for every pair of rows, which must not be negative."""
    return _over_panels(_chi2_distances, first, second)


def dot_products(first: Block, second: Block) -> Floats:
    return _over_panels(lambda x, y: x @ y.T, first, second)


def squared_distances(first: Block, second: Block) -> Floats:
    return _over_panels(_squared_distances, first, second)


def centre(gram: Floats) -> Floats:
    """Turn rows' dot products into those of the same rows about their mean."""
    means = gram.mean(axis=0)
    centred: Floats = gram - means - means[:, None] + means.mean()
    return centred


def _over_panels(
    compare: Callable[[Floats, Floats], Floats], first: Block, second: Block
) -> Floats:
    if first is second:
        return reduce(iadd, (compare(panel, panel) for panel in panels(first)))
    return reduce(iadd, map(compare, panels(first), panels(second), strict=True))


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squares = first @ second.T
    squares *= -2
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return np.maximum(squares, 0, out=squares)


def _chi2_distances(first: Floats, second: Floats) -> Floats:
    """(x - y)^2 / (x + y) is x + y - 4 x y / (x + y), whose last term vanishes with x."""
    distances = _sum_terms(True, first, second)
    distances *= -4
    distances += first.sum(axis=1)[:, None]
    distances += second.sum(axis=1)
    return np.maximum(distances, 0, out=distances)


def _sum_terms(harmonic: bool, first: Floats, second: Floats) -> Floats:
    """Sum min(x, y), or x y / (x + y). Both are 0 where x is, as most of a histogram is."""
    symmetric = first is second
    first, second = (np.ascontiguousarray(rows, np.float32) for rows in (first, second))
    if len(first) == 1 and not harmonic:  # Turning the second block would cost more than the sums.
        return _minima_of_one(first[0], second)[None]
    tiles = np.zeros((-(-len(second) // _LANES), len(first), _LANES), np.float32)
    add_share = partial(_add_terms, harmonic, symmetric, first, second, tiles, THREADS)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(add_share, range(THREADS)))
    starts = range(0, len(second), _LANES)
    sums = np.hstack([it[:, : len(second) - at] for it, at in zip(tiles, starts, strict=True)])
    if symmetric:
        for start in starts:
            sums[:start, start : start + _LANES] = sums[start : start + _LANES, :start].T
    return sums


@kernel
def _minima_of_one(query: Floats, rows: Floats) -> Floats:
    sums, whole = np.zeros(len(rows), np.float32), len(query) - len(query) % _LANES
    for row in range(len(rows)):
        terms = splat(np.float32(0), _LANES)
        for column in range(0, whole, _LANES):
            terms += minimum(load(query, column, _LANES), load(rows, (row, column), _LANES))
        sums[row] = total(terms)
        for column in range(whole, len(query)):
            sums[row] += min(query[column], rows[row, column])
    return sums


@kernel
def _add_terms(
    harmonic: bool,
    lower_half: bool,
    first: Floats,
    second: Floats,
    sums: Floats,
    shares: int,
    share: int,
) -> None:
    """Fill one share of the (tiles, rows of `first`, lanes) sums."""
    columns = np.empty((len(first), _COLUMNS + 1), np.uint8)
    values = np.empty((len(first), _COLUMNS + 1), np.float32)
    counts = np.empty(len(first), np.intp)
    turned = aligned_zeros(_COLUMNS, _LANES)
    value_bits, turned_bits = values.view(np.int32), turned.view(np.int32)
    for start in range(0, first.shape[1], _COLUMNS):
        for row in range(len(first)):
            count = 0
            for column, value in enumerate(first[row, start : start + _COLUMNS]):
                columns[row, np.uintp(count)], values[row, np.uintp(count)] = column, value
                count += value != 0
            counts[row] = count
        for tile in range(share, len(sums), shares):
            for lane, others in enumerate(second[tile * _LANES : (tile + 1) * _LANES]):
                for column, value in enumerate(others[start : start + _COLUMNS]):
                    turned[column, lane] = value
            for row in range(tile * _LANES if lower_half else 0, len(first)):
                terms = splat(np.float32(0), _LANES)
                if harmonic:
                    for place in range(counts[row]):
                        x, y = values[row, place], load(turned, (columns[row, place], 0), _LANES)
                        terms += y * x / (y + x)
                else:
                    # Such floats are ordered as their bits are, and the integer minimum does not
                    # compete with the addition for an execution port.
                    for place in range(counts[row]):
                        y = load(turned_bits, (columns[row, place], 0), _LANES)
                        terms += reinterpret(minimum(y, value_bits[row, place]), np.float32)
                store(sums, (tile, row, 0), load(sums, (tile, row, 0), _LANES) + terms)
