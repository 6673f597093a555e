"""Pooling an image's words straight into its vector, compressed or not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.simd.jit import kernel


@dataclass(frozen=True)
class Pooling:
    """How one codebook's words become one block of the vector.

    Attributes:
        membership: (contexts, parts) float32.
        targets: (words, parts) uint32, the value of the block that each bin adds to. A bin whose
            target is `width` is dropped.
    """

    membership: Floats
    targets: Integers
    width: int

    @classmethod
    def uncompressed(cls, membership: Floats, words: int) -> Self:
        """Each part's histogram in turn."""
        bins = np.arange(membership.shape[1] * words, dtype=np.uint32)
        return cls(membership, bins.reshape(-1, words).T.copy(), len(bins))

    def __call__(self, words: Integers, contexts: Integers, weights: Floats) -> Floats:
        block = np.zeros(self.width + 1, np.float32)
        _pool(words, contexts, weights, self.membership, self.targets, block)
        return block[:-1]


@kernel
def _pool(
    words: Integers,
    contexts: Integers,
    weights: Floats,
    membership: Floats,
    targets: Integers,
    block: Floats,
) -> None:
    """Sum one word's bins at a time, so that no more than these ever exist."""
    latest = np.full(len(targets), -1, np.int32)
    earlier = np.empty(len(words), np.int32)
    for patch, word in enumerate(words):
        earlier[patch], latest[word] = latest[word], patch

    bins = np.zeros(targets.shape[1], np.float32)
    for word in range(len(latest)):
        patch = latest[word]
        if patch < 0:
            continue
        while patch >= 0:
            context, weight = contexts[patch], weights[patch]
            for part in range(len(bins)):
                bins[part] += weight * membership[context, part]
            patch = earlier[patch]
        for part in range(len(bins)):
            block[targets[word, part]] += bins[part]
            bins[part] = 0
