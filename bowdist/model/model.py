"""Everything that training learned, applied by the same parts that training used."""

from collections.abc import Sequence
from dataclasses import dataclass

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.blocks import Block
from bowdist.classify.classifier import Classifier
from bowdist.codebook.learned import Bag, Codebook
from bowdist.encoding.encoder import Encoder
from bowdist.errors import InputError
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
    codebooks: dict[str, Codebook]
    encoder: Encoder

    @property
    def longest_side(self) -> int:
        return self.extractor.settings.longest_side

    def check_masks(self, masks: str | None) -> None:
        if masks is not None and not self.extractor.settings.finds_foreground:
            raise InputError(
                "--masks is of no use to a model trained without masks or segmentation"
            )

    def bag(self, rgb: Bytes, mask: Bytes | None = None) -> Bag:
        """The words of an image that is within `longest_side`."""
        patches = self.extractor.describe(rgb, mask)
        words = {name: it.words(patches) for name, it in self.codebooks.items()}
        return Bag(patches.positions, words)

    def encode(self, rgb: Bytes, mask: Bytes | None = None) -> list[Block]:
        return self.encoder.encode([self.bag(rgb, mask)])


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
