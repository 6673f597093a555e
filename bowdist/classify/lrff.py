"""Logistic regression-based feature fusion, of Fernando and others (2012), reconstructed.

A sparse logistic regression for each class c gives weights w_c and probabilities p(c | x), and

    K(x, y) = sum_c p(c | x) p(c | y) sum_d |w_cd| min(x_d, y_d).

A training image's probabilities come from regressions fitted without it, as a new image's do.
The regressions pass through the mean vector: a free intercept makes the probabilities too sharp.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, side_by_side
from bowdist.classify.calibration import log_softmax
from bowdist.classify.kernels import Standard
from bowdist.classify.sparse_logistic import fit_sparse
from bowdist.classify.validation import deal_folds
from bowdist.pairwise import intersections
from bowdist.registry import stored

# On values of deviation 1. Without the ridge one of many like words is kept, which does worse.
_LASSO, _RIDGE = 0.15, 1000.0


@stored("regressions", "weights intercepts")
@dataclass(frozen=True)
class Regressions:
    """A one-vs-rest logistic regression for each class."""

    weights: Floats  # (classes, values)
    intercepts: Floats

    @classmethod
    def fit_each(cls, vectors: Floats, labels: Integers, masks: Sequence[Array]) -> list[Self]:
        """Fit one set of regressions to the images of each mask."""
        mean, scale = vectors.mean(axis=0), 1 / max(float(vectors.std()), 1e-12)
        signs = np.where(labels == np.arange(labels.max() + 1)[:, None], 1, -1).astype(np.float32)
        every = np.vstack([signs * mask for mask in masks])
        lasso = _LASSO * math.sqrt(masks[0].sum())  # as the slopes of mere noise grow
        weights = fit_sparse((vectors - mean) * scale, every, lasso, _RIDGE) * scale
        return [cls(it, -it @ mean) for it in np.split(weights, len(masks))]

    def probabilities(self, vectors: Floats) -> Floats:
        logarithms = -np.logaddexp(0, -(vectors @ self.weights.T + self.intercepts))
        return np.exp(log_softmax(logarithms)).astype(np.float32)


@stored("lrff kernel", "regressions standard support support_probabilities")
@dataclass(frozen=True)
class LrffKernel:
    """The LRFF kernel between new rows and `support`."""

    regressions: Regressions
    standard: Standard
    support: Floats
    support_probabilities: Floats

    @classmethod
    def fit(
        cls, vectors: Floats, labels: Integers, groups: Integers, fitted: Array
    ) -> tuple[Self, Floats]:
        """The kernel that the `fitted` rows give, and its matrix on all rows."""
        rows = np.flatnonzero(fitted)
        dealt = list(deal_folds(labels[rows], rows, groups[rows]))
        folds = [np.isin(np.arange(len(labels)), rows[it]) for it in dealt]
        masks = [fitted, *(fitted & ~fold for fold in folds)]
        regressions, *out_of_fold = Regressions.fit_each(vectors, labels, masks)
        probabilities = regressions.probabilities(vectors)
        for fold, own in zip(folds, out_of_fold, strict=True):
            probabilities[fold] = own.probabilities(vectors[fold])
        raw = cls(regressions, Standard(0, 1), vectors, probabilities)
        gram = raw._compare(vectors, probabilities)
        standard = Standard.of(gram)
        return replace(raw, standard=standard), standard.apply(gram)

    def keep(self, rows: Integers) -> Self:
        probabilities = self.support_probabilities[rows]
        return replace(self, support=self.support[rows], support_probabilities=probabilities)

    def __call__(self, queries: Block) -> Floats:
        vectors = side_by_side([queries])
        return self._compare(vectors, self.regressions.probabilities(vectors))

    def _compare(self, vectors: Floats, probabilities: Floats) -> Floats:
        values = np.zeros((len(vectors), len(self.support)), np.float32)
        for label, weights in enumerate(np.abs(self.regressions.weights)):
            used = np.flatnonzero(weights)
            scaled = (it.take(used, axis=1) * weights[used] for it in (vectors, self.support))
            shared = intersections(*scaled)
            values += shared * probabilities[:, [label]] * self.support_probabilities[:, label]
        return self.standard.apply(values)
