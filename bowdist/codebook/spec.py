"""What a recipe says of one codebook."""

from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from bowdist.arrays import Bytes, Integers
from bowdist.codebook.forest import Forest
from bowdist.codebook.nearest import MOST_WORDS
from bowdist.features.cues import CUES
from bowdist.features.feature_set import MAIN
from bowdist.features.joining import join_cues, joined_symmetry
from bowdist.features.patches import OCTANT, Patches
from bowdist.registry import Registry, stored
from bowdist.settings import Count, Part, Positive

_LARGEST_SAMPLE = 8_000_000  # whose sums of bytes fit int32
# With fewer words, a search of all is as quick.
_FEWEST_SHORTLISTED, _FEWEST_SHORTLISTED_GAUSSIANS = 400, 100
_FEWEST_PER_LISTED_WORD = 100


def _known_cues(cues: dict[str, float]) -> dict[str, float]:
    for name in cues:
        CUES[name]  # raises a ValueError that lists the known ones
    return cues


class Quantiser(Protocol):
    """What a codebook has learned."""

    def words(self, descriptors: Bytes) -> Integers:
        """Return the (descriptors, votes) uint16 words of (descriptors, width) bytes."""


@stored("codebook settings")
class CodebookSpec(Part):
    """The settings of one codebook: k-means, a forest of `trees`, or Gaussians for `residuals`.

    Another kind of codebook is a subclass with a `kind` and its own `fit`.
    """

    kinds: ClassVar[Registry[type[Any]]] = Registry("kind of codebook")
    version: ClassVar[int] = 2

    kind: str | None = None
    features: str = MAIN
    cues: Annotated[dict[str, Positive], Field(min_length=1), AfterValidator(_known_cues)]
    align: Literal["gradient", "centre"] | None = None
    words: Annotated[Count, Field(ge=2, le=MOST_WORDS)] = 1000
    trees: Count | None = None
    residuals: Literal["fisher", "vlad"] | None = None
    dimensions: Count = 64
    samples_per_word: Annotated[Count, Field(ge=10)] = 250
    recall: Annotated[Positive, Field(ge=0.5, le=1)] = 0.99
    passes: Count | None = None

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.size > MOST_WORDS:
            raise ValueError(f"words times trees must not be above {MOST_WORDS:,}")
        if self.residuals and not self.is_incremental:
            raise ValueError(f"a {self.kind or 'forest'} has no residuals")
        return self

    def dependencies(self) -> object:
        return {name: CUES[name].version for name in self.cues}

    def fit(self, descriptors: Bytes, labels: Integers, seed: int) -> Quantiser:
        """Learn from a whole sample on one worker. `labels` are of the descriptors' images."""
        return Forest.grow(descriptors, labels, self.trees or 1, self.words, seed)

    @property
    def is_incremental(self) -> bool:
        """Whether it is learned by k-means or EM across the workers, and not by `fit`."""
        return self.kind is None and self.trees is None

    @property
    def size(self) -> int:
        return self.words * (self.trees or 1)

    @property
    def width(self) -> int:
        return sum(CUES[name].width for name in self.cues)

    @property
    def uses_labels(self) -> bool:
        return self.trees is not None

    @property
    def residual_length(self) -> int | None:
        """The number of values for one part of an image."""
        if self.residuals is None:
            return None
        dimensions = min(self.dimensions, self.width)
        return self.words * dimensions * (2 if self.residuals == "fisher" else 1)

    @property
    def sample_size(self) -> int:
        return min(self.words * self.samples_per_word, _LARGEST_SAMPLE)

    def has_shortlists(self, descriptors: int) -> bool:
        """Whether to learn shortlists. Those from few `descriptors` would fit no others."""
        fewest = _FEWEST_SHORTLISTED_GAUSSIANS if self.residuals else _FEWEST_SHORTLISTED
        is_large = min(self.sample_size, descriptors) >= _FEWEST_PER_LISTED_WORD * self.words
        return self.is_incremental and is_large and self.recall < 1 and self.words >= fewest

    def join(self, patches: Patches) -> Bytes:
        """Return the patches' descriptors for this codebook: its cues, joined and aligned."""
        rows = join_cues(patches.descriptors, self.cues)
        if self.align is None:
            return rows
        symmetry = joined_symmetry(self.cues)
        if self.align == "gradient":
            return symmetry.turn(rows, symmetry.gradient_octants(rows))
        return symmetry.turn(rows, patches.positions[:, OCTANT])


AnyCodebookSpec = Annotated[SerializeAsAny[CodebookSpec], BeforeValidator(CodebookSpec.of_kind)]
