"""A method, as one choice of each part."""

from typing import Self

from pydantic import model_validator

from bowdist.classify.classifier import Classification
from bowdist.codebook.spec import AnyCodebookSpec, CodebookSpec
from bowdist.encoding.base import BlockShape
from bowdist.encoding.encoder import plain_like, sources_of
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.kinds.plain import Plain
from bowdist.encoding.weighting import PatchWeights, Weighting
from bowdist.features.cues.tokens import TOKENS
from bowdist.features.feature_set import MAIN, AnyFeatureSet, FeatureSet
from bowdist.features.sets.local import Features
from bowdist.features.sets.network import Network
from bowdist.reduction.ditc import Ditc
from bowdist.reduction.kinds import AnyReduction, NoReduction
from bowdist.reduction.mining import Mining
from bowdist.reduction.pca import Pca
from bowdist.registry import stored
from bowdist.settings import Settings

_OF_THE_FILES = "longest_side", "levels", "bands", "decoder", "masks", "color_names"


@stored("recipe")
class Recipe(Settings):
    """All the settings of a method. docs/recipes.md explains each."""

    features: Features = Features()
    feature_sets: dict[str, AnyFeatureSet] = {}  # noqa: RUF012 (pydantic copies it)
    codebooks: dict[str, AnyCodebookSpec] = {}  # noqa: RUF012
    weighting: Weighting = Weighting()
    encoding: AnyEncoding = Plain()
    reduction: AnyReduction = NoReduction()
    mining: Mining | None = None
    classifier: Classification = Classification()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if missing := self.encoding.needed_codebooks - self.codebooks.keys():
            raise ValueError(f"the encoding needs a table [codebooks.{min(missing)}]")
        if not self.encoding.codebooks and (
            not self.encoding.vectors
            or self.encoding.kind != "plain"
            or self.reduction.kind != "none"
        ):
            raise ValueError(
                "encoding.codebooks may be empty only for plain vectors, with no reduction"
            )
        if unused := set(self.weighting.judged_by) - self.encoding.needed_codebooks:
            raise ValueError(f"weighting.judged_by names {min(unused)!r}, which is not encoded")
        for name, it in self.feature_sets.items():
            if name == MAIN or not (name.isascii() and name.replace("-", "_").isidentifier()):
                raise ValueError(
                    f"a feature set's name is a word other than {MAIN!r}, not {name!r}"
                )
            if own := it.model_dump(include=set(_OF_THE_FILES), exclude_defaults=True):
                raise ValueError(f"only [features] can set {min(own)}, which holds for every set")
        if missing := self.cues.keys() - {MAIN, *self.feature_sets}:
            raise ValueError(f"the recipe needs a table [feature_sets.{min(missing)}]")
        return self

    @model_validator(mode="after")
    def _check_features_fit(self) -> Self:
        for name, spec in self.used_codebooks.items():
            features = self.sets[spec.features]
            if isinstance(features, Network) and not features.scales:
                raise ValueError(
                    "a network's `vector` alone has no tokens: name `tokens` too, "
                    "or set encoding.codebooks = []"
                )
            if not features.scales or features.dtype != "uint8":
                raise ValueError(f"the codebook {name!r} needs a feature set with patches of bytes")
            if TOKENS in spec.cues and not isinstance(features, Network):
                raise ValueError(
                    f"the tokens of the codebook {name!r} need a network as its features"
                )
            if spec.align and (features.has_frames or TOKENS in spec.cues):
                raise ValueError("only the patches of the grid can be aligned")
        for name in self.encoding.vectors:
            if not self.sets[name].vector_width:
                raise ValueError(f"the feature set {name!r} gives no vector for the whole image")
        if contexts := self.encoding.context_codebooks:
            sets = {self.codebooks[it].features for it in (*contexts, *self.encoding.codebooks)}
            if len(sets) > 1:
                raise ValueError(f"{self.encoding.kind} needs codebooks of one feature set")
        return self

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        if isinstance(self.reduction, Pca) and self.classifier.kernel not in ("rbf", "linear"):
            raise ValueError("PCA gives negative values, which need the rbf or the linear kernel")
        if self.mining and isinstance(self.reduction, NoReduction) and self.encoding.uses_labels:
            raise ValueError(f"mining needs a reduction of the {self.encoding.kind} vector")
        has_residuals = any(it.residuals for it in self.used_codebooks.values())
        if has_residuals and (self.encoder_uses_labels or not self.can_be_linear):
            raise ValueError(
                "residuals need classifier.rule svm or least-squares, and go with no reduction, "
                "mining, forest, lrff, or encoding that learns from the labels"
            )
        specs = (self.codebooks[it] for it in self.encoding.codebooks)
        if self.compression and any(map(self.encoding.takes_descriptors, specs)):
            raise ValueError(
                f"DITC merges the bins of histograms, which {self.encoding.kind} lacks"
            )
        if self.classifier.fusion == "leave-one-out" and (self.encoder_uses_labels or self.mining):
            raise ValueError("leave-one-out fusion cannot judge parts that learn from the labels")
        if self.classifier.solver == "linear" and not self.can_be_linear:
            raise ValueError("the linear solver does not go with PCA, mining, lrff or nearest")
        self.blocks(classes=2)  # An encoding refuses here a codebook that it cannot take.
        return self

    @property
    def can_be_linear(self) -> bool:
        """Whether training can do without gathering every vector."""
        is_svm = self.classifier.rule in ("svm", "least-squares")
        needs_rows = not is_svm or self.classifier.fusion == "lrff"
        return not (needs_rows or self.mining or isinstance(self.reduction, Pca))

    @property
    def weighting_trial(self) -> Recipe:
        """The quicker method by which the patch weights are chosen."""
        names = self.weighting.judged_by or (*self.encoding.codebooks, *self.encoding.plain)
        return Recipe(
            features=self.features,
            feature_sets=self.feature_sets,
            codebooks=self.codebooks,
            encoding=plain_like(self.encoding, tuple(sorted(set(names)))),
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
    def counted_codebooks(self) -> set[str]:
        """The codebooks whose words are needed, to encode or to choose the patch weights."""
        sources = sources_of(self.encoding)
        if len(self.patch_weights) > 1:
            sources += sources_of(self.weighting_trial.encoding)
        counted = (name for name, it in sources if not it.takes_descriptors(self.codebooks[name]))
        return {*counted, *self.encoding.context_codebooks}

    @property
    def cues(self) -> dict[str, tuple[str, ...]]:
        """The cues of each feature set that is used."""
        cues: dict[str, set[str]] = {name: set() for name in self.encoding.vectors}
        for spec in self.used_codebooks.values():
            cues.setdefault(spec.features, set()).update(spec.cues)
        return {name: tuple(sorted(cues[name])) for name in sorted(cues)}

    @property
    def sets(self) -> dict[str, FeatureSet]:
        """The main feature set, and any others that are used, which share its masks."""
        shared = {"masks": self.features.masks}
        return {MAIN: self.features} | {
            name: it.model_copy(update=shared) if isinstance(it, Features) else it
            for name, it in self.feature_sets.items()
            if name in self.cues
        }

    @property
    def networks(self) -> dict[str, Network]:
        return {name: it for name, it in self.sets.items() if isinstance(it, Network)}

    @property
    def patch_weights(self) -> list[dict[str, PatchWeights]]:
        return self.weighting.candidates(self.sets)

    @property
    def compression(self) -> Ditc | None:
        """The reduction, if it is one that images are pooled straight into."""
        return self.reduction if isinstance(self.reduction, Ditc) else None

    @property
    def encoder_uses_labels(self) -> bool:
        forest = any(spec.uses_labels for spec in self.used_codebooks.values())
        return forest or self.encoding.uses_labels or self.compression is not None

    def blocks(self, classes: int, *, compressed: bool = True) -> list[BlockShape]:
        """Describe the blocks that the encoder gives. DITC's may turn out narrower."""
        blocks = []
        for name, source in sources_of(self.encoding):
            label = name if source is self.encoding else f"plain {name}"
            own = source.shapes(label, self.codebooks[name], source.shape(self.words, classes)[1])
            if compressed and self.compression and source is self.encoding:
                own = [BlockShape(it.name, min(it.width, self.compression.size)) for it in own]
            is_learned = source is self.encoding and bool(source.uses_labels or self.compression)
            blocks += [
                it._replace(uses_labels=is_learned or self.codebooks[name].uses_labels)
                for it in own
            ]
        sets = ((name, self.sets[name]) for name in self.encoding.vectors)
        return blocks + [BlockShape(name, it.vector_width, it.dtype == "int8") for name, it in sets]

    @property
    def sketched_blocks(self) -> list[int]:
        """The blocks by which images are compared: any that are not learned from labels."""
        blocks = self.blocks(classes=2)
        return [at for at, it in enumerate(blocks) if not it.uses_labels] or list(
            range(len(blocks))
        )

    @property
    def block_names(self) -> list[str]:
        """The names of the blocks that the classifier weighs."""
        if self.classifier.fusion == "lrff":
            return ["all"]
        names = [it.name for it in self.blocks(classes=2)]
        return [*names, "patterns"] if self.mining else names
