"""Features whose dot products stand for a kernel, so that a linear SVM can use it.

A map packs a block into the rows that training keeps in memory, and expands those into features.
The features are short of a factor for each column, `scales`, which costs less in the hyperplanes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats
from bowdist.blocks import Block, Factored, Signed
from bowdist.classify.kernels import BlockKernel, KernelName
from bowdist.registry import stored

LEVELS = 3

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

    def expand(self, rows: Array) -> Floats:
        return rows.astype(np.float32)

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
        values, codes = np.asarray(block), np.zeros(block.shape, np.float32)
        for low, rise in zip(self.knots, np.diff(self.knots, axis=0), strict=False):
            codes += ((values - low) / np.maximum(rise, 1e-12)).clip(0, 1)
        return np.rint(codes * _CODES_PER_LEVEL).astype(np.uint8)

    def expand(self, rows: Array) -> Floats:
        lows = _CODES_PER_LEVEL * np.arange(LEVELS, dtype=np.uint8)[:, None]
        shares = np.minimum(np.maximum(rows[:, None], lows), lows + _CODES_PER_LEVEL) - lows
        features: Floats = shares.reshape(len(rows), -1).astype(np.float32)
        return features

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
        return cls(kernel, vectors[:, kept] / np.sqrt(values[kept]))

    def pack(self, block: Block) -> Array:
        features: Floats = (self.kernel(block) + 1) @ self.whitening
        return features

    def expand(self, rows: Array) -> Floats:
        return rows

    @property
    def scales(self) -> Floats:
        return np.ones(self.whitening.shape[1])


type FeatureMap = Unchanged | Steps | Landmarks


def weighted_scales(feature_map: FeatureMap, weights: Floats | None) -> Floats:
    """Return the scales by which a block's columns get these weights. Landmarks have no columns."""
    if weights is None or isinstance(feature_map, Landmarks):
        return feature_map.scales
    scales: Floats = feature_map.scales * np.resize(np.sqrt(weights), len(feature_map.scales))
    return scales


def fit_map(name: KernelName, block: Block | Signed) -> FeatureMap:
    """Choose the feature map for a kernel, and fit it to some training images' rows."""
    if isinstance(block, Signed):
        return Unchanged(block.shape[1])
    if isinstance(block, Factored) or name in ("rbf", "chi2"):
        return Landmarks.fit(name, block)
    return Steps.fit(block) if name == "intersection" else Unchanged(block.shape[1])
