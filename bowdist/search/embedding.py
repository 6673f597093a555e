"""Images as vectors of length 1, whose dot products say how alike they are."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.blocks import Block, side_by_side
from bowdist.codebook.learned import Bags
from bowdist.features.feature_set import Picture
from bowdist.model.model import Describer, Model
from bowdist.registry import stored

WIDEST = 8192


@stored("embedder", "extractor codebooks encoder factors shares sample_size")
@dataclass(frozen=True)
class Embedder(Describer):
    """Each block is multiplied by its `factors`, and then has its share of the squared length."""

    factors: tuple[Floats, ...]
    shares: tuple[float, ...]
    sample_size: int = 0  # the images that it was learned from, unless it is a model's

    @classmethod
    def of_model(cls, model: Model) -> Self:
        """Take the model's own vector, with the blocks weighed as its classifier weighs them."""
        count, weights = (
            len(model.recipe.blocks(len(model.classes))),
            model.classifier.choice.weights,
        )
        shares = weights[:count] if len(weights) >= count and any(weights[:count]) else (1,) * count
        return cls(model.extractor, model.codebooks, model.encoder, (np.ones(1),) * count, shares)

    @classmethod
    def with_idf(cls, describer: Describer, blocks: Sequence[Block], sample_size: int) -> Self:
        """Words count by their inverse document frequency in some images' `blocks`."""
        documents = (np.count_nonzero(side_by_side([block]), axis=0) for block in blocks)
        factors = tuple(1 + np.log((1 + len(blocks[0])) / (1 + it)) for it in documents)
        parts = describer.extractor, describer.codebooks, describer.encoder
        return cls(*parts, factors, (1,) * len(blocks), sample_size)

    def embed(self, pictures: Iterable[Picture]) -> Iterator[Floats]:
        return map(self._embed, self.bags(pictures))

    def _embed(self, bags: Bags) -> Floats:
        terms = zip(self.encoder.blocks_of(bags), self.factors, self.shares, strict=True)
        vector = np.concatenate(
            [_unit(side_by_side([it])[0] * by) * np.sqrt(share) for it, by, share in terms if share]
        )
        if len(vector) > WIDEST:
            places, signs = _sketch(len(vector))
            vector = np.bincount(places, vector * signs, WIDEST)
        return _unit(vector).astype(np.float32)


@lru_cache(maxsize=1)
def _sketch(width: int) -> tuple[Integers, Integers]:
    """Adding values up at random, with random signs, keeps dot products to about 0.01."""
    # A stored index depends on these, and NumPy promises to keep only its legacy stream.
    random = np.random.RandomState(0)
    return random.randint(WIDEST, size=width), random.choice([-1, 1], width)


def _unit(vector: Floats) -> Floats:
    unit: Floats = vector / max(float(np.linalg.norm(vector)), 1e-30)
    return unit
