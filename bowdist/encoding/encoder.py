"""An encoding with all that it learned, ready for any image."""

from collections.abc import Sequence
from dataclasses import dataclass

from bowdist.blocks import Block
from bowdist.codebook.vocabulary import Bag
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.plain import Plain
from bowdist.encoding.pooling import AnyPooling
from bowdist.encoding.weighting import PatchWeights


@dataclass(frozen=True)
class Encoder:
    """`poolings` has one for each of the encoding's codebooks, and then for each plain one."""

    encoding: AnyEncoding
    weights: PatchWeights
    poolings: tuple[AnyPooling, ...]

    def encode(self, bags: Sequence[Bag]) -> list[Block]:
        """The images' vectors. The power keeps a frequent word from outweighing the rest."""
        encoding, plain = self.encoding, Plain()
        sources = [(encoding, it) for it in encoding.codebooks] + [
            (plain, it) for it in encoding.plain
        ]
        weighed = [(bag, self.weights(bag.positions)) for bag in bags]
        return [
            pool([source.votes(bag, name, weights) for bag, weights in weighed]) ** encoding.power
            for (source, name), pool in zip(sources, self.poolings, strict=True)
        ]
