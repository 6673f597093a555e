"""What all histogram encodings have in common.

An encoding gives each patch a *context*, such as its cell of the image or its color word, and
defines *parts* of the image by a (contexts, parts) membership matrix. The image's vector holds a
word histogram for each part: `counts @ membership`, where counts is (words, contexts).
"""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from bowdist.arrays import Floats, Integers
from bowdist.codebook.learned import Bag
from bowdist.settings import OneOrMore, Positive, Settings, ZeroOrMore


class Votes(NamedTuple):
    """An image's votes in one codebook."""

    words: Integers
    contexts: Integers
    weights: Floats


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


class Encoding(Settings):
    """It makes a block for each of `codebooks`. Those in `plain` join as plain histograms."""

    kind: str
    codebooks: OneOrMore[str] = ("feature",)
    plain: ZeroOrMore[str] = ()
    power: Annotated[Positive, Field(le=1)] = 0.5

    uses_labels: ClassVar[bool] = False

    @field_validator("codebooks", "plain")
    @classmethod
    def _check_distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"names {repeated[0]!r} twice")
        return names

    @property
    def context_codebooks(self) -> tuple[str, ...]:
        """Those that `contexts` reads."""
        return ()

    @property
    def needed_codebooks(self) -> set[str]:
        return {*self.codebooks, *self.plain, *self.context_codebooks}

    @abstractmethod
    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        """The numbers of contexts and of parts, given each codebook's size."""

    @abstractmethod
    def contexts(self, bag: Bag) -> Integers:
        """Each patch's context, as uint16."""

    @abstractmethod
    def membership(self, evidence: Evidence | None) -> Floats:
        """The matrix. There is evidence if the encoding `uses_labels`."""

    @property
    def layers(self) -> tuple[int, ...]:
        """How many parts each block of residuals has, so that layers can be weighed apart."""
        return (self.membership(None).shape[1],)

    def votes(self, bag: Bag, codebook: str, weights: Floats) -> Votes:
        words, contexts = bag.words[codebook], self.contexts(bag)
        if (trees := words.shape[1]) > 1:
            contexts, weights = contexts.repeat(trees), weights.repeat(trees)
        return Votes(words.ravel(), contexts, weights)


class ColorEncoding(Encoding):
    """One whose contexts are color words, and which learns what they say of the classes."""

    colors: str = "color"

    uses_labels: ClassVar[bool] = True

    @property
    def context_codebooks(self) -> tuple[str, ...]:
        return (self.colors,)

    def contexts(self, bag: Bag) -> Integers:
        return bag.words[self.colors][:, 0]
