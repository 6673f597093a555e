"""Everything that training learned, applied by the same parts that training used."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.classify.classifier import Classifier
from bowdist.codebook.nearest import Codebook
from bowdist.codebook.vocabulary import Bag
from bowdist.corpus.images import ImageFile
from bowdist.encoding.encoder import Encoder
from bowdist.recipes.recipe import Recipe
from bowdist.store.fingerprints import identify


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    classes: tuple[str, ...]
    centres: dict[str, Bytes]
    encoder: Encoder
    classifier: Classifier
    training_marks: Integers  # from `marks_of`

    def encode(self, rgb: Bytes) -> Floats:
        """The vector of an image that is within the recipe's longest side."""
        patches = self.recipe.features.describe(rgb, self.recipe.cues)
        words = {
            name: vocabulary.quantise(patches.descriptors, self._codebooks[name])
            for name, vocabulary in self.recipe.vocabularies.items()
        }
        return self.encoder.encode(Bag(patches.positions, words))

    @cached_property
    def _codebooks(self) -> dict[str, Codebook]:
        return {name: Codebook(centres) for name, centres in self.centres.items()}


def marks_of(images: Iterable[ImageFile]) -> Integers:
    """A hash of each file's place and version, by which to know it again without naming it."""
    return np.array([int(identify(image), 16) for image in images], np.uint64)
