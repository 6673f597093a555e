"""What a model says of an image."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bowdist.arrays import Floats
from bowdist.classify.familiarity import UNKNOWN_SHARE

SCORE_DIGITS = 6

_DRIFT = 5  # times the expected share of unknown images
_DRIFT_CHANCE = 1e-3


class Answer(NamedTuple):
    """An image's probability of each class, and its familiarity, or NaN if the model has none."""

    scores: Floats
    familiarity: float


class Prediction(NamedTuple):
    """An image's likeliest labels, and whether it is like any that the model was trained on.

    Attributes:
        path: Its file, or None for an image in memory.
        top: Labels and their probabilities, the likeliest first.
        familiarity: The share of images like the training ones that would seem stranger. A model
            of the first release gives None.
    """

    path: str | None
    top: list[tuple[Any, float]]
    familiarity: float | None

    @classmethod
    def rank(cls, path: str | None, answer: Answer, classes: Sequence[Any], count: int) -> Self:
        scores, familiarity = answer
        best = np.argsort(-scores, kind="stable")[:count]
        top = [(classes[at], round(float(scores[at]), SCORE_DIGITS)) for at in best]
        return cls(path, top, None if math.isnan(familiarity) else round(familiarity, SCORE_DIGITS))

    @property
    def label(self) -> Any:
        return self.top[0][0]

    @property
    def score(self) -> float:
        return self.top[0][1]

    @property
    def unknown(self) -> bool | None:
        """Whether it is too unlike the training images for its label to be relied on."""
        return None if self.familiarity is None else self.familiarity < UNKNOWN_SHARE


def has_drifted(unknown: int, images: int) -> bool:
    """Whether far more images are unknown than is expected, and not by chance."""
    expected = UNKNOWN_SHARE * images
    if not unknown or unknown < _DRIFT * expected:
        return False
    # Chernoff's bound on the chance of so many.
    return unknown * (1 + math.log(expected / unknown)) - expected < math.log(_DRIFT_CHANCE)
