"""A method, as one choice of each part."""

from typing import Self

from pydantic import model_validator

from bowdist.classify.classifier import Classification
from bowdist.codebook.spec import CodebookSpec
from bowdist.encoding.encoder import sources_of
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.kinds.plain import Plain
from bowdist.encoding.weighting import PatchWeights, Weighting
from bowdist.features.extractor import Features
from bowdist.reduction.ditc import Ditc
from bowdist.reduction.kinds import AnyReduction, NoReduction
from bowdist.reduction.mining import Mining
from bowdist.reduction.pca import Pca
from bowdist.settings import Settings


class Recipe(Settings):
    features: Features = Features()
    codebooks: dict[str, CodebookSpec]
    weighting: Weighting = Weighting()
    encoding: AnyEncoding = Plain()
    reduction: AnyReduction = NoReduction()
    mining: Mining | None = None
    classifier: Classification = Classification()

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        if missing := self.encoding.needed_codebooks - self.codebooks.keys():
            raise ValueError(f"the encoding needs a table [codebooks.{min(missing)}]")
        if unused := set(self.weighting.judged_by) - self.encoding.needed_codebooks:
            raise ValueError(f"weighting.judged_by names {min(unused)!r}, which is not encoded")
        if self.features.detector != "grid" and any(
            it.align for it in self.used_codebooks.values()
        ):
            raise ValueError("only the patches of the grid can be aligned")
        if isinstance(self.reduction, Pca) and self.classifier.kernel not in ("rbf", "linear"):
            raise ValueError("PCA gives negative values, which need the rbf or the linear kernel")
        if self.mining and isinstance(self.reduction, NoReduction) and self.encoding.uses_labels:
            raise ValueError(f"mining needs a reduction of the {self.encoding.kind} vector")
        if self.takes_residuals and (self.encoder_uses_labels or not self.can_be_linear):
            raise ValueError(
                "residuals need an SVM, and go with no reduction, mining, forest, lrff, "
                "or encoding that learns from the labels"
            )
        if self.classifier.fusion == "leave-one-out" and (self.encoder_uses_labels or self.mining):
            raise ValueError("leave-one-out fusion cannot judge parts that learn from the labels")
        if self.classifier.solver == "linear" and not self.can_be_linear:
            raise ValueError("the linear solver does not go with PCA, mining, lrff or nearest")
        return self

    @property
    def can_be_linear(self) -> bool:
        """Whether training can do without gathering every vector."""
        needs_rows = self.classifier.rule == "nearest" or self.classifier.fusion == "lrff"
        return not (needs_rows or self.mining or isinstance(self.reduction, Pca))

    @property
    def weighting_trial(self) -> Recipe:
        """The quicker method by which the patch weights are chosen."""
        judges = self.weighting.judged_by or (*self.encoding.codebooks, *self.encoding.plain)
        return Recipe(
            features=self.features,
            codebooks=self.codebooks,
            encoding=Plain(codebooks=tuple(sorted(set(judges)))),
            classifier=Classification(fusion="equal", costs=(3.0,)),
        )

    @property
    def used_codebooks(self) -> dict[str, CodebookSpec]:
        """The codebooks that the encoding uses. No other is computed."""
        return {name: self.codebooks[name] for name in sorted(self.encoding.needed_codebooks)}

    @property
    def words(self) -> dict[str, int]:
        return {name: spec.size for name, spec in self.used_codebooks.items()}

    @property
    def cues(self) -> list[str]:
        return sorted({cue for spec in self.used_codebooks.values() for cue in spec.cues})

    @property
    def patch_weights(self) -> list[PatchWeights]:
        return self.weighting.candidates(self.features)

    @property
    def compression(self) -> Ditc | None:
        """The reduction, if it is one that images are pooled straight into."""
        return self.reduction if isinstance(self.reduction, Ditc) else None

    @property
    def encoder_uses_labels(self) -> bool:
        forest = any(spec.uses_labels for spec in self.used_codebooks.values())
        return forest or self.encoding.uses_labels or self.compression is not None

    @property
    def takes_residuals(self) -> bool:
        return any(spec.residuals for spec in self.used_codebooks.values())

    @property
    def encoded_blocks(self) -> list[tuple[str, int | None]]:
        """The name of each block that the encoder gives, and its width if it is of residuals."""
        blocks: list[tuple[str, int | None]] = []
        for name, encoding in sources_of(self.encoding):
            label = name if encoding is self.encoding else f"plain {name}"
            if length := self.codebooks[name].residual_length:
                blocks += [
                    (label if n == 1 else f"{label} in {n} cells", n * length)
                    for n in encoding.layers
                ]
            else:
                blocks.append((label, None))
        return blocks

    @property
    def block_names(self) -> list[str]:
        """Of the blocks that the classifier weighs."""
        if self.classifier.fusion == "lrff":
            return ["all"]
        names = [name for name, _ in self.encoded_blocks]
        return [*names, "patterns"] if self.mining else names
