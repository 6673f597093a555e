"""How much each patch counts in its image's histograms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bowdist.arrays import Bytes, Floats
from bowdist.settings import NonNegative, OneOrMore, Settings

_QUANTUM = 2.0**-24
_SQUARED_OFFSETS = ((np.arange(256) + 0.5) / 256 - 0.5) ** 2


@dataclass(frozen=True)
class PatchWeights:
    """A patch counts `exp(-centre r^2)` times its scale's weight; r is in widths and heights."""

    centre: float
    scales: tuple[float, ...]

    def __call__(self, positions: Bytes) -> Floats:
        """Weights that sum to about 1.

        They are multiples of 2^-24, so float64 adds those of many images exactly, in any order.
        """
        x, y, scale = positions.T
        along = np.exp(-self.centre * _SQUARED_OFFSETS)
        weights = along.take(x) * along.take(y) * np.take(self.scales, scale)
        quanta = np.rint(weights * (1 / (_QUANTUM * weights.sum())))
        rounded: Floats = (quanta * _QUANTUM).astype(np.float32)
        return rounded


class Weighting(Settings):
    centre: OneOrMore[Annotated[NonNegative, Field(le=100)]] = (0.0,)
    size_power: Annotated[NonNegative, Field(le=4)] = 0.0

    def candidates(self, patch_sizes: Sequence[int]) -> list[PatchWeights]:
        """The weights that training chooses among."""
        scales = tuple((size / min(patch_sizes)) ** self.size_power for size in sorted(patch_sizes))
        return [PatchWeights(centre, scales) for centre in self.centre]
