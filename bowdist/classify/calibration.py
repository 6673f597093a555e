"""Decision values to probabilities: a softmax of fitted sharpness, which keeps their order."""

import numpy as np

from bowdist.arrays import Floats, Integers

_SHARPEST = 64.0
_BISECTIONS = 16


def probabilities(decisions: Floats, sharpness: float) -> Floats:
    odds = np.exp(sharpness * (decisions - decisions.max(axis=1, keepdims=True)), dtype=np.float64)
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def calibrate(decisions: Floats, labels: Integers) -> tuple[float, float]:
    """The sharpness of least log loss on held-out images, and that loss.

    As in Platt's method the targets allow for one error in n + 2, so that a few images which are
    all right do not make every score 1.
    """
    images, classes = decisions.shape
    doubt = 1 / (images + 2)
    targets = np.where(labels[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
    low, high = 0.0, _SHARPEST
    for _ in range(_BISECTIONS):  # the loss is convex, so its slope changes sign once
        sharpness = (low + high) / 2
        fitted = probabilities(decisions, sharpness)
        rising = ((fitted - targets) * decisions).sum() > 0
        low, high = (low, sharpness) if rising else (sharpness, high)
    return sharpness, float(-(targets * np.log(np.maximum(fitted, 1e-300))).sum() / images)
