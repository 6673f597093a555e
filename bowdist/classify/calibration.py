"""Decision values to probabilities: a softmax, fitted on held-out images, with all classes alike.

A machine that learned from few images gives low values even to its own class, far lower than the
class's rarity warrants. So each class is lifted in proportion to the logarithm of its rarity.
"""

from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.registry import stored

_INVERSE_TEMPERATURES, _LIFTS = (0.01, 64), (0, 16)


@stored("calibration", "inverse_temperature biases")
@dataclass(frozen=True)
class Calibration:
    """A softmax with a bias for each class, which turns decision values into probabilities."""

    inverse_temperature: float
    biases: Floats  # (classes,)

    def __call__(self, decisions: Floats) -> Floats:
        """The (images, classes) probabilities."""
        logits = self.inverse_temperature * decisions.astype(np.float64) + self.biases
        return np.exp(log_softmax(logits))


def calibrate(decisions: Floats, labels: Integers, sizes: Integers) -> tuple[Calibration, float]:
    """Return the calibration of least log loss, and that loss. `sizes` is images by class.

    As in Platt's method the targets allow for one error in n + 2, so that a few images which are
    all right do not make every score 1.
    """
    from scipy.optimize import minimize  # Slow to import, and only training needs it.

    images, classes = decisions.shape
    doubt, shares = 1 / (images + 2), balanced_shares(labels)
    targets = np.where(labels[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
    rarities, values = np.log(sizes.max() / sizes), decisions.astype(np.float64)

    def loss(parameters: Floats) -> tuple[float, list[float]]:
        inverse_temperature, lift = parameters
        logarithms = log_softmax(inverse_temperature * values + lift * rarities)
        errors = (np.exp(logarithms) - targets) * shares[:, None]
        slopes = [(errors * values).sum(), errors.sum(axis=0) @ rarities]
        return -shares @ (targets * logarithms).sum(axis=1), slopes

    best = minimize(loss, (4, 0), jac=True, bounds=(_INVERSE_TEMPERATURES, _LIFTS), tol=1e-6)
    return Calibration(float(best.x[0]), best.x[1] * rarities), float(best.fun)


def balanced_shares(labels: Integers) -> Floats:
    """A weight for each image, such that the classes weigh alike and all sum to 1."""
    weights = 1 / np.bincount(labels)[labels]
    shares: Floats = weights / weights.sum()
    return shares


def log_softmax(values: Floats) -> Floats:
    lowered = values - values.max(axis=1, keepdims=True)
    logarithms: Floats = lowered - np.log(np.exp(lowered).sum(axis=1, keepdims=True))
    return logarithms
