"""An encoding with all that it learned, ready for any image."""

from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Floats
from bowdist.codebook.vocabulary import Bag
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.pooling import Pooling
from bowdist.encoding.weighting import PatchWeights


@dataclass(frozen=True)
class Encoder:
    """Its vectors have a block for each of the encoding's codebooks."""

    encoding: AnyEncoding
    weights: PatchWeights
    poolings: tuple[Pooling, ...]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(pooling.width for pooling in self.poolings)

    def encode(self, bag: Bag) -> Floats:
        contexts, weights = self.encoding.contexts(bag), self.weights(bag.positions)
        blocks = zip(self.encoding.codebooks, self.poolings, strict=True)
        return np.concatenate([pool(bag.words[name], contexts, weights) for name, pool in blocks])
