"""What all encodings have in common.

An encoding gives each patch a *context*, such as its cell of the image or its color word, and
defines *parts* of the image by a (contexts, parts) membership matrix. By default the image's vector
holds a word histogram for each part: `counts @ membership`, where counts is (words, contexts). An
encoding that pools in another way also overrides `takes_descriptors`, `shapes` and `pooling`.
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from bowdist.arrays import Floats, Integers
from bowdist.codebook.learned import Bag, Codebook
from bowdist.codebook.mixture import LEAST_LOG_ODDS, Gaussians
from bowdist.codebook.spec import CodebookSpec
from bowdist.encoding.pooling import WIDEST_BUILT, Pooling, Votes, uncompressed
from bowdist.encoding.residuals import TEMPERATURE, ResidualPooling
from bowdist.registry import Registry, stored
from bowdist.settings import NonNegative, Part, Positive, ZeroOrMore


class BlockShape(NamedTuple):
    """The name and the size of one block of an image's vector.

    Its values are float32, unless it `is_signed`, and then int8. A block that `is_factored` is too
    wide to build, and is kept as counts by word and context.
    """

    name: str
    width: int
    is_signed: bool = False
    is_factored: bool = False
    uses_labels: bool = False


@dataclass(frozen=True)
class Evidence:
    """The training images' (images, contexts) mass, and their classes."""

    mass: Floats
    labels: Integers

    @property
    def class_shares(self) -> Floats:
        """p(context | class), as (classes, contexts)."""
        sums = np.zeros((self.labels.max() + 1, self.mass.shape[1]))
        np.add.at(sums, self.labels, self.mass)
        shares: Floats = sums / sums.sum(axis=1, keepdims=True)
        return shares


@stored("encoding")
class Encoding(Part):
    """A way to pool an image's patches into a block for each of `codebooks`.

    Those in `plain` add a block for the whole image, and the feature sets in `vectors` their own.
    """

    kinds: ClassVar[Registry[type[Any]]] = Registry("encoding")
    default_kind: ClassVar[str] = "plain"
    uses_labels: ClassVar[bool] = False

    kind: str
    codebooks: ZeroOrMore[str] = ("feature",)
    plain: ZeroOrMore[str] = ()
    vectors: ZeroOrMore[str] = ()
    power: Annotated[Positive, Field(le=1)] = 0.5
    least_weight: Annotated[NonNegative, Field(le=4)] = 0.0
    least_log_odds: Annotated[float, Field(ge=-12, le=-1)] = LEAST_LOG_ODDS

    @field_validator("codebooks", "plain", "vectors")
    @classmethod
    def _check_distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"names {repeated[0]!r} twice")
        return names

    @property
    def context_codebooks(self) -> tuple[str, ...]:
        """The codebooks whose words `contexts` reads."""
        return ()

    @property
    def needed_codebooks(self) -> set[str]:
        return {*self.codebooks, *self.plain, *self.context_codebooks}

    def families(self, classes: int) -> int:
        """Count the classes that it learns from, where some that are alike may count as one."""
        return classes

    @abstractmethod
    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        """Return the numbers of contexts and of parts, given each codebook's size."""

    @abstractmethod
    def contexts(self, bag: Bag) -> Integers:
        """Return each patch's context, as uint16."""

    @abstractmethod
    def membership(self, evidence: Evidence | None) -> Floats:
        """Return the (contexts, parts) matrix. There is evidence if the encoding `uses_labels`."""

    @property
    def layers(self) -> tuple[int, ...]:
        """How many parts each block of residuals has, so that layers can be weighed apart."""
        return (self.membership(None).shape[1],)

    def takes_descriptors(self, spec: CodebookSpec) -> bool:
        """Whether its pooling gets the patches' descriptors, and not their words."""
        return spec.residuals is not None

    def shapes(self, name: str, spec: CodebookSpec, parts: int) -> list[BlockShape]:
        """Describe the blocks that `pooling` gives, from which memory and disk are estimated."""
        if length := spec.residual_length:
            names = (name if it == 1 else f"{name} in {it} cells" for it in self.layers)
            return [
                BlockShape(it, n * length, True) for it, n in zip(names, self.layers, strict=True)
            ]
        return [BlockShape(name, parts * spec.size, is_factored=parts * spec.size > WIDEST_BUILT)]

    def pooling(self, codebook: Codebook, membership: Floats) -> Pooling:
        """Make what turns an image's patches into blocks. It is stored with the model."""
        if isinstance(codebook.quantiser, Gaussians):
            parts = codebook.quantiser, membership.astype(np.float32), self.layers
            return ResidualPooling(*parts, TEMPERATURE, self.least_weight, self.least_log_odds)
        return uncompressed(membership, codebook.spec.size)

    def votes(self, bag: Bag, codebook: str, weights: Floats) -> Votes:
        """List an image's words in one codebook, each with its patch's context and weight."""
        words, contexts = bag.words[codebook], self.contexts(bag)
        if (trees := words.shape[1]) > 1:
            contexts, weights = contexts.repeat(trees), weights.repeat(trees)
        return Votes(words.ravel(), contexts, weights)


class ColorEncoding(Encoding):
    """An encoding whose contexts are color words, and which learns what they say of the classes."""

    colors: str = "color"

    uses_labels: ClassVar[bool] = True

    @property
    def context_codebooks(self) -> tuple[str, ...]:
        return (self.colors,)

    def contexts(self, bag: Bag) -> Integers:
        return bag.words[self.colors][:, 0]
