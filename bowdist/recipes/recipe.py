"""A method, as one choice of each part."""

from typing import Self

from pydantic import model_validator

from bowdist.classify.classifier import Classification
from bowdist.codebook.vocabulary import Vocabulary
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.plain import Plain
from bowdist.encoding.weighting import PatchWeights, Weighting
from bowdist.features.extractor import Features
from bowdist.reduction.ditc import Ditc
from bowdist.reduction.kinds import AnyReduction, NoReduction
from bowdist.reduction.mining import Mining
from bowdist.reduction.pca import Pca
from bowdist.settings import Settings


class Recipe(Settings):
    features: Features = Features()
    codebooks: dict[str, Vocabulary]
    weighting: Weighting = Weighting()
    encoding: AnyEncoding = Plain()
    reduction: AnyReduction = NoReduction()
    mining: Mining | None = None
    classifier: Classification = Classification()

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        if missing := self.encoding.needed_codebooks - self.codebooks.keys():
            raise ValueError(f"the encoding needs a table [codebooks.{min(missing)}]")
        if isinstance(self.reduction, Pca) and self.classifier.kernel not in ("rbf", "linear"):
            raise ValueError("PCA gives negative values, which need the rbf or the linear kernel")
        if self.mining and isinstance(self.reduction, NoReduction) and self.encoding.uses_labels:
            raise ValueError(f"mining needs a reduction of the {self.encoding.kind} vector")
        return self

    @property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """The codebooks that the encoding uses. No other is computed."""
        return {name: self.codebooks[name] for name in sorted(self.encoding.needed_codebooks)}

    @property
    def words(self) -> dict[str, int]:
        return {name: vocabulary.size for name, vocabulary in self.vocabularies.items()}

    @property
    def cues(self) -> list[str]:
        return sorted({cue for vocabulary in self.vocabularies.values() for cue in vocabulary.cues})

    @property
    def patch_weights(self) -> list[PatchWeights]:
        return self.weighting.candidates(self.features)

    @property
    def compression(self) -> Ditc | None:
        """The reduction, if it is one that images are pooled straight into."""
        return self.reduction if isinstance(self.reduction, Ditc) else None

    @property
    def encoder_uses_labels(self) -> bool:
        forest = any(vocabulary.uses_labels for vocabulary in self.vocabularies.values())
        return forest or self.encoding.uses_labels or self.compression is not None

    @property
    def block_names(self) -> list[str]:
        """Of the blocks that the classifier weighs."""
        if self.classifier.fusion == "lrff":
            return ["all"]
        plain = [f"plain {name}" for name in self.encoding.plain]
        return [*self.encoding.codebooks, *plain, *["patterns"] * bool(self.mining)]
