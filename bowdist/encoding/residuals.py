"""Fisher vectors and VLAD: how the descriptors near each word differ from it.

For each part of the image, VLAD sums the residuals to the nearest word. A Fisher vector holds the
gradients of the descriptors' log likelihood with respect to each Gaussian's mean and deviation.
Both then get a signed square root and length 1 for each word. A word's values are scaled by a low
power of its share of the part, and the part gets length 1. Values are rounded to signed bytes.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bowdist.arrays import Array, Bytes, Floats, Integers
from bowdist.blocks import Block
from bowdist.codebook.mixture import Gaussians, Mixture, Moments
from bowdist.encoding.pooling import DescriptorPooling
from bowdist.registry import stored

TEMPERATURE = 1.5  # Softer posteriors than the mixture's own let like patches meet more often.
MASS_POWER = 0.15  # A word that few patches are near says less.
TYPICAL_VALUE = 30  # the root mean square of the bytes, which leaves room for four times that


@stored("residual pooling", "gaussians membership layers temperature")
@dataclass(frozen=True)
class ResidualPooling(DescriptorPooling):
    """Pools Fisher vectors or VLAD. `layers` is the number of parts in each block."""

    gaussians: Gaussians
    membership: Floats
    layers: tuple[int, ...]
    temperature: float = TEMPERATURE  # saved with a model, which must keep its own

    def __call__(self, descriptors: Bytes, contexts: Integers, weights: Floats) -> list[Block]:
        mixture, hard = self.gaussians.mixture, self.gaussians.hard
        cells = self._softened.moments(descriptors, contexts, weights, len(self.membership))
        parts = cells.by_part(self.membership)
        values = normalise(residuals(mixture, parts) if hard else gradients(mixture, parts))
        lengths = (parts.masses / mixture.priors).astype(np.float32) ** np.float32(MASS_POWER)
        typical = np.sqrt((lengths**2).mean(axis=1, keepdims=True) / values.shape[-1])
        values *= (TYPICAL_VALUE * lengths / np.maximum(typical, 1e-30))[..., None]
        rounded: Array = np.rint(values).clip(-127, 127).astype(np.int8)
        return [it.reshape(1, -1) for it in np.split(rounded, np.cumsum(self.layers)[:-1])]

    @cached_property
    def _softened(self) -> Gaussians:
        mixture = replace(self.gaussians.mixture, temperature=self.temperature)
        return replace(self.gaussians, mixture=mixture)


def residuals(mixture: Mixture, moments: Moments) -> Floats:
    """Return the (parts, components, dimensions) sums of offsets from the means."""
    return moments.firsts - moments.masses[..., None] * mixture.means.astype(np.float32)


def gradients(mixture: Mixture, moments: Moments) -> Floats:
    """Return the (parts, components, 2 dimensions) Fisher gradients: by mean, then by deviation."""
    means, variances = mixture.means.astype(np.float32), mixture.variances.astype(np.float32)
    priors, offsets = mixture.priors.astype(np.float32)[:, None], residuals(mixture, moments)
    spreads = (
        moments.seconds - means * (moments.firsts + offsets) - moments.masses[..., None] * variances
    )
    by_mean, by_deviation = (
        offsets / np.sqrt(variances * priors),
        spreads / (variances * np.sqrt(2 * priors)),
    )
    return np.concatenate([by_mean, by_deviation], axis=-1)


def normalise(values: Floats) -> Floats:
    """Take signed square roots, and give the last axis length 1."""
    sizes = np.abs(values)
    sizes /= np.maximum(sizes.sum(axis=-1, keepdims=True), np.float32(1e-30))
    roots: Floats = np.copysign(np.sqrt(sizes, out=sizes), values)
    return roots
