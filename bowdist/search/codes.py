"""Angular binary codes, of Gong, Kumar, Verma and Lazebnik (2012).

The code of a vector is the corner of the unit cube that is nearest to it in angle, after a
projection that is learned to make that angle small. Codes are compared by their cosine.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.registry import stored
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import count_ones, load, total

BITS = 1024

_WORDS = BITS // 64
_ROUNDS = 5


@stored("coder", "origin projection")
@dataclass(frozen=True)
class Coder:
    """`projection` is (width, BITS), with orthonormal columns as far as the width allows."""

    origin: Floats
    projection: Floats

    @classmethod
    def learn(cls, vectors: Floats) -> Self:
        """In turn: the best codes for the projection, and the best projection for the codes."""
        origin = vectors.mean(axis=0)
        centred, random = vectors - origin, np.random.default_rng(0)
        projection: Floats = random.standard_normal((vectors.shape[1], BITS), np.float32)
        for _ in range(_ROUNDS):
            corners = nearest_corners(centred @ projection).astype(np.float32)
            corners /= np.sqrt(corners.sum(axis=1, keepdims=True))
            left, _, right = np.linalg.svd(centred.T @ corners, full_matrices=False)
            projection = left @ right
        return cls(origin, projection)

    def __call__(self, vectors: Floats) -> Integers:
        """(vectors, BITS / 64) uint64. Values that short vectors lack count as the origin's."""
        width = vectors.shape[1]
        corners = nearest_corners((vectors - self.origin[:width]) @ self.projection[:width])
        return np.packbits(corners, axis=1).view(np.uint64)


@stored("codes", "coder learned_at bits")
@dataclass(frozen=True)
class Codes:
    """Each image's binary code. `learned_at` is the size that the index had when the coder was."""

    coder: Coder
    learned_at: int
    bits: Integers

    @cached_property
    def inverses(self) -> Floats:
        return inverse_lengths(self.bits)


def nearest_corners(points: Floats) -> Array:
    """Marks the m largest values of each row, where m maximises their sum over sqrt(m)."""
    ranked = -np.sort(-points, axis=1)
    cosines = ranked.cumsum(axis=1) / np.sqrt(np.arange(1, points.shape[1] + 1, dtype=np.float32))
    corners: Array = points >= np.take_along_axis(ranked, cosines.argmax(axis=1)[:, None], axis=1)
    return corners


def inverse_lengths(codes: Integers) -> Floats:
    lengths: Floats = np.bitwise_count(codes).sum(axis=1, dtype=np.float32) ** np.float32(-0.5)
    return lengths


def nearest_codes(codes: Integers, inverses: Floats, query: Integers, count: int) -> Integers:
    """The rising rows of the `count` codes with the greatest cosines, given `inverse_lengths`."""
    if count >= len(codes):
        return np.arange(len(codes))
    misfits = np.empty(len(codes), np.float32)
    _scan(codes, inverses, query, misfits)
    limit = np.partition(misfits, count - 1)[count - 1]
    near = np.flatnonzero(misfits <= limit)
    return np.sort(near[np.argsort(misfits[near], kind="stable")[:count]])


@kernel
def _scan(codes: Integers, inverses: Floats, query: Integers, misfits: Floats) -> None:
    wanted = load(query, 0, _WORDS)
    for row in range(len(codes)):
        shared = total(count_ones(load(codes, (row, 0), _WORDS) & wanted))
        misfits[row] = -np.float32(np.int32(shared)) * inverses[row]
