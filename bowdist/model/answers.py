"""What a model says of image files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Floats
from bowdist.corpus.images import Skipped

_SCORE_DIGITS = 6


@dataclass(frozen=True)
class Prediction:
    path: str
    top: list[tuple[str, float]]  # labels and their probabilities, the likeliest first
    was_trained_on: bool = False

    @classmethod
    def rank(cls, path: str, scores: Floats, classes: Sequence[str], count: int) -> Self:
        best = np.argsort(-scores, kind="stable")[:count]
        return cls(path, [(classes[at], round(float(scores[at]), _SCORE_DIGITS)) for at in best])


type Answer = Prediction | Skipped
