"""The linear kernel on signed blocks, whose support vectors add up to one hyperplane a class."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Self

import numpy as np

from bowdist.arrays import Floats
from bowdist.blocks import Block, Signed, float_panels
from bowdist.classify.feature_maps import FeatureMap, Unchanged
from bowdist.classify.kernels import Standard
from bowdist.classify.svm import Machines
from bowdist.registry import stored

_COEFFICIENT_STEPS = 2**20


@stored("hyperplanes", "normals feature_map")
@dataclass(frozen=True)
class Hyperplanes:
    """One block's part of a linear classifier: a normal for each class."""

    normals: Floats  # (classes, features)
    feature_map: FeatureMap

    def __call__(self, queries: Block) -> Floats:
        """This block's share of the (queries, classes) decision values."""
        panels = float_panels(self.feature_map.expand(self.feature_map.pack(queries)))
        decisions: Floats = reduce(iadd, (it @ self.normals[:, own].T for own, it in panels))
        return decisions


@dataclass(frozen=True)
class LinearKernel:
    """The standardised linear kernel of a signed block, during training."""

    standard: Standard
    training: Signed

    @classmethod
    def fit(cls, block: Signed) -> tuple[Self, Floats]:
        gram = block.products()
        standard = Standard.of(gram)
        return cls(standard, block), standard.apply(gram)

    def collapse(self, machines: Machines, weight: float) -> Hyperplanes:
        """Sum the support vectors. The offset drops out, as a class's coefficients sum to 0."""
        step = float(np.abs(machines.coefficients).max()) / _COEFFICIENT_STEPS or 1.0
        normals = self.training.combine(np.rint(machines.coefficients / step).astype(np.float64))
        normals *= step * weight * self.standard.scale
        return Hyperplanes(normals.astype(np.float32), Unchanged(normals.shape[1]))
