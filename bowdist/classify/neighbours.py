"""The simplest classifier: the class of the nearest training image, in the kernel's space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.registry import stored


@stored("neighbours", "labels handicaps")
@dataclass(frozen=True)
class Neighbours:
    """Training images' classes, and half their kernel value with themselves: inf if held out."""

    labels: Integers
    handicaps: Floats

    @property
    def support(self) -> Integers:
        return np.flatnonzero(np.isfinite(self.handicaps))

    def keep(self, rows: Integers) -> Self:
        return type(self)(self.labels[rows], self.handicaps[rows])

    def decide(self, similarities: Floats) -> Floats:
        """Return minus half the squared distance to each class's nearest, bar a constant."""
        nearness = similarities - self.handicaps
        classes = range(self.labels.max() + 1)
        return np.column_stack([nearness[:, self.labels == it].max(axis=1) for it in classes])


def fit_neighbours(
    gram: Floats, labels: Integers, costs: Sequence[float], fitted: Array | None = None
) -> Iterator[Neighbours]:
    """Yield the same nearest-neighbour rule for each cost, which makes no difference to it."""
    handicaps = np.where(True if fitted is None else fitted, gram.diagonal() / 2, np.inf)
    for _ in costs:
        yield Neighbours(labels, handicaps)
