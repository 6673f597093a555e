"""An encoding with all that it learned, ready for any image."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from bowdist.blocks import Block, stack_each
from bowdist.codebook.learned import Bags
from bowdist.encoding.base import Encoding
from bowdist.encoding.kinds.plain import Plain
from bowdist.encoding.pooling import DescriptorPooling, Pooling
from bowdist.encoding.weighting import PatchWeights
from bowdist.registry import stored


def plain_like(encoding: Encoding, codebooks: tuple[str, ...]) -> Plain:
    """Return the plain encoding of some codebooks that leaves out what another does."""
    return Plain(
        codebooks=codebooks,
        least_weight=encoding.least_weight,
        least_log_odds=encoding.least_log_odds,
    )


def sources_of(encoding: Encoding) -> list[tuple[str, Encoding]]:
    """List each codebook that is pooled, in the order of the blocks, with its encoding."""
    plain = plain_like(encoding, encoding.plain)
    return [(it, encoding) for it in encoding.codebooks] + [(it, plain) for it in encoding.plain]


@stored("encoder", "encoding weights poolings families")
@dataclass(frozen=True)
class Encoder:
    """Turns bags into vectors, with patch weights by feature set and a pooling for each source.

    If classes were joined, `families` has each one's, as the first pooling knows them.
    """

    encoding: Encoding
    weights: Mapping[str, PatchWeights]
    poolings: tuple[Pooling, ...]
    families: tuple[int, ...] | None = None

    @property
    def takes_words(self) -> set[str]:
        """The codebooks whose words a bag must hold."""
        counted = (name for name, _, it in self._sources if not isinstance(it, DescriptorPooling))
        return {*counted, *self.encoding.context_codebooks}

    @property
    def takes_descriptors(self) -> set[str]:
        """The codebooks whose descriptors a bag must hold."""
        return {name for name, _, it in self._sources if isinstance(it, DescriptorPooling)}

    def encode(self, images: Iterable[Bags]) -> list[Block]:
        """Return the images' vectors. Images are taken one at a time, as descriptors are large."""
        return stack_each([list(self.blocks_of(bags)) for bags in images])

    def blocks_of(self, bags: Bags) -> Iterator[Block]:
        """Yield one image's row of each block."""
        weights = {k: self.weights[k](it.positions) for k, it in bags.items() if k in self.weights}
        for name, source, pool in self._sources:
            features, bag = next(
                it for it in bags.items() if name in {*it[1].words, *it[1].descriptors}
            )
            if isinstance(pool, DescriptorPooling):
                yield from pool(bag.descriptors[name], source.contexts(bag), weights[features])
            else:
                # The power keeps a frequent word from outweighing the rest.
                yield pool(source.votes(bag, name, weights[features])) ** self.encoding.power
        for features in self.encoding.vectors:
            vector = bags[features].vector
            assert vector is not None
            yield vector

    @cached_property
    def _sources(self) -> list[tuple[str, Encoding, Pooling]]:
        pairs = zip(sources_of(self.encoding), self.poolings, strict=True)
        return [(name, source, pool) for (name, source), pool in pairs]
