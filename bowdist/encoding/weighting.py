"""How much each patch counts in its image's histograms."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bowdist.arrays import Bytes, Floats
from bowdist.features.extractor import Features
from bowdist.features.patches import FOREGROUND, SCALE, X, Y
from bowdist.settings import AnyNumber, NonNegative, OneOrMore, Settings

_QUANTUM = 2.0**-24
_SQUARED_OFFSETS = ((np.arange(256) + 0.5) / 256 - 0.5) ** 2


@dataclass(frozen=True)
class PatchWeights:
    """A patch counts `exp(-centre r^2)`, with r its distance from the middle in widths and heights,
    times its scale's weight, times `background` for the share of it that is not foreground.
    """

    centre: float
    background: float
    scales: tuple[float, ...]

    def __call__(self, positions: Bytes) -> Floats:
        """Weights that sum to about 1.

        They are multiples of 2^-24, so float64 adds those of many images exactly, in any order.
        """
        x, y, scale, foreground = positions.T[[X, Y, SCALE, FOREGROUND]]
        along = np.exp(-self.centre * _SQUARED_OFFSETS)
        weights = along.take(x) * along.take(y) * np.take(self.scales, scale)
        # The floor leaves an image that is all background its patches.
        weights *= np.linspace(max(self.background, 1e-12), 1, 256).take(foreground)
        quanta = np.rint(weights * (1 / (_QUANTUM * weights.sum())))
        rounded: Floats = (quanta * _QUANTUM).astype(np.float32)
        return rounded


class Weighting(Settings):
    centre: OneOrMore[Annotated[NonNegative, Field(le=100)]] = (0.0,)
    background: OneOrMore[Annotated[NonNegative, Field(le=1)]] = (0.05,)
    size_power: Annotated[NonNegative, Field(le=4)] = 0.0
    judged_by: AnyNumber[str] = ()

    def candidates(self, features: Features) -> list[PatchWeights]:
        """The weights that training chooses among."""
        sizes = sorted(features.patch_sizes)
        scales = tuple((size / sizes[0]) ** self.size_power for size in sizes)
        backgrounds = self.background if features.finds_foreground else (1.0,)
        return [PatchWeights(centre, it, scales) for centre in self.centre for it in backgrounds]
