"""Kernels between images, one for each block of their vectors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from bowdist import pairwise
from bowdist.arrays import Floats, Integers
from bowdist.blocks import Block
from bowdist.registry import stored

type KernelName = Literal["intersection", "rbf", "chi2", "linear"]

_COMPARISONS: dict[KernelName, Callable[[Block, Block], Floats]] = {
    "intersection": pairwise.intersections,
    "linear": pairwise.dot_products,
    "chi2": pairwise.chi2_distances,
    "rbf": pairwise.squared_distances,
}
_DISTANCES, _QUADRATIC = {"chi2", "rbf"}, {"linear", "rbf"}
_ROUNDING = 2e-4  # the share by which rounded patch weights alone can move a kernel value


@stored("standardisation", "offset scale")
@dataclass(frozen=True)
class Standard:
    """A shift and a scale that give a kernel mean 0 and variance 1 on the training images.

    One range of C and of weights then suits every block of every corpus.
    """

    offset: float
    scale: float

    @classmethod
    def of(cls, gram: Floats) -> Self:
        offset = float(gram.mean(dtype=np.float64))
        return cls(offset, invert_spread(gram.diagonal().mean(dtype=np.float64) - offset, offset))

    def apply(self, values: Floats) -> Floats:
        values -= self.offset
        values *= self.scale
        return values


@stored("block kernel", "name gamma standard support scales")
@dataclass(frozen=True)
class BlockKernel:
    """A kernel between new rows and `support`. A distance d counts as exp(-gamma d).

    New rows are multiplied by any `scales`, as `support` has been.
    """

    name: KernelName
    gamma: float
    standard: Standard
    support: Block
    scales: Floats | None = None

    @classmethod
    def fit(
        cls, name: KernelName, block: Block, weights: Floats | None = None
    ) -> tuple[Self, Floats]:
        """The kernel for training rows, with any weights of their columns, and its matrix."""
        scales = np.sqrt(weights) if weights is not None and name in _QUADRATIC else weights
        block = _scaled(block, scales)
        values = _COMPARISONS[name](block, block)
        gamma = invert_spread(values.mean(dtype=np.float64), 1) if name in _DISTANCES else 0.0
        standard = Standard.of(_as_similarities(values, name, gamma))
        return cls(name, gamma, standard, block, scales), standard.apply(values)

    def keep(self, rows: Integers) -> Self:
        return replace(self, support=self.support[rows])

    def __call__(self, queries: Block) -> Floats:
        values = _COMPARISONS[self.name](_scaled(queries, self.scales), self.support)
        return self.standard.apply(_as_similarities(values, self.name, self.gamma))


def _scaled(block: Block, scales: Floats | None) -> Block:
    return block if scales is None else np.asarray(block) * scales


def _as_similarities(values: Floats, name: KernelName, gamma: float) -> Floats:
    if name in _DISTANCES:
        np.exp(np.multiply(values, -gamma, out=values), out=values)
    return values


def invert_spread(spread: float, size: float) -> float:
    """Return 1 / spread, or 0 if the images are alike but for rounding."""
    return 1 / float(spread) if spread > _ROUNDING * abs(size) else 0.0
