"""Fisher vectors and VLAD: how the descriptors near each word differ from it.

For each part of the image, VLAD sums the residuals to the nearest word. A Fisher vector holds the
gradients of the descriptors' log likelihood with respect to each Gaussian's mean and deviation.
Both then get a signed square root, and length 1 for each word. Values are rounded to signed bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Array, Floats
from bowdist.codebook.mixture import Gaussians, Mixture, Moments
from bowdist.encoding.base import Votes

_TYPICAL_VALUE = 40  # the root mean square of the bytes, which leaves room for three times that


@dataclass(frozen=True)
class ResidualPooling:
    """`membership` is (contexts, parts). An image's votes hold its descriptors, not words."""

    gaussians: Gaussians
    membership: Floats

    def __call__(self, images: Sequence[Votes]) -> Array:
        return np.stack([self._encode(*votes) for votes in images])

    def _encode(self, descriptors: Array, contexts: Array, weights: Floats) -> Array:
        mixture, hard = self.gaussians.mixture, self.gaussians.hard
        cells = self.gaussians.moments(descriptors, contexts, weights, len(self.membership))
        parts = cells.by_part(self.membership)
        values = normalise(residuals(mixture, parts) if hard else gradients(mixture, parts))
        values *= _TYPICAL_VALUE * np.sqrt(values.shape[-1], dtype=np.float32)
        return np.rint(values).clip(-127, 127).astype(np.int8).ravel()


def residuals(mixture: Mixture, moments: Moments) -> Floats:
    return moments.firsts - moments.masses[..., None] * mixture.means.astype(np.float32)


def gradients(mixture: Mixture, moments: Moments) -> Floats:
    """(parts, components, 2 dimensions): by the mean, and then by the deviation."""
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
    sizes = np.abs(values)
    sizes /= np.maximum(sizes.sum(axis=-1, keepdims=True), np.float32(1e-30))
    roots: Floats = np.copysign(np.sqrt(sizes, out=sizes), values)
    return roots
