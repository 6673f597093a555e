"""Many logistic regressions on the same vectors, with few weights that are not zero.

Each minimises its log loss + lasso |w|_1 + ridge |w|^2 / 2, the elastic net, by accelerated
proximal gradient steps. They step together, so that two products of matrices serve them all.
"""

import math

import numpy as np

from bowdist.arrays import Floats
from bowdist.errors import warn_unconverged

_TOLERANCE = 0.05  # of the lasso, on every weight's slope
_MOST_STEPS = 1000
_POWER_STEPS = 20


def fit_sparse(vectors: Floats, signs: Floats, lasso: float, ridge: float) -> Floats:
    """The (regressions, values) weights, with no intercept.

    `signs` is (regressions, images): 1 for the class, -1 for the rest, and 0 to leave one out.
    """
    bend = _widest_spread(vectors) / 4 + ridge  # The log loss bends by a quarter at most.
    momentum = 2 / (1 + math.sqrt(ridge / bend)) - 1
    weights = ahead = np.zeros((len(signs), vectors.shape[1]), np.float32)
    for _ in range(_MOST_STEPS):
        pulls = signs * (1 - np.tanh(signs * (ahead @ vectors.T) / 2)) / 2
        moved = ahead + (pulls @ vectors - ridge * ahead) / bend
        moved -= moved.clip(-lasso / bend, lasso / bend)
        slope = np.abs(moved - ahead).max() * bend
        weights, ahead = moved, moved + momentum * (moved - weights)
        if slope <= _TOLERANCE * lasso:
            break
    else:
        warn_unconverged("the logistic regression", f"{_MOST_STEPS:,} steps")
    return weights


def _widest_spread(vectors: Floats) -> float:
    """The greatest eigenvalue of the vectors' dot products, by the power method, with a margin."""
    direction: Floats = np.random.default_rng(0).standard_normal(len(vectors), np.float32)
    for _ in range(_POWER_STEPS):
        direction = vectors @ (direction @ vectors) / (np.linalg.norm(direction) + 1e-12)
    return 1.1 * float(np.linalg.norm(direction))
