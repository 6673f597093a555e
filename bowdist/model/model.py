"""Everything that training learned, applied by the same parts that training used."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.blocks import Block
from bowdist.classify.classifier import Classifier
from bowdist.codebook.vocabulary import Bag, Quantiser
from bowdist.corpus.images import ImageFile
from bowdist.encoding.encoder import Encoder
from bowdist.features.extractor import Extractor
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.mining import Patterns
from bowdist.reduction.pca import Projections
from bowdist.store.fingerprints import identify

# What is fitted on the gathered vectors, between the encoder and the classifier.
Step = Projections | Patterns


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    classes: tuple[str, ...]
    extractor: Extractor
    quantisers: dict[str, Quantiser]
    encoder: Encoder
    steps: tuple[Step, ...]
    classifier: Classifier
    vector_length: int
    training_marks: Integers  # from `marks_of`

    def bag(self, rgb: Bytes, mask: Bytes | None = None) -> Bag:
        """The words of an image that is within the recipe's longest side."""
        patches = self.extractor.describe(rgb, mask)
        words = {name: it.words(patches.descriptors) for name, it in self.quantisers.items()}
        return Bag(patches.positions, words)

    def score(self, blocks: Sequence[Block]) -> Floats:
        """The (images, classes) probabilities of the encoder's vectors."""
        for step in self.steps:
            blocks = step(blocks)
        return self.classifier.score(blocks)


def marks_of(images: Iterable[ImageFile]) -> Integers:
    """A hash of each file's place and version, by which to know it again without naming it."""
    return np.array([int(identify(replace(it, mask=None)), 16) for it in images], np.uint64)
