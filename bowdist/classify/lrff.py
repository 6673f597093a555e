"""Logistic regression-based feature fusion, of Fernando and others (2012), reconstructed.

A sparse logistic regression for each class c gives weights w_c and probabilities p(c | x), and

    K(x, y) = sum_c p(c | x) p(c | y) sum_d |w_cd| min(x_d, y_d).

A training image's probabilities come from regressions fitted without it, as a new image's do.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, side_by_side
from bowdist.classify.calibration import log_softmax
from bowdist.classify.kernels import Standard
from bowdist.classify.validation import deal_folds
from bowdist.pairwise import intersections

_COST = 10.0  # on values of deviation 1; less gives sparser weights


@dataclass(frozen=True)
class Regressions:
    weights: Floats  # (classes, values)
    intercepts: Floats

    @classmethod
    def fit(cls, vectors: Floats, labels: Integers, classes: int) -> Self:
        from sklearn.linear_model import LogisticRegression  # Slow to import.

        mean, scale = vectors.mean(axis=0), 1 / max(float(vectors.std()), 1e-12)
        standard = ((vectors - mean) * scale).astype(np.float64)
        weights, intercepts = np.zeros((classes, len(mean))), np.zeros(classes)
        for label in range(classes):
            if 0 < (labels == label).sum() < len(labels):
                regression = LogisticRegression(
                    C=_COST, l1_ratio=1, solver="liblinear", tol=0.01, random_state=0
                ).fit(standard, labels == label)
                weights[label], intercepts[label] = regression.coef_[0], regression.intercept_[0]
        return cls(weights * scale, intercepts - weights @ mean * scale)

    def probabilities(self, vectors: Floats) -> Floats:
        logarithms = -np.logaddexp(0, -(vectors @ self.weights.T + self.intercepts))
        return np.exp(log_softmax(logarithms)).astype(np.float32)


@dataclass(frozen=True)
class LrffKernel:
    regressions: Regressions
    standard: Standard
    support: Floats
    support_probabilities: Floats

    @classmethod
    def fit(cls, vectors: Floats, labels: Integers, fitted: Array) -> tuple[Self, Floats]:
        """The kernel that the `fitted` rows give, and its matrix on all rows."""
        classes, rows = int(labels.max()) + 1, np.flatnonzero(fitted)
        regressions = Regressions.fit(vectors[rows], labels[rows], classes)
        probabilities = regressions.probabilities(vectors)
        for fold in deal_folds(labels[rows], rows):
            blind = Regressions.fit(vectors[rows[~fold]], labels[rows[~fold]], classes)
            probabilities[rows[fold]] = blind.probabilities(vectors[rows[fold]])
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
        for label, weights in enumerate(np.abs(self.regressions.weights).astype(np.float32)):
            used = np.flatnonzero(weights)
            shared = intersections(*(it[:, used] * weights[used] for it in (vectors, self.support)))
            values += shared * probabilities[:, [label]] * self.support_probabilities[:, label]
        return self.standard.apply(values)
