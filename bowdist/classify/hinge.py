"""The squared hinge loss of one-vs-rest hyperplanes, and its slopes, for features that are bytes.

All is rounded to whole numbers, whose sums are exact. So they do not depend on which images are
taken together, nor on the order in which workers' sums are added.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import EXACT_COLUMNS, float_panels, panels_of
from bowdist.classify.feature_maps import PEAK
from bowdist.classify.products import multiply

_EXACT = 2**24  # the whole numbers of float32
_SHORTFALL_STEPS, _LOSS_STEPS = 2**7, 2**20


class Terms(NamedTuple):
    """For each class: the loss, its slopes, and how many images fall short of the margin."""

    losses: Floats
    by_normal: Floats
    by_intercept: Floats
    counts: Floats

    @classmethod
    def of_sums(cls, sums: Floats) -> Self:
        slopes = sums[:, :-2] * (2 / _SHORTFALL_STEPS)
        return cls(sums[:, -2] / _LOSS_STEPS, slopes[:, :-1], slopes[:, -1], sums[:, -1])


@dataclass(frozen=True)
class Planes:
    """Hyperplanes whose normals are whole multiples of a step for each panel of columns."""

    wholes: Floats
    steps: Floats  # (panels, classes)
    intercepts: Floats

    @classmethod
    def of(cls, normals: Floats, intercepts: Floats) -> Self:
        wholes, steps = np.empty(normals.shape, np.float32), []
        for columns, panel in float_panels(normals):
            lengths = abs(panel).sum(axis=1, dtype=np.float64)
            steps.append(np.maximum(lengths, 1e-30) / (_EXACT // PEAK - EXACT_COLUMNS))
            wholes[:, columns] = np.rint(panel / steps[-1][:, None])
        return cls(wholes, np.array(steps), intercepts)

    def decide(self, features: Array) -> Floats:
        """Return the (images, classes) decision values."""
        decisions = np.tile(self.intercepts.astype(np.float64), (len(features), 1))
        for columns, steps in zip(panels_of(features), self.steps, strict=True):
            decisions += multiply(features[:, columns], self.wholes[:, columns].T) * steps
        return decisions

    def add_up(self, tiles: Iterable[tuple[Array, Integers]]) -> Floats:
        """Return what `Terms.of_sums` takes, for features and labels that may be of any class."""
        sums = np.zeros((len(self.wholes), self.wholes.shape[1] + 3))
        for tile in tiles:
            self._add(sums, *tile)
        return sums

    def _add(self, sums: Floats, features: Array, labels: Integers) -> None:
        signs = np.where(labels[:, None] == np.arange(len(sums)), 1, -1)
        shortfalls = np.maximum(1 - signs * self.decide(features), 0)
        slopes = np.rint(shortfalls * _SHORTFALL_STEPS).T
        fits = PEAK * slopes.sum(axis=1).max() <= _EXACT
        slopes *= -signs.T
        sums[:, -3] += slopes.sum(axis=1)
        sums[:, -2] += np.rint(shortfalls**2 * _LOSS_STEPS).sum(axis=0)
        sums[:, -1] += np.count_nonzero(slopes, axis=1)
        if fits:
            sums[:, :-3] += multiply(np.ascontiguousarray(slopes, np.float32), features)
        else:
            for columns, panel in float_panels(features):
                sums[:, :-3][:, columns] += slopes @ panel
