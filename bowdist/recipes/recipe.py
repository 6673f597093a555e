"""A method, as one choice of each part."""

from typing import Self

from pydantic import model_validator

from bowdist.classify.classifier import Svm
from bowdist.codebook.vocabulary import Vocabulary
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.plain import Plain
from bowdist.encoding.weighting import PatchWeights, Weighting
from bowdist.features.grid import Features
from bowdist.reduction.kinds import AnyReduction, NoReduction
from bowdist.settings import Settings


class Recipe(Settings):
    features: Features = Features()
    codebooks: dict[str, Vocabulary]
    weighting: Weighting = Weighting()
    encoding: AnyEncoding = Plain()
    reduction: AnyReduction = NoReduction()
    classifier: Svm = Svm()

    @model_validator(mode="after")
    def _check_codebooks(self) -> Self:
        if missing := self.encoding.needed_codebooks - self.codebooks.keys():
            raise ValueError(f"the encoding needs a table [codebooks.{min(missing)}]")
        return self

    @property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """The codebooks that the encoding uses. No other is computed."""
        return {name: self.codebooks[name] for name in sorted(self.encoding.needed_codebooks)}

    @property
    def words(self) -> dict[str, int]:
        return {name: vocabulary.words for name, vocabulary in self.vocabularies.items()}

    @property
    def cues(self) -> list[str]:
        return sorted({cue for vocabulary in self.vocabularies.values() for cue in vocabulary.cues})

    @property
    def patch_weights(self) -> list[PatchWeights]:
        return self.weighting.candidates(self.features.patch_sizes)

    @property
    def encoder_uses_labels(self) -> bool:
        return self.encoding.uses_labels or not isinstance(self.reduction, NoReduction)
