"""One-vs-rest linear SVMs with the squared hinge loss, from sums over parts of the images.

Each class minimises |w|^2 / 2 + C sum max(0, 1 - y (w.x + b))^2 by a limited-memory BFGS of its
own. They step together, so that one pass over the images serves all.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.errors import warn_unconverged

MOST_PASSES = 200
TOLERANCE = 0.2  # of the objective, on a bound of what is left to gain, which is far too high

_REMEMBERED_STEPS = 8
COPIES = 2 * _REMEMBERED_STEPS + 8  # of the hyperplanes, in memory at once


@dataclass(frozen=True)
class Terms:
    """Some images' loss for each class, and its slopes by the normal and by the intercept."""

    losses: Floats
    by_normal: Floats
    by_intercept: Floats

    @classmethod
    def of(cls, features: Floats, labels: Integers, normals: Floats, intercepts: Floats) -> Self:
        signs = np.where(labels[:, None] == np.arange(len(normals)), 1, -1).astype(np.float32)
        shortfalls = np.maximum(1 - signs * (features @ normals.T + intercepts), 0)
        slopes = -2 * signs * shortfalls
        # Most images lie beyond most classes' margins.
        from scipy import sparse  # Slow to import, and only training needs it.

        is_sparse = np.count_nonzero(slopes) < slopes.size / 8
        by_normal = (sparse.csr_array(slopes.T) if is_sparse else slopes.T) @ features
        return cls((shortfalls**2).sum(axis=0, dtype=float), by_normal, slopes.sum(axis=0))

    def __add__(self, other: Terms) -> Terms:
        return Terms(
            self.losses + other.losses,
            self.by_normal + other.by_normal,
            self.by_intercept + other.by_intercept,
        )


@dataclass(frozen=True)
class Coordinates:
    """The solver's view of the features: `(features - means) * scales`, and then a 1."""

    means: Floats
    scales: Floats

    def start(self, classes: int) -> Floats:
        """Return the starting point, which puts every image on the margin of the rest."""
        return np.pad(
            np.zeros((classes, len(self.means)), "f4"), ((0, 0), (0, 1)), constant_values=-1
        )

    def hyperplanes(self, point: Floats) -> tuple[Floats, Floats]:
        """The normals and the intercepts on the features themselves."""
        normals = point[:, :-1] * self.scales
        return normals, point[:, -1] - np.einsum("ij,j->i", normals, self.means)

    def solve(self, total: Callable[[Floats, Floats], Terms], cost: float, point: Floats) -> Floats:
        """Minimise from `point`. `total` gives all images' terms for some hyperplanes."""

        def objective(at: Floats) -> tuple[Floats, Floats]:
            terms = total(*self.hyperplanes(at))
            by_normal = (terms.by_normal - np.outer(terms.by_intercept, self.means)) * self.scales
            slopes = np.column_stack([by_normal, terms.by_intercept])
            return _dots(at, at)[:, 0] / 2 + cost * terms.losses, at + cost * slopes

        return _descend(objective, point)


def _descend(objective: Callable[[Floats], tuple[Floats, Floats]], point: Floats) -> Floats:
    """Minimise by L-BFGS, with each row as a problem of its own."""
    values, slopes = objective(point)
    steps = deque[tuple[Floats, Floats]](maxlen=_REMEMBERED_STEPS)
    # The first step would reach 0 if the objective were a plane, and later ones are BFGS's own.
    lengths = (values[:, None] / np.maximum(_dots(slopes, slopes), 1e-20)).clip(max=1).astype("f4")
    for _ in range(MOST_PASSES):
        # The curvature is at least 1, which gives the bound.
        if _dots(slopes, slopes).sum() / 2 <= TOLERANCE * values.sum():
            break
        step = _direction(slopes, steps) * lengths
        new_values, new_slopes = objective(point + step)
        steps.append((step, new_slopes - slopes))  # Even a step too far shows the curvature.
        gains = new_values < values
        point, slopes = _where(gains, point + step, point), _where(gains, new_slopes, slopes)
        values, lengths = np.minimum(new_values, values), _where(gains, 1, lengths.clip(0.5) / 2)
    else:
        warn_unconverged("the linear SVM", f"{MOST_PASSES} passes")
    return point


def _direction(slopes: Floats, steps: Sequence[tuple[Floats, Floats]]) -> Floats:
    direction, shares = -slopes, []
    curvatures = [np.maximum(_dots(step, change), 1e-20) for step, change in steps]
    for (step, change), curvature in zip(reversed(steps), reversed(curvatures), strict=True):
        shares.append(_dots(step, direction) / curvature)
        direction -= shares[-1] * change
    if steps:
        direction *= curvatures[-1] / np.maximum(_dots(steps[-1][1], steps[-1][1]), 1e-20)
    for (step, change), curvature in zip(steps, curvatures, strict=True):
        direction += (shares.pop() - _dots(change, direction) / curvature) * step
    return direction


def _dots(first: Floats, second: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->i", first, second)[:, None]
    return dots


def _where(rows: Array, chosen: Floats | int, otherwise: Floats) -> Floats:
    return np.where(rows[:, None], chosen, otherwise)
