"""Fisher vectors and VLAD: how the descriptors near each word differ from it.

For each part of the image, VLAD sums the residuals to the nearest word. A Fisher vector holds the
gradients of the descriptors' log likelihood with respect to each Gaussian's mean and deviation.
Both then get a signed square root and length 1 for each word. A word's values are scaled by a low
power of its share of the part, and the part gets length 1. Values are rounded to signed bytes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from bowdist.arrays import Array, Bytes, Floats, Integers
from bowdist.blocks import Block
from bowdist.codebook.mixture import LEAST_LOG_ODDS, Gaussians
from bowdist.encoding.pooling import DescriptorPooling
from bowdist.registry import stored
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import absolute, load, splat, total

TEMPERATURE = 1.5  # Softer posteriors than the mixture's own let like patches meet more often.
MASS_POWER = 0.15  # A word that few patches are near says less.
TYPICAL_VALUE = 30  # the root mean square of the bytes, which leaves room for four times that

_LANES = 8


@stored("residual pooling", "gaussians membership layers temperature least_weight least_log_odds")
@dataclass(frozen=True)
class ResidualPooling(DescriptorPooling):
    """Pools Fisher vectors or VLAD. `layers` is the number of parts in each block.

    Patches that count less than the share `least_weight` of the mean are only sampled, and a patch
    adds nothing to a Gaussian whose log odds against its likeliest are below `least_log_odds`.
    """

    version: ClassVar[int] = 3

    gaussians: Gaussians
    membership: Floats
    layers: tuple[int, ...]
    temperature: float = TEMPERATURE  # saved with a model, which must keep its own
    least_weight: float = 0.0
    least_log_odds: float = LEAST_LOG_ODDS

    def __call__(self, descriptors: Bytes, contexts: Integers, weights: Floats) -> list[Block]:
        if self.least_weight and len(weights):
            rows, weights = _thin(weights, self.least_weight * weights.mean(dtype=np.float64))
            descriptors, contexts = descriptors.take(rows, axis=0), contexts[rows]
        count = len(self.membership)
        cells = self._softened.moments(descriptors, contexts, weights, count, self.least_log_odds)
        masses, sums = cells.masses, cells.sums
        if self.membership.size > 1:
            masses, sums = (np.tensordot(self.membership, it, (0, 0)) for it in (masses, sums))
        width = sums.shape[-1] // (2 if self.gaussians.hard else 1)
        lengths = (masses / self.gaussians.mixture.priors).astype(np.float32) ** np.float32(
            MASS_POWER
        )
        typical = np.sqrt((lengths**2).mean(axis=1, keepdims=True) / width)
        lengths *= TYPICAL_VALUE / np.maximum(typical, 1e-30)
        values = np.zeros((*masses.shape, width), np.int8)
        _write_words(masses, np.ascontiguousarray(sums), lengths, *self._shapes, values)
        return [it.reshape(1, -1) for it in np.split(values, np.cumsum(self.layers)[:-1])]

    @cached_property
    def _shapes(self) -> tuple[Floats, Floats]:
        mixture = self.gaussians.mixture
        return mixture.means.astype(np.float32), mixture.variances.astype(np.float32)

    @cached_property
    def _softened(self) -> Gaussians:
        mixture = replace(self.gaussians.mixture, temperature=self.temperature)
        return replace(self.gaussians, mixture=mixture)


@kernel
def _thin(weights: Floats, least: float) -> tuple[Integers, Floats]:
    """Of the patches that count less than `least`, keep evenly so many that each counts that."""
    rows, kept = np.empty(len(weights), np.intp), np.empty(len(weights), np.float32)
    count, whole = 0, 0.0
    for row, weight in enumerate(weights):
        whole += min(weight / least, 1.0)
        rows[count], kept[count] = row, max(weight, np.float32(least))
        count += whole + 0.5 >= count + 1
    return rows[:count], kept[:count]


@kernel
def _write_words(
    masses: Floats, sums: Floats, lengths: Floats, means: Floats, variances: Floats, out: Array
) -> None:
    """Turn each part's moments about each word into that word's rounded values."""
    dimensions, width = means.shape[1], out.shape[2]
    values = np.zeros(-(-width // _LANES) * _LANES, np.float32)
    for part, word in zip(*np.nonzero(masses)):  # noqa: B905 (Numba's takes no keywords.)
        mass = masses[part, word]
        for at in range(dimensions):
            values[at] = sums[part, word, at] - mass * means[word, at]
        if width > dimensions:
            for at in range(dimensions):
                second, variance = np.uintp(dimensions + at), variances[word, at]
                spread = sums[part, word, second] - means[word, at] * (
                    sums[part, word, at] + values[at]
                )
                values[second] = (spread - mass * variance) / (variance * np.float32(2**0.5))
            for at in range(dimensions):
                values[at] /= np.sqrt(variances[word, at])
        sizes = splat(np.float32(0), _LANES)
        for at in range(0, width, _LANES):
            sizes += absolute(load(values, at, _LANES))
        whole, length = max(total(sizes), np.float32(1e-30)), lengths[part, word]
        for at in range(width):
            size = min(np.rint(np.sqrt(abs(values[at]) / whole) * length), np.float32(127))
            out[part, word, at] = np.int32(np.copysign(size, values[at]))
