"""How far an accuracy may be from that on new groups of images.

Resampling whole groups gives the figure's variance, and so the number of independent images that
would be worth as much. The interval is Wilson's for that number (Korn and Graubard 1998, recalled),
which stays sensible for few images and near 100%, where the resamples' own quantiles do not.
"""

from statistics import NormalDist

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.classify.calibration import balanced_shares

CONFIDENCE = 0.95

_RESAMPLES = 1000
_MOST_UNITS = 500  # More groups are resampled in so many random lots, which keeps the variance.


def intervals(is_right: Array, labels: Integers, groups: Integers) -> list[list[float]]:
    """Return the lower and the upper end for the accuracy, and for the mean class accuracy."""
    random, labels = np.random.default_rng(0), np.unique_inverse(labels).inverse_indices
    groups = np.unique_inverse(groups).inverse_indices
    count, classes = int(groups.max()) + 1, int(labels.max()) + 1
    units = min(count, _MOST_UNITS)
    cells = random.permutation(count)[groups] % units * classes + labels
    draws = random.multinomial(units, np.full(units, 1 / units), _RESAMPLES).astype(np.float32)
    right, tested = (
        (
            draws @ np.bincount(it, minlength=units * classes).reshape(units, -1).astype(np.float32)
        ).astype(float)
        for it in (cells[is_right], cells)
    )
    resampled = (
        right.sum(axis=1) / tested.sum(axis=1),
        (right / tested.clip(1)).sum(axis=1) / (tested > 0).sum(axis=1),
    )
    weights = np.full(len(labels), 1 / len(labels)), balanced_shares(labels)
    return [_interval(is_right, groups, *it) for it in zip(weights, resampled, strict=True)]


def _interval(is_right: Array, groups: Integers, weights: Floats, resampled: Floats) -> list[float]:
    figure, by_group = float(np.clip(weights @ is_right, 0, 1)), np.bincount(groups, weights)
    # How alike a group's images are shows only in groups of the rarer outcome. One more such group
    # is assumed, whose images are all alike.
    telling = min(len(np.unique(groups[it])) for it in (is_right, ~is_right))
    seen = float(resampled.var()) / (figure * (1 - figure)) if telling else 0
    images = 1 / max(
        (telling * seen + float(by_group @ by_group)) / (telling + 1), float(weights @ weights)
    )
    deviations = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    deviations *= 1 + (deviations**2 + 1) / (4 * max(1, len(by_group) - 1))  # Student's t, nearly
    pull = deviations**2 / images
    half = np.sqrt(pull * figure * (1 - figure) + pull**2 / 4)
    ends = (figure + pull / 2 + np.array([-half, half])) / (1 + pull)
    return [min(round(float(ends[0]), 6), figure), max(round(float(ends[1]), 6), figure)]
