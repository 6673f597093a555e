"""An encoding with all that it learned, ready for any image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bowdist.blocks import Block
from bowdist.codebook.vocabulary import Bag
from bowdist.encoding.base import Votes
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.plain import Plain
from bowdist.encoding.pooling import AnyPooling
from bowdist.encoding.residuals import ResidualPooling
from bowdist.encoding.weighting import PatchWeights


@dataclass(frozen=True)
class Encoder:
    """`poolings` has one for each of the encoding's codebooks, and then for each plain one."""

    encoding: AnyEncoding
    weights: PatchWeights
    poolings: tuple[AnyPooling | ResidualPooling, ...]

    def encode(self, bags: Sequence[Bag]) -> list[Block]:
        """The images' vectors. The power keeps a frequent word from outweighing the rest."""
        encoding, plain = self.encoding, Plain()
        sources = [(encoding, it) for it in encoding.codebooks] + [
            (plain, it) for it in encoding.plain
        ]
        weighed = [(bag, self.weights(bag.positions)) for bag in bags]
        blocks: list[Block] = []
        for (source, name), pool in zip(sources, self.poolings, strict=True):
            if isinstance(pool, ResidualPooling):
                rows = pool(
                    [Votes(bag.words[name], source.contexts(bag), it) for bag, it in weighed]
                )
                stops = np.cumsum(source.layers) * rows.shape[1] // sum(source.layers)
                blocks += np.split(rows, stops[:-1], axis=1)
            else:
                votes = [source.votes(bag, name, weights) for bag, weights in weighed]
                blocks.append(pool(votes) ** encoding.power)
        return blocks
