"""What a model says of an image file."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bowdist.arrays import Floats

SCORE_DIGITS = 6


class Prediction(NamedTuple):
    """`top` has labels and their probabilities, the likeliest first."""

    path: str
    top: list[tuple[str, float]]

    @classmethod
    def rank(cls, path: str, scores: Floats, classes: Sequence[str], count: int) -> Self:
        best = np.argsort(-scores, kind="stable")[:count]
        return cls(path, [(classes[at], round(float(scores[at]), SCORE_DIGITS)) for at in best])
