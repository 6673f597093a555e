"""The linear kernel on signed blocks, whose support vectors add up to one hyperplane a class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats
from bowdist.blocks import Signed
from bowdist.classify.kernels import Standard
from bowdist.classify.svm import Machines

_COEFFICIENT_STEPS = 2**20


@dataclass(frozen=True)
class Hyperplanes:
    normals: Floats  # (classes, width)

    def __call__(self, queries: Array) -> Floats:
        """This block's share of the (queries, classes) decision values."""
        decisions: Floats = queries.astype(np.float32) @ self.normals.T
        return decisions


@dataclass(frozen=True)
class LinearKernel:
    standard: Standard
    training: Signed

    @classmethod
    def fit(cls, block: Signed) -> tuple[Self, Floats]:
        gram = block.products()
        standard = Standard.of(gram)
        return cls(standard, block), standard.apply(gram)

    def collapse(self, machines: Machines, weight: float) -> Hyperplanes:
        """The kernel's offset drops out, since a class's coefficients sum to zero."""
        step = float(np.abs(machines.coefficients).max()) / _COEFFICIENT_STEPS or 1.0
        normals = self.training.combine(np.rint(machines.coefficients / step).astype(np.float64))
        return Hyperplanes((normals * (step * weight * self.standard.scale)).astype(np.float32))
