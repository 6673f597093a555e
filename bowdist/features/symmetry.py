"""Turning described patches to face one way, without describing them again.

The eight symmetries of a square only move a descriptor's values about, and negate some. They are
numbered by the octant that they bring to between 0° and 45°: bit 0 mirrors x, bit 1 mirrors y, and
then bit 2 swaps the two. Patches so aligned are described alike however the image is turned by
right angles or mirrored, and one training image stands for eight.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Bytes, Integers
from bowdist.simd.jit import kernel

OCTANTS = 8


@dataclass(frozen=True)
class Symmetry:
    """How one kind of descriptor follows its patch.

    Attributes:
        sources: (octants, width), the column that each value comes from.
        pivots: (octants, width). The value v then becomes |pivot - v|, so 0 keeps it.
        slopes: (2, width). Products with these give the x and y of the patch's gradient.
    """

    sources: Integers
    pivots: Integers
    slopes: Integers

    @classmethod
    def of(cls, move: Callable[[bool, bool, bool], Array], slopes: Array, pivot: int = 0) -> Self:
        """Build from `move`, which maps an octant's bits to sources, as `~source` if negated."""
        moves = np.array([move(it & 1 > 0, it & 2 > 0, it & 4 > 0) for it in range(OCTANTS)])
        moves = moves.reshape(OCTANTS, -1)
        return cls(np.maximum(moves, ~moves), (moves < 0) * pivot, slopes.reshape(2, -1))

    @classmethod
    def unmoved(cls, width: int) -> Self:
        """Return the symmetry of a descriptor that turning does not change."""
        return cls.of(lambda *_: np.arange(width), np.zeros((2, width), int))

    @classmethod
    def join(cls, parts: Sequence[Self], scales: Sequence[float]) -> Self:
        """Return the symmetry of descriptors that have been scaled and put side by side."""
        starts = np.cumsum([0, *(part.sources.shape[1] for part in parts)])
        sources = [part.sources + start for part, start in zip(parts, starts, strict=False)]
        pivots = [np.rint(part.pivots * it) for part, it in zip(parts, scales, strict=True)]
        slopes = np.hstack([part.slopes for part in parts])
        return cls(np.hstack(sources), np.hstack(pivots).astype(int), slopes)

    def gradient_octants(self, descriptors: Bytes) -> Bytes:
        """Return the octant of each patch's mean gradient."""
        # A value that can be negated stands for 0 at half its pivot.
        doubled = 2 * _products(np.ascontiguousarray(descriptors), self.slopes.astype(np.int16))
        return octants_of(*(doubled - (self.slopes @ self.pivots.max(axis=0))[:, None]))

    def turn(self, descriptors: Bytes, octants: Bytes) -> Bytes:
        """Return the descriptors as if each patch were turned from its octant to the first."""
        turned = np.empty(descriptors.shape, np.uint8)
        tables = self.sources.astype(np.uint16), self.pivots.astype(np.uint8)
        _turn(np.ascontiguousarray(descriptors), np.ascontiguousarray(octants), *tables, turned)
        return turned


def octants_of(x: Array, y: Array) -> Bytes:
    """Return the octant of each direction (x, y)."""
    octants: Bytes = (x < 0) + np.uint8(2) * (y < 0) + np.uint8(4) * (np.abs(y) > np.abs(x))
    return octants


@kernel
def _products(rows: Bytes, slopes: Integers) -> Integers:
    products = np.empty((2, len(rows)), np.int32)
    for row in range(len(rows)):
        x = y = np.int32(0)
        for column in range(rows.shape[1]):
            x = np.int32(x + np.int32(rows[row, column]) * np.int32(slopes[0, column]))
            y = np.int32(y + np.int32(rows[row, column]) * np.int32(slopes[1, column]))
        products[0, row], products[1, row] = x, y
    return products


@kernel
def _turn(rows: Bytes, octants: Bytes, sources: Integers, pivots: Bytes, out: Bytes) -> None:
    for row, octant in enumerate(octants):
        for column in range(rows.shape[1]):
            out[row, column] = rows[row, sources[octant, column]]
        for column in range(rows.shape[1]):
            value, pivot = out[row, column], pivots[octant, column]
            out[row, column] = max(value, pivot) - min(value, pivot)
