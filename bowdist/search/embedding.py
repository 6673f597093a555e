"""Images as vectors of length 1, whose dot products say how alike they are."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.blocks import Block, side_by_side
from bowdist.codebook.learned import Bags
from bowdist.features.feature_set import Decoding, Picture
from bowdist.model.model import Describer, Model
from bowdist.recipes.recipe import Recipe
from bowdist.registry import stored
from bowdist.search.hamming import HammingEmbedder
from bowdist.search.traits import Subject, is_gray

WIDEST = 8192

_CEILING, _NETWORK_AUTHORITY = 3.5, 30.0


@stored(
    "embedder",
    "extractor codebooks encoder factors shares sample_size trims ceiling shape_width recipe"
    " authority",
)
@dataclass(frozen=True)
class Embedder(Describer):
    """Each block is multiplied by its `factors`, and then has its share of the squared length.

    Attributes:
        sample_size: The number of images that it was learned from, unless it is a model's.
        trims: Whether a plain ground is left out.
        ceiling: If not 0, no value is over so many times its block's root mean square.
        shape_width: If not 0, only so many values of a gray query count, which see no color.
        recipe: That of a network, by which it is learned again when its corpus has grown.
        authority: How many times the usual evidence of keypoints it takes to overrule its cosines.
    """

    factors: tuple[Floats, ...]
    shares: tuple[float, ...]
    sample_size: int = 0
    trims: bool = False
    ceiling: float = 0.0
    shape_width: int = 0
    recipe: Recipe | None = None
    authority: float = 1.0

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
    def of_recipe(cls, describer: Describer, recipe: Recipe, sample_size: int) -> Self:
        """Without labels to weigh them by, the blocks count alike."""
        count = len(recipe.blocks(classes=2))
        parts = describer.extractor, describer.codebooks, describer.encoder
        weights = (np.ones(1),) * count, (1,) * count
        return cls(*parts, *weights, sample_size, recipe=recipe, authority=_NETWORK_AUTHORITY)

    @classmethod
    def with_idf(
        cls, describer: Describer, blocks: Sequence[Block], sample_size: int, *, has_color: bool
    ) -> Self:
        """Words count by their inverse document frequency in some images' `blocks`.

        The first block is of shape alone. Among images that are all gray, being gray says nothing.
        """
        documents = (np.count_nonzero(side_by_side([block]), axis=0) for block in blocks)
        factors = tuple(1 + np.log((1 + len(blocks[0])) / (1 + it)) for it in documents)
        parts = describer.extractor, describer.codebooks, describer.encoder
        shape_width = len(factors[0]) if has_color else 0
        return cls(*parts, factors, (1,) * len(blocks), sample_size, True, _CEILING, shape_width)

    def embed(self, pictures: Iterable[Picture]) -> Iterator[Floats]:
        if not self.trims:
            yield from map(self._embed, self.bags(pictures))
            return
        for subject in (Subject.of(it.rgb) for it in pictures):
            (bags,) = self.bags([Picture(subject.rgb)])
            sides = self.extractor.main.patch_shares(*subject.rgb.shape[1::-1]).mean(axis=1)
            yield self._embed({k: it[subject.holds(it.positions, sides)] for k, it in bags.items()})

    def query(self, picture: Picture) -> Floats:
        """Return a picture's vector, or the start of it that is to be compared."""
        (vector,) = self.embed([picture])
        return vector[: self.shape_width] if self.shape_width and is_gray(picture.rgb) else vector

    def _embed(self, bags: Bags) -> Floats:
        terms = zip(self.encoder.blocks_of(bags), self.factors, self.shares, strict=True)
        vector = np.concatenate(
            [
                self._level(side_by_side([it])[0] * by) * np.sqrt(share)
                for it, by, share in terms
                if share
            ]
        )
        if len(vector) > WIDEST:
            places, signs = _sketch(len(vector))
            vector = np.bincount(places, vector * signs, WIDEST)
        return _unit(vector).astype(np.float32)

    def _level(self, block: Floats) -> Floats:
        unit = _unit(block)
        return _unit(np.minimum(unit, self.ceiling / len(unit) ** 0.5)) if self.ceiling else unit


def decoding_of(embedder: Embedder | None, hamming: HammingEmbedder | None) -> Decoding:
    """One read of a file serves both embedders, so a model's way of decoding is the index's."""
    if embedder:
        return embedder.decoding
    assert hamming
    return hamming.features.decoding


@lru_cache(maxsize=1)
def _sketch(width: int) -> tuple[Integers, Integers]:
    """Adding values up at random, with random signs, keeps dot products to about 0.01."""
    # A stored index depends on these, and NumPy promises to keep only its legacy stream.
    random = np.random.RandomState(0)
    return random.randint(WIDEST, size=width), random.choice([-1, 1], width)


def _unit(vector: Floats) -> Floats:
    unit: Floats = vector / max(float(np.linalg.norm(vector)), 1e-30)
    return unit
