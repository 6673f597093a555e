"""Descriptors' principal axes, rounded so that a projection is a sum of whole numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.codebook.narrow import (
    BLAS,
    GROUP_ROWS,
    Rows,
    as_tiles,
    available_paths,
    group_products,
    padded,
)
from bowdist.registry import stored
from bowdist.simd.dot_products import INSTRUCTIONS, high_halves
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, store

_NARROW_STEPS, _LONGEST_NARROW = 126, 128  # Rounding lengthens an axis a little.


@stored("basis", "axes origin steps")
@dataclass(frozen=True)
class Basis:
    """Principal axes, as (width, dimensions) whole numbers, and the mean's products with them.

    An axis is about `steps` long.
    """

    axes: Floats
    origin: Floats
    steps: int = 2**12

    @classmethod
    def of_scatter(cls, scatter: Floats, dimensions: int) -> Self:
        """Find the principal axes from the sum of `scatter` over all the descriptors."""
        mean = scatter[-1, :-1] / scatter[-1, -1]
        _, vectors = np.linalg.eigh(scatter[:-1, :-1] / scatter[-1, -1] - np.outer(mean, mean))
        axes = np.rint(vectors[:, ::-1][:, :dimensions] * _NARROW_STEPS)
        return cls(axes.astype(np.float32), np.rint(mean @ axes).astype(np.float32), _NARROW_STEPS)

    def __call__(self, descriptors: Bytes) -> Floats:
        """Project descriptors to whole coordinates, which are as precise as the bytes were."""
        return self.project(Rows.of(descriptors))

    def project(self, rows: Rows) -> Floats:
        if self._tiles is not None and rows.are_narrow:
            products = _product_kernel(available_paths()[0])(rows.values.view("i4"), self._tiles)
        else:
            products = rows.values[:, : len(self.axes)].astype(np.float32) @ self.axes
        return _coordinates(products, self.origin, self.steps)

    @cached_property
    def _tiles(self) -> Integers | None:
        path = available_paths()[0]
        if path == BLAS or np.linalg.norm(self.axes, axis=0).max() > _LONGEST_NARROW:
            return None
        lanes = INSTRUCTIONS[path].lanes
        axes = np.pad(self.axes.T.astype(np.int8), ((0, -len(self.origin) % lanes), (0, 0)))
        return as_tiles(padded(axes), lanes)


def scatter(descriptors: Bytes) -> Floats:
    """The exact sum of x x', where x is a descriptor with a 1 after it."""
    total = np.zeros((descriptors.shape[1] + 1,) * 2)
    for block in np.split(descriptors, range(4096, len(descriptors), 4096)):
        rows = np.column_stack([block, np.ones(len(block))])
        total += rows.T @ rows
    return total


@kernel
def _coordinates(products: Floats, origin: Floats, steps: int) -> Floats:
    points, scale = np.empty((len(products), len(origin)), np.float32), np.float32(1 / steps)
    for row in range(len(points)):
        for column in range(len(origin)):
            points[row, column] = np.rint((products[row, column] - origin[column]) * scale)
    return points


@cache
def _product_kernel(path: str) -> Callable[[Integers, Integers], Floats]:
    lanes = INSTRUCTIONS[path].lanes

    def multiply(quads: Integers, tiles: Integers) -> Floats:
        products = np.empty((len(quads) + GROUP_ROWS, len(tiles) * lanes), np.float32)
        rows = np.minimum(np.arange(len(products)), len(quads) - 1).astype(np.uint32)
        for at in range(0, len(quads), GROUP_ROWS):
            for tile in range(len(tiles)):
                group = group_products(path, lanes, quads, rows, at, tiles, tile)
                for offset, sums in enumerate(group):
                    own = convert(high_halves(path, sums), np.float32) * 2.0**-16
                    store(products, (at + offset, tile * lanes), own)
        return products[: len(quads)]

    multiply.__qualname__ = f"multiply_{path}"  # each path has its own cache file
    return kernel(multiply)
