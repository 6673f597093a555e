"""Everything that training learned, applied by the same parts that training used."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block
from bowdist.classify.classifier import Classifier
from bowdist.classify.familiarity import Familiarity
from bowdist.codebook import kmeans  # noqa: F401 (It registers a class that models hold.)
from bowdist.codebook.learned import Bags, Codebook, make_bags, with_words
from bowdist.encoding.encoder import Encoder
from bowdist.errors import InputError
from bowdist.features.blank import is_blank
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import Decoding, Picture
from bowdist.model.predictions import Answer
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.mining import Patterns
from bowdist.reduction.pca import Projections
from bowdist.registry import stored

# What is fitted on the gathered vectors, between the encoder and the classifier.
type Transform = Projections | Patterns

_VECTORS_AT_ONCE = 512


@dataclass(frozen=True)
class Describer:
    """The parts that lead from pixels to vectors."""

    extractor: Extractor
    codebooks: Mapping[str, Codebook]
    encoder: Encoder

    @property
    def decoding(self) -> Decoding:
        return self.extractor.decoding

    def check_masks(self, masks: str | None) -> None:
        if masks is not None and not any(
            it.finds_foreground for it in self.extractor.sets.values()
        ):
            raise InputError(
                "--masks is of no use to a model trained without masks or segmentation"
            )

    def bags(self, pictures: Iterable[Picture]) -> Iterator[Bags]:
        """Yield what the encoder takes of each picture, which must be within `longest_side`."""
        counted = {name: self.codebooks[name] for name in self.encoder.takes_words}
        for patches, words in with_words(self.extractor.describe(pictures), counted):
            yield make_bags(patches, self.codebooks, words, self.encoder.takes_descriptors)

    def encode(self, pictures: Iterable[Picture]) -> list[Block]:
        return self.encoder.encode(self.bags(pictures))


@stored(
    "model",
    "extractor codebooks encoder recipe classes transforms classifier vector_length"
    " training_hashes training_key training_groups familiarity held_out_hashes",
)
@dataclass(frozen=True)
class Model(Describer):
    """A trained classifier of images.

    Attributes:
        training_hashes: A hash of each training file.
        training_key: Names the training images with their labels and the seed.
        training_groups: How many groups they were in.
        held_out_hashes: For a large corpus, those of a fold that the encoder never saw.

    Format 1 has none of the last three, and no `familiarity`.
    """

    recipe: Recipe
    classes: tuple[str, ...]
    transforms: tuple[Transform, ...]
    classifier: Classifier
    vector_length: int
    training_hashes: Integers
    training_key: str | None = None
    training_groups: int | None = None
    familiarity: Familiarity | None = None
    held_out_hashes: Integers | None = None

    def answer(self, pictures: Iterable[Picture]) -> list[Answer]:
        """Answer for pictures together, since each call passes over all the support vectors."""
        are_blank: list[bool] = []

        def noting(picture: Picture) -> Picture:
            are_blank.append(is_blank(picture.rgb))
            return picture

        noted, answers = map(noting, pictures), list[Answer]()
        while blocks := self.encode(islice(noted, _VECTORS_AT_ONCE)):
            answers += self.answer_vectors(blocks, np.array(are_blank[len(answers) :]))
        return answers

    def answer_vectors(self, blocks: Sequence[Block], are_blank: Array) -> list[Answer]:
        """A blank picture is never familiar by its words, which any faint surface has too."""
        scores, familiarity = self.score(blocks), np.full(len(are_blank), np.nan)
        if self.familiarity:
            familiarity = self.familiarity(blocks) * (~are_blank | self.familiarity.expects_blanks)
        return list(map(Answer, scores, familiarity.tolist(), strict=True))

    def score(self, blocks: Sequence[Block]) -> Floats:
        """Return the (images, classes) probabilities of the encoder's vectors."""
        for transform in self.transforms:
            blocks = transform(blocks)
        return self.classifier.score(blocks)
