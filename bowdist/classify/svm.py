"""One-vs-rest support vector machines on a precomputed kernel matrix.

Each class is solved by sequential minimal optimisation with the second-order choice of pair of Fan,
Chen and Lin (2005), the method of LIBSVM. The unknowns are the signed coefficients b, which lie
between 0 and y C and sum to 0; the gradient is y - K b. All classes read one float32 matrix, a
larger C starts from the smaller one's solution, and held-out images are those pinned at 0.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.errors import warn_unconverged
from bowdist.registry import stored
from bowdist.simd.jit import THREADS, kernel
from bowdist.simd.vectors import greatest, least, load, maximum, splat, store, where

_MOST_STEPS_PER_IMAGE = 1000
_LANES = 16
_BARRED = -1e30


@stored("machines", "coefficients intercepts")
@dataclass(frozen=True)
class Machines:
    """A one-vs-rest SVM for each class, as signed dual coefficients and an intercept."""

    coefficients: Floats  # (classes, images)
    intercepts: Floats  # (classes,)

    @property
    def support(self) -> Integers:
        return np.flatnonzero(self.coefficients.any(axis=0))

    def keep(self, rows: Integers) -> Machines:
        return Machines(self.coefficients[:, rows], self.intercepts)

    def decide(self, similarities: Floats) -> Floats:
        """Decision values (queries, classes) from kernel values (queries, images)."""
        # In float64 the order in which BLAS adds, which depends on the batch, does not show.
        return similarities @ self.coefficients.T.astype(np.float64) + self.intercepts


def fit_machines(
    gram: Floats,
    labels: Integers,
    costs: Sequence[float],
    fitted: Array | None = None,
    tolerance: float = 1e-3,
) -> Iterator[Machines]:
    """Yield machines for each of the rising `costs`, from the images where `fitted` is true."""
    images, classes = len(labels), int(labels.max()) + 1
    padding = -images % _LANES
    matrix = np.pad(gram.astype(np.float32, copy=False), (0, padding))
    signs = np.pad(
        np.where(labels == np.arange(classes)[:, None], 1.0, -1.0), ((0, 0), (0, padding))
    )
    if fitted is not None:
        signs[:, :images] *= fitted
    coefficients, gradients = np.zeros_like(signs), signs.astype(np.float32)
    diagonal, most_steps = matrix.diagonal().copy(), round(_MOST_STEPS_PER_IMAGE * len(matrix))

    def solve(label: int, cost: float) -> tuple[float, float]:
        own = signs[label] * cost, coefficients[label], gradients[label]
        return _solve(matrix, diagonal, *own, most_steps, tolerance)

    with ThreadPoolExecutor(THREADS) as pool:
        for cost in costs:
            intercepts, gaps = zip(*pool.map(solve, range(classes), [cost] * classes), strict=True)
            if max(gaps) >= tolerance:
                warn_unconverged(f"the SVM with C = {cost:g}", f"{most_steps:,} steps")
            yield Machines(coefficients[:, :images].astype(np.float32), np.array(intercepts))


@kernel
def _solve(
    matrix: Floats,
    diagonal: Floats,
    bounds: Floats,
    coefficients: Floats,
    gradient: Floats,
    steps: int,
    tolerance: float,
) -> tuple[float, float]:
    """Improve `coefficients` and their `gradient` in place. Returns the intercept and the gap."""
    size = len(bounds)
    lower, upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
    # Added to a gradient, these rule out the coefficients that cannot move that way.
    rise, fall = np.empty(size, np.float32), np.empty(size, np.float32)
    for k in range(size):
        rise[k] = 0 if coefficients[k] < upper[k] else _BARRED
        fall[k] = 0 if coefficients[k] > lower[k] else _BARRED
    lane_numbers = load(np.arange(_LANES).astype(np.int32), 0, _LANES)
    i = j = 0
    step = top = bottom = 0.0
    for _ in range(steps):
        best, places = splat(np.float32(_BARRED), _LANES), lane_numbers
        for k in range(0, size, _LANES):
            change = load(matrix, (i, k), _LANES) - load(matrix, (j, k), _LANES)
            slope = load(gradient, k, _LANES) - change * step
            store(gradient, k, slope)
            score = slope + load(rise, k, _LANES)
            places = where(score > best, lane_numbers + k, places)
            best = maximum(score, best)
        top = greatest(best)
        i = least(where(best < top, splat(np.int32(size), _LANES), places))

        best = widest = splat(np.float32(_BARRED), _LANES)
        for k in range(0, size, _LANES):
            gap = top - load(gradient, k, _LANES) + load(fall, k, _LANES)
            widest = maximum(gap, widest)
            curvature = load(diagonal, k, _LANES) + diagonal[i] - load(matrix, (i, k), _LANES) * 2
            gap = maximum(gap, 0)
            score = gap * gap / maximum(curvature, 1e-6)
            places = where(score > best, lane_numbers + k, places)
            best = maximum(score, best)
        bottom = top - greatest(widest)
        if top - bottom < tolerance:
            break
        j = least(where(best < greatest(best), splat(np.int32(size), _LANES), places))

        room_i, room_j = upper[i] - coefficients[i], coefficients[j] - lower[j]
        bend = max(diagonal[i] + diagonal[j] - 2 * matrix[i, j], 1e-6)
        step = min((top - gradient[j]) / bend, room_i, room_j)
        coefficients[i] = upper[i] if step == room_i else coefficients[i] + step
        coefficients[j] = lower[j] if step == room_j else coefficients[j] - step
        rise[i] = _BARRED if step == room_i else 0
        fall[j] = _BARRED if step == room_j else 0
        fall[i] = rise[j] = 0
    return (top + bottom) / 2, top - bottom
