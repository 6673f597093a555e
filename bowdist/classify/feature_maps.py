"""Features whose dot products stand for a kernel, so that a linear SVM can use it.

A map packs a block into the rows that training keeps in memory, and expands those into features,
which for the maps of `fit_map` are signed bytes.
The features are short of a factor for each column, `scales`, which costs less in the hyperplanes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats
from bowdist.blocks import Block, Factored, Signed
from bowdist.classify.kernels import BlockKernel, KernelName
from bowdist.registry import stored
from bowdist.simd.jit import kernel

LEVELS = 3
PEAK = 127  # of a feature's size

_CODES_PER_LEVEL = 255 // LEVELS
_QUANTILES = (0.35, 0.75, 1.0)  # of the values that are not 0
_LEAST_EIGENVALUE = 1e-5  # of the largest


@stored("identity map", "width")
@dataclass(frozen=True)
class Unchanged:
    """The identity map, for the linear kernel."""

    width: int

    def pack(self, block: Block) -> Array:
        return np.asarray(block)

    def expand(self, rows: Array) -> Array:
        return rows

    @property
    def scales(self) -> Floats:
        return np.ones(self.width)


@stored("step map", "knots")
@dataclass(frozen=True)
class Steps:
    """A feature map for the intersection kernel, as in Maji and Berg (2009), recalled.

    min(x, y) is the length of the range below both. A value's features say how much of each of a
    few steps lies below it, so the products are exact unless both values are inside one step.
    """

    knots: Floats  # (LEVELS + 1, width), from 0

    @classmethod
    def fit(cls, block: Floats) -> Self:
        ranked, zeros = np.sort(block, axis=0), (block <= 0).sum(axis=0)
        places = zeros + np.c_[list(_QUANTILES)] * (len(block) - 1 - zeros)
        knots = np.take_along_axis(ranked, places.astype(int).clip(0, len(block) - 1), axis=0)
        return cls(np.pad(knots, ((1, 0), (0, 0))))

    def pack(self, block: Block) -> Array:
        values, knots = (np.ascontiguousarray(it, np.float32) for it in (block, self.knots))
        return _climb(values, knots, np.maximum(np.diff(knots, axis=0), 1e-12))

    def expand(self, rows: Array) -> Array:
        return _by_level(rows)

    @property
    def scales(self) -> Floats:
        scales: Floats = np.sqrt(np.diff(self.knots, axis=0)).ravel() / _CODES_PER_LEVEL
        return scales


@stored("landmark map", "kernel whitening")
@dataclass(frozen=True)
class Landmarks:
    """Nyström's feature map for any kernel: the projection onto some training images' span."""

    kernel: BlockKernel
    whitening: Floats

    @classmethod
    def fit(cls, name: KernelName, block: Block) -> Self:
        kernel, gram = BlockKernel.fit(name, block)
        values, vectors = np.linalg.eigh(gram + 1)  # The 1 makes up for the centring.
        kept = values > _LEAST_EIGENVALUE * values[-1]
        # In float64 the order in which BLAS adds, which depends on the batch, does not show.
        return cls(kernel, (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float64))

    def pack(self, block: Block) -> Array:
        features: Floats = (self.kernel(block) + 1) @ self.whitening
        return features

    def expand(self, rows: Array) -> Array:
        return rows

    @property
    def scales(self) -> Floats:
        return np.ones(self.whitening.shape[1])


@stored("rounded map", "inner scales")
@dataclass(frozen=True)
class Rounded:
    """Another map's features as whole multiples of `scales`."""

    inner: Unchanged | Landmarks
    scales: Floats

    @classmethod
    def fit(cls, inner: Unchanged | Landmarks, block: Block) -> Self:
        """Other images may reach twice as far as these, and anywhere in a column of zeros."""
        peaks = abs(inner.pack(block)).max(axis=0)
        peaks = np.where(peaks > 0, 2 * peaks, peaks.max() or 1)
        return cls(inner, (peaks / PEAK).astype(np.float32))

    def pack(self, block: Block) -> Array:
        rows: Array = np.rint(self.inner.pack(block) / self.scales).clip(-PEAK, PEAK)
        return rows.astype(np.int8)

    def expand(self, rows: Array) -> Array:
        return rows


type FeatureMap = Unchanged | Steps | Landmarks | Rounded


def has_landmarks(feature_map: FeatureMap) -> bool:
    return isinstance(getattr(feature_map, "inner", feature_map), Landmarks)


def weighted_scales(feature_map: FeatureMap, weights: Floats | None) -> Floats:
    """Return the scales by which a block's columns get these weights. Landmarks have no columns."""
    if weights is None or has_landmarks(feature_map):
        return feature_map.scales
    scales: Floats = feature_map.scales * np.resize(np.sqrt(weights), len(feature_map.scales))
    return scales


def fit_map(name: KernelName, block: Block | Signed) -> FeatureMap:
    """Choose the feature map for a kernel, and fit it to some training images' rows."""
    if isinstance(block, Signed):
        return Unchanged(block.shape[1])
    if isinstance(block, Factored) or name in ("rbf", "chi2"):
        return Rounded.fit(Landmarks.fit(name, block), block)
    if name == "intersection":
        return Steps.fit(block)
    return Rounded.fit(Unchanged(block.shape[1]), block)


@kernel
def _climb(values: Floats, knots: Floats, rises: Floats) -> Array:
    """Return how many steps lie below each value, in `_CODES_PER_LEVEL`ths."""
    codes, nothing, whole = np.empty(values.shape, np.uint8), np.float32(0), np.float32(1)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            steps = nothing
            for level in range(LEVELS):
                share = (values[row, column] - knots[level, column]) / rises[level, column]
                steps += min(max(share, nothing), whole)
            codes[row, column] = np.int32(np.rint(steps * np.float32(_CODES_PER_LEVEL)))
    return codes


@kernel
def _by_level(codes: Array) -> Array:
    features = np.empty((len(codes), LEVELS, codes.shape[1]), np.int8)
    for row in range(len(codes)):
        for level in range(LEVELS):
            low, high = np.uint8(level * _CODES_PER_LEVEL), np.uint8((level + 1) * _CODES_PER_LEVEL)
            for column in range(codes.shape[1]):
                features[row, level, column] = min(max(codes[row, column], low), high) - low
    return features.reshape(len(codes), LEVELS * codes.shape[1])
