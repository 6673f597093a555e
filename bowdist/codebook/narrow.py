"""Products of *narrow* vectors: values to 127 and length to 255, as all descriptors are.

Such a product fits 16 bits, so the CPU's byte instructions give it exactly. Other vectors, and
CPUs without those instructions, go through BLAS, where floats hold the same integers.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bowdist.arrays import Array, Bytes, Integers, read_only
from bowdist.simd.dot_products import add_products, available_instructions
from bowdist.simd.jit import inlined, kernel
from bowdist.simd.vectors import convert, load, splat, total

BLAS = "blas"
NARROW_NORM = 255**2
GROUP_ROWS = 6  # which share each load of a tile, and whose sums just fit the registers

_STEP = 8  # values that are measured at once


def available_paths() -> tuple[str, ...]:
    """The ways in which this CPU can multiply bytes, fastest first."""
    return (*available_instructions(), BLAS)


@dataclass(frozen=True)
class Rows:
    """Rows of bytes, padded with zeros as the kernels want them, and their squared lengths."""

    values: Bytes
    norms: Integers
    are_narrow: bool

    @classmethod
    def of(cls, rows: Bytes) -> Self:
        norms = _squared_lengths(values := read_only(padded(rows)))
        are_small = values.max(initial=0) <= 127
        return cls(values, norms, bool(are_small and norms.max(initial=0) <= NARROW_NORM))


def padded(rows: Array) -> Array:
    padding = -rows.shape[1] % _STEP
    return np.hstack([rows, np.zeros((len(rows), padding), rows.dtype)]) if padding else rows


def as_tiles(vectors: Array, lanes: int) -> Integers:
    """Lay out padded int8 vectors as (tiles, width / 4, lanes), with four values to an int32."""
    quads = np.ascontiguousarray(vectors).view(np.int32)
    return np.ascontiguousarray(quads.reshape(-1, lanes, quads.shape[1]).transpose(0, 2, 1))


@inlined
def group_products(
    path: str, lanes: int, quads: Integers, rows: Integers, at: int, tiles: Integers, tile: int
) -> tuple[Any, ...]:
    """Multiply a tile by the rows of `quads` that are named in `rows`, from `at` on."""
    p, q, r = rows[at], rows[at + 1], rows[at + 2]
    s, t, u = rows[at + 3], rows[at + 4], rows[at + 5]
    a = b = c = d = e = f = splat(np.int32(0), lanes)
    for quad in range(tiles.shape[1]):
        others = load(tiles, (tile, quad, 0), lanes)
        a = add_products(path, a, splat(quads[p, quad], lanes), others)
        b = add_products(path, b, splat(quads[q, quad], lanes), others)
        c = add_products(path, c, splat(quads[r, quad], lanes), others)
        d = add_products(path, d, splat(quads[s, quad], lanes), others)
        e = add_products(path, e, splat(quads[t, quad], lanes), others)
        f = add_products(path, f, splat(quads[u, quad], lanes), others)
    return a, b, c, d, e, f


@kernel
def _squared_lengths(rows: Bytes) -> Integers:
    lengths = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        squares = splat(np.int32(0), _STEP)
        for column in range(0, rows.shape[1], _STEP):
            values = convert(load(rows, (row, column), _STEP), np.int32)
            squares += values * values
        lengths[row] = total(squares)
    return lengths
