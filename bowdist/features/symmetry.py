"""Turning described patches to face one way, without describing them again.

The eight symmetries of a square only move a descriptor's values about, and negate some. They are
numbered by the octant that they bring to between 0° and 45°: bit 0 mirrors x, bit 1 mirrors y, and
then bit 2 swaps the two. Patches so aligned are described alike however the image is turned by
right angles or mirrored, and one training image stands for eight.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from bowdist.arrays import Array, Bytes, Integers, read_only
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import load, maximum, permute, splat, store, where

OCTANTS = 8

_LANES = 16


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
        zeros = self.slopes @ self.pivots.max(axis=0)
        return _gradient_octants(read_only(descriptors), self.slopes.astype(np.int16), zeros)

    def turn(self, descriptors: Bytes, octants: Bytes) -> Bytes:
        """Return the descriptors as if each patch were turned from its octant to the first."""
        width = descriptors.shape[1]
        rows = np.pad(descriptors, ((0, 0), (0, _LANES - width))) if width < _LANES else descriptors
        return _turn(read_only(rows), read_only(octants), *self._moves)[:, :width]

    @cached_property
    def _moves(self) -> tuple[Integers, Bytes, Bytes, Bytes]:
        """Build each 16 turned values from a few windows of 16, which the CPU can reorder at once.

        Returns where each window starts, the places of the values in it, masks of the values that
        it gives, and the pivots.
        """
        padding = (0, 0), (0, max(0, _LANES - self.sources.shape[1]))
        sources, pivots = np.pad(self.sources, padding), np.pad(self.pivots, padding)
        last = sources.shape[1] - _LANES
        firsts = np.minimum(np.arange(0, sources.shape[1], _LANES), last)
        starts = np.zeros((OCTANTS, len(firsts), _LANES), np.uint32)
        places, masks = np.zeros((2, *starts.shape, _LANES), np.uint8)
        for at in product(range(OCTANTS), range(len(firsts))):
            own, is_left = sources[at[0], firsts[at[1]] :][:_LANES], np.ones(_LANES, bool)
            for window in range(_LANES):
                if not is_left.any():
                    break
                starts[*at, window] = start = min(own[is_left].min(), last)
                is_given = is_left & (own < start + _LANES)
                places[*at, window], masks[*at, window] = (own - start) * is_given, 255 * is_given
                is_left &= ~is_given
        used = masks.any(axis=(0, 1, 3))
        starts, places, masks = (it.compress(used, axis=2) for it in (starts, places, masks))
        return starts, places, masks, pivots.astype(np.uint8)


@kernel
def octant_of(x: float, y: float) -> int:
    """Return the octant of the direction (x, y)."""
    return (x < 0) + 2 * (y < 0) + 4 * (abs(y) > abs(x))


@kernel
def _gradient_octants(rows: Bytes, slopes: Integers, zeros: Integers) -> Bytes:
    octants = np.empty(len(rows), np.uint8)
    for row in range(len(rows)):
        x = y = np.int32(0)
        for column in range(rows.shape[1]):
            x = np.int32(x + np.int32(rows[row, column]) * np.int32(slopes[0, column]))
            y = np.int32(y + np.int32(rows[row, column]) * np.int32(slopes[1, column]))
        octants[row] = octant_of(2.0 * x - zeros[0], 2.0 * y - zeros[1])
    return octants


@kernel
def _turn(
    rows: Bytes, octants: Bytes, starts: Integers, places: Bytes, masks: Bytes, pivots: Bytes
) -> Bytes:
    turned = np.empty(rows.shape, np.uint8)
    for row, octant in enumerate(octants):
        for part in range(starts.shape[1]):
            values = splat(np.uint8(0), _LANES)
            for window in range(starts.shape[2]):
                at, own = (octant, part, window, 0), (row, starts[octant, part, window])
                moved = permute(load(rows, own, _LANES), load(places, at, _LANES))
                values += moved & load(masks, at, _LANES)
            first = min(part * _LANES, rows.shape[1] - _LANES)
            pivot = load(pivots, (octant, first), _LANES)
            negated = maximum(pivot - values, values - pivot)
            store(turned, (row, first), where(pivot > 0, negated, values))
    return turned
