"""How like the training images a new one is, from its distance to a sample of their sketches.

A *sketch* folds an image's blocks, with fixed random signs, into a short row of bytes that keeps
their cosines. An image's distance is its mean cosine distance from the three nearest sketches, over
the root of theirs from their own neighbours: a varied class thus gets more room than a uniform one.
Its *familiarity* is the share of held-out training images that lie further away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, panels
from bowdist.registry import stored
from bowdist.simd.jit import kernel

UNKNOWN_SHARE = 0.02  # An image is unknown if its familiarity is lower.
SAMPLE = 2000  # images

_WIDTH, _PEAK = 2048, 127
_NEIGHBOURS = 3
_LEAST_DISTANCE = 1e-4  # which rounding a sketch to bytes can give


def sketch(blocks: Sequence[Block]) -> Array:
    """Return (images, width) signed bytes. The blocks count alike."""
    sums, start = np.zeros((len(blocks[0]), _WIDTH), np.float32), 0
    signs = _signs(sum(it.shape[1] for it in blocks))
    for block in blocks:
        own, turn = np.zeros_like(sums), start
        for panel in panels(block):
            _fold(np.ascontiguousarray(panel), signs[start:], own)
            start += panel.shape[1]
        # Narrow blocks thus lie side by side, and lose nothing.
        sums += np.roll(own / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-12), turn, axis=1)
    rounded: Array = np.rint(sums * (_PEAK / (abs(sums).max(axis=1, keepdims=True) + 1e-12)))
    return rounded.astype(np.int8)


def distances_among(sketches: Array) -> Floats:
    """Return the cosine distance of every pair of sketches."""
    rows = _Rows.of(sketches)
    return rows.distances(rows)


def held_out_distances(distances: Floats, groups: Integers) -> tuple[Floats, Floats]:
    """Return each image's distance from the other groups, and its scale for others'."""
    groups = groups if np.ptp(groups) else np.arange(len(groups))
    means, nearest = _nearest(np.where(groups == groups[:, None], np.inf, distances))
    return means / np.sqrt(means[nearest].mean(axis=1)), means


@stored("familiarity", "blocks sketches scales held_out expects_blanks")
@dataclass(frozen=True)
class Familiarity:
    """A sample of the training images' sketches, and how far from it others like them lie.

    Attributes:
        blocks: The numbers of the blocks that are sketched.
        scales: Each sketch's mean distance from its nearest in other groups.
        held_out: The rising distances of images from the sample without their own group.
        expects_blanks: Whether blank pictures make up most of some class.
    """

    blocks: tuple[int, ...]
    sketches: Array
    scales: Floats
    held_out: Floats
    expects_blanks: bool = False

    @classmethod
    def fit(cls, blocks: Sequence[int], sketches: Array, groups: Integers) -> Self:
        held_out, scales = held_out_distances(distances_among(sketches), groups)
        return cls(tuple(blocks), sketches, scales, np.sort(held_out))

    def __call__(self, blocks: Sequence[Block]) -> Floats:
        """Return each image's familiarity. Past the furthest held-out image it dies away."""
        distances, known = self.distances(sketch([blocks[it] for it in self.blocks])), self.held_out
        shares = np.interp(distances, np.append(0, known), np.linspace(1, 0, len(known) + 2)[:-1])
        middle = known[len(known) // 2]
        pace = np.log(len(known) / 2 + 1) / max(known[-1] - middle, 0.1 * middle)
        familiarity: Floats = shares * np.exp(-pace * (distances - known[-1]).clip(0))
        return familiarity

    def distances(self, sketches: Array) -> Floats:
        means, nearest = _nearest(_Rows.of(sketches).distances(self._rows))
        distances: Floats = means / np.sqrt(self.scales[nearest].mean(axis=1))
        return distances

    @cached_property
    def _rows(self) -> _Rows:
        return _Rows.of(self.sketches)


@dataclass(frozen=True)
class _Rows:
    """Sketches as whole floats, whose products BLAS adds exactly, whatever the batch."""

    values: Floats
    inverse_lengths: Floats

    @classmethod
    def of(cls, sketches: Array) -> Self:
        values = sketches.astype(np.float32)
        return cls(values, 1 / np.sqrt(np.einsum("ij,ij->i", values, values).clip(1)))

    def distances(self, others: _Rows) -> Floats:
        distances: Floats = self.values @ others.values.T
        distances *= -self.inverse_lengths[:, None]
        distances *= others.inverse_lengths
        distances += 1
        return distances


def _nearest(distances: Floats) -> tuple[Floats, Integers]:
    """Return the mean of each row's few least distances, and their columns. It spoils the rows."""
    rows, least, columns = np.arange(len(distances)), [], []
    for _ in range(min(_NEIGHBOURS, int(np.isfinite(distances).sum(axis=1).min()))):
        columns.append(distances.argmin(axis=1))
        least.append(distances[rows, columns[-1]])
        distances[rows, columns[-1]] = np.inf
    return np.mean(least, axis=0).clip(_LEAST_DISTANCE), np.column_stack(columns)


@cache
def _signs(count: int) -> Array:
    """NumPy never changes what its old generator gives, so stored sketches stay valid."""
    return np.random.RandomState(0).randint(2, size=count).astype(np.int8) * 2 - 1


@kernel
def _fold(panel: Array, signs: Array, sums: Floats) -> None:
    for row in range(len(panel)):
        for start in range(0, panel.shape[1], _WIDTH):
            values, own_signs = panel[row, start : start + _WIDTH], signs[start:]
            for column in range(len(values)):
                sums[row, column] += np.float32(values[column]) * np.float32(own_signs[column])
