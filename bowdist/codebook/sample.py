"""The descriptors that a codebook is learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers


@dataclass(frozen=True)
class Sample:
    """Descriptors and their images' classes, in the order of random ranks from 0 to 1."""

    descriptors: Bytes
    labels: Integers
    ranks: Floats

    @classmethod
    def merge(cls, parts: Sequence[Sample]) -> Sample:
        columns = [(part.descriptors, part.labels, part.ranks) for part in parts]
        descriptors, labels, ranks = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(ranks)
        return cls(descriptors[order], labels[order], ranks[order])

    def between(self, low: float, high: float) -> Sample:
        rows = slice(*np.searchsorted(self.ranks, (low, high)))
        return Sample(self.descriptors[rows], self.labels[rows], self.ranks[rows])
