"""How much each patch counts in its image's histograms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bowdist.arrays import Bytes, Floats, read_only
from bowdist.features.feature_set import FeatureSet
from bowdist.features.patches import FOREGROUND, SCALE, X, Y
from bowdist.registry import stored
from bowdist.settings import NonNegative, OneOrMore, Settings, ZeroOrMore
from bowdist.simd.jit import kernel

_QUANTUM = 2.0**-24
_SQUARED_OFFSETS = ((np.arange(256) + 0.5) / 256 - 0.5) ** 2


@stored("patch weights", "centre background scales")
@dataclass(frozen=True)
class PatchWeights:
    """A rule for how much each patch of an image counts.

    A patch counts `exp(-centre r^2)`, with r its distance from the middle in widths and heights,
    times its scale's weight, times `background` for the share of it that is not foreground.
    """

    centre: float
    background: float
    scales: tuple[float, ...]

    def __call__(self, positions: Bytes) -> Floats:
        """Weights that sum to about 1.

        They are multiples of 2^-24, so float64 adds those of many images exactly, in any order.
        """
        along = np.exp(-self.centre * _SQUARED_OFFSETS)
        # The floor leaves an image that is all background its patches.
        background = max(self.background, 1e-12)
        return _weigh(read_only(positions), along, np.array(self.scales, float), background)


@stored("weighting")
class Weighting(Settings):
    """The settings of patch weights. Training chooses among several values of one."""

    centre: OneOrMore[Annotated[NonNegative, Field(le=100)]] = (0.0,)
    background: OneOrMore[Annotated[NonNegative, Field(le=1)]] = (0.05,)
    size_power: Annotated[NonNegative, Field(le=4)] = 0.0
    judged_by: ZeroOrMore[str] = ()

    def candidates(self, sets: Mapping[str, FeatureSet]) -> list[dict[str, PatchWeights]]:
        """List the weights that training chooses among, each for all the feature sets."""
        scales = {k: tuple(size**self.size_power for size in it.scales) for k, it in sets.items()}
        has_foreground = any(it.finds_foreground for it in sets.values())
        return [
            {name: PatchWeights(centre, background, it) for name, it in scales.items() if it}
            for centre in self.centre
            for background in (self.background if has_foreground else (1.0,))
        ]


@kernel
def _weigh(positions: Bytes, along: Floats, scales: Floats, background: float) -> Floats:
    weights, whole = np.empty(len(positions)), 0.0
    for patch, position in enumerate(positions):
        place = along[position[X]] * along[position[Y]] * scales[position[SCALE]]
        weights[patch] = place * (background + (1 - background) / 255 * position[FOREGROUND])
        whole += weights[patch]
    rounded = np.empty(len(positions), np.float32)
    for patch, weight in enumerate(weights):
        rounded[patch] = np.rint(weight / (_QUANTUM * whole)) * _QUANTUM
    return rounded
