"""Everything that training learned, applied by the same parts that training used."""

from collections.abc import Sequence
from dataclasses import dataclass

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.blocks import Block
from bowdist.classify.classifier import Classifier
from bowdist.codebook.vocabulary import Bag, Quantiser
from bowdist.encoding.encoder import Encoder
from bowdist.features.extractor import Extractor
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.mining import Patterns
from bowdist.reduction.pca import Projections

# What is fitted on the gathered vectors, between the encoder and the classifier.
Step = Projections | Patterns


@dataclass(frozen=True)
class Describer:
    """The parts that lead from pixels to vectors."""

    extractor: Extractor
    quantisers: dict[str, Quantiser]
    encoder: Encoder

    def bag(self, rgb: Bytes, mask: Bytes | None = None) -> Bag:
        """The words of an image that is within the recipe's longest side."""
        patches = self.extractor.describe(rgb, mask)
        words = {name: it.words(patches) for name, it in self.quantisers.items()}
        return Bag(patches.positions, words)


@dataclass(frozen=True)
class Model(Describer):
    recipe: Recipe
    classes: tuple[str, ...]
    steps: tuple[Step, ...]
    classifier: Classifier
    vector_length: int
    training_marks: Integers  # a hash of each training file

    def score(self, blocks: Sequence[Block]) -> Floats:
        """The (images, classes) probabilities of the encoder's vectors."""
        for step in self.steps:
            blocks = step(blocks)
        return self.classifier.score(blocks)
