"""One-vs-rest linear SVMs with the squared hinge loss, from sums over all the images.

Each class minimises |w|^2 / 2 + C sum max(0, 1 - y (w.x + b))^2 by a limited-memory BFGS of its
own. They step together, so that one pass over the images serves all. The features' covariance, as
a sample shows it, is the first guess at the curvature, and saves most of the passes.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import iadd
from typing import NamedTuple, Self

import numpy as np

from bowdist.arrays import Array, Floats
from bowdist.blocks import float_panels
from bowdist.classify.hinge import Planes, Terms
from bowdist.classify.kernels import invert_spread
from bowdist.errors import warn_unconverged
from bowdist.registry import stored

MOST_PASSES = 100
TOLERANCE = 0.025  # of a class's objective, on what its next step is expected to gain

_LAST_GAIN = 4  # times as much, which the last step may have gained: the expectation can be low
_SHORTEST_STEP = 2**-8  # If none longer gains, what is left is lost in rounding.
_REMEMBERED_STEPS = 6
COPIES = 2 * _REMEMBERED_STEPS + 12  # of the hyperplanes, in memory at once
_MOST_AXES, _IMAGES_PER_AXIS = 256, 4


class _State(NamedTuple):
    """Each class's objective at a point, its slopes, and its curvature for a unit of variance."""

    point: Floats
    values: Floats
    slopes: Floats
    strengths: Floats


@stored("coordinates", "means scales axes variances")
@dataclass(frozen=True)
class Coordinates:
    """The solver's view of the features: `(features - means) * scales`, and then a 1.

    Attributes:
        axes: The directions in which that varies most.
        variances: Along each of those, rising. The least stands for all other directions.
    """

    means: Floats
    scales: Floats
    axes: Floats
    variances: Floats

    @classmethod
    def fit(cls, features: Array, scales: Sequence[Floats], weights: Sequence[float]) -> Self:
        """Scale each block so that its variance is its weight, like the exact solver's kernels."""
        from scipy.linalg import eigh  # Slow to import, and only training needs it.

        moments = [(it.mean(axis=0), it.var(axis=0)) for _, it in float_panels(features)]
        means, spreads = map(np.concatenate, zip(*moments, strict=True))
        stops = np.cumsum(list(map(len, scales)))[:-1]
        blocks = zip(scales, weights, np.split(spreads, stops), np.split(means, stops), strict=True)
        factors = np.concatenate(
            [
                it * np.sqrt(weight * invert_spread(spread @ it**2, mean**2 @ it**2))
                for it, weight, spread, mean in blocks
            ]
        ).astype(np.float32)

        def seen() -> Iterator[Floats]:
            return ((it - means[own]) * factors[own] for own, it in float_panels(features))

        (images, width), gram = features.shape, reduce(iadd, (it @ it.T for it in seen()))
        count = max(1, min(_MOST_AXES, images // _IMAGES_PER_AXIS, width))
        values, vectors = eigh(gram, subset_by_index=(images - count, images - 1))
        vectors = vectors * (values > 1e-6 * values[-1]) / np.sqrt(values.clip(1e-20))
        axes = np.hstack([vectors.T @ it for it in seen()])
        return cls(means, factors, axes, values.clip(0) / images)

    def start(self, classes: int) -> Floats:
        """Return the starting point, which puts every image on the margin of the rest."""
        return np.pad(
            np.zeros((classes, len(self.means)), "f4"), ((0, 0), (0, 1)), constant_values=-1
        )

    def hyperplanes(self, point: Floats) -> tuple[Floats, Floats]:
        """The normals and the intercepts on the features themselves."""
        normals = point[:, :-1] * self.scales
        return normals, point[:, -1] - np.einsum("ij,j->i", normals, self.means)

    def solve(
        self,
        total: Callable[[Planes], Floats],
        cost: float,
        point: Floats,
        tolerance: float = TOLERANCE,
    ) -> Floats:
        """Minimise from `point`. `total` gives all the images' sums for some hyperplanes."""
        evaluate = partial(self._evaluate, total, cost)
        state, steps = evaluate(point), deque[tuple[Floats, Floats]](maxlen=_REMEMBERED_STEPS)
        lengths, gained = np.ones((len(point), 1), np.float32), np.inf
        for _ in range(MOST_PASSES):
            step = _direction(state.slopes, steps, partial(self._divide, state.strengths))
            hopes = -_dots(step, state.slopes) / 2 * (lengths > _SHORTEST_STEP)
            expected = np.mean(hopes / state.values)
            if max(expected, gained / _LAST_GAIN) <= tolerance:
                break
            new = evaluate(state.point + (step := step * lengths))
            gained = np.mean((1 - new.values / state.values).clip(0))
            # Even a step too far shows the curvature.
            steps.append((step, new.slopes - state.slopes))
            gains = new.values < state.values
            state = _State(*(np.where(gains, *it) for it in zip(new, state, strict=True)))
            lengths = np.where(gains, 1, lengths / 2)
        else:
            warn_unconverged("the linear SVM", f"{MOST_PASSES} passes")
        return state.point

    def _evaluate(self, total: Callable[[Planes], Floats], cost: float, point: Floats) -> _State:
        terms = Terms.of_sums(total(Planes.of(*self.hyperplanes(point))))
        by_normal = (terms.by_normal - np.outer(terms.by_intercept, self.means)) * self.scales
        slopes = point + cost * np.column_stack([by_normal, terms.by_intercept]).astype(np.float32)
        values = _dots(point, point) / 2 + cost * terms.losses[:, None]
        return _State(point, values, slopes, 2 * cost * terms.counts[:, None].astype(np.float32))

    def _divide(self, strengths: Floats, slopes: Floats) -> Floats:
        """Divide by the curvature that the covariance suggests."""
        shares = 1 / (1 + strengths * self.variances.astype(np.float32))
        along = (slopes[:, :-1] @ self.axes.T) * (shares - shares[:, :1])
        steps = slopes * shares[:, :1]
        steps[:, :-1] += along @ self.axes
        steps[:, -1:] = slopes[:, -1:] / (1 + strengths)
        return steps


def _direction(
    slopes: Floats, steps: Sequence[tuple[Floats, Floats]], divide: Callable[[Floats], Floats]
) -> Floats:
    """The two loops of L-BFGS, with each row as a problem of its own."""
    direction, shares = -slopes, []
    curvatures = [
        np.maximum(_dots(step, change), _dots(step, step)).clip(1e-20) for step, change in steps
    ]
    for (step, change), curvature in zip(reversed(steps), reversed(curvatures), strict=True):
        shares.append(_dots(step, direction) / curvature)
        direction -= shares[-1] * change
    direction = divide(direction)
    if steps:
        direction *= curvatures[-1] / _dots(change := steps[-1][1], divide(change)).clip(1e-20)
    for (step, change), curvature in zip(steps, curvatures, strict=True):
        direction += (shares.pop() - _dots(change, direction) / curvature) * step
    return direction


def _dots(first: Floats, second: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->i", first, second)[:, None]
    return dots
