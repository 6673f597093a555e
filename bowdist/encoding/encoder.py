"""An encoding with all that it learned, ready for any image."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bowdist.blocks import Block, stack_each
from bowdist.codebook.learned import Bag
from bowdist.encoding.base import Encoding, Votes
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.kinds.plain import Plain
from bowdist.encoding.pooling import AnyPooling
from bowdist.encoding.residuals import ResidualPooling
from bowdist.encoding.weighting import PatchWeights

_PLAIN = Plain()


def sources_of(encoding: Encoding) -> list[tuple[str, Encoding]]:
    """Each codebook that is pooled, in the order of the blocks, with the encoding that it gets."""
    return [(it, encoding) for it in encoding.codebooks] + [(it, _PLAIN) for it in encoding.plain]


@dataclass(frozen=True)
class Encoder:
    """`poolings` has one for each of the encoding's sources."""

    encoding: AnyEncoding
    weights: PatchWeights
    poolings: tuple[AnyPooling | ResidualPooling, ...]

    def encode(self, bags: Iterable[Bag]) -> list[Block]:
        """The images' vectors. Bags are taken one at a time, as they may hold descriptors."""
        return stack_each([list(self._blocks_of(bag)) for bag in bags])

    def _blocks_of(self, bag: Bag) -> Iterator[Block]:
        encoding, weights = self.encoding, self.weights(bag.positions)
        for (name, source), pool in zip(sources_of(encoding), self.poolings, strict=True):
            if isinstance(pool, ResidualPooling):
                parts = pool(Votes(bag.words[name], source.contexts(bag), weights))
                layers = np.split(parts, np.cumsum(source.layers)[:-1])
                yield from (layer.reshape(1, -1) for layer in layers)
            else:
                # The power keeps a frequent word from outweighing the rest.
                yield pool(source.votes(bag, name, weights)) ** encoding.power
