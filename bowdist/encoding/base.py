"""What all histogram encodings have in common.

An encoding gives each patch a *context*, such as its cell of the image or its color word, and
defines *parts* of the image by a (contexts, parts) membership matrix. The image's vector holds a
word histogram for each part: `membership.T @ counts`, where counts is (contexts, words).
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from pydantic import field_validator

from bowdist.arrays import Floats, Integers
from bowdist.codebook.vocabulary import Bag
from bowdist.settings import OneOrMore, Settings


class Encoding(Settings):
    codebooks: OneOrMore[str] = ("feature",)

    uses_labels: ClassVar[bool] = False

    @field_validator("codebooks")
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
        return {*self.codebooks, *self.context_codebooks}

    @abstractmethod
    def shape(self, words: Mapping[str, int], classes: int) -> tuple[int, int]:
        """The numbers of contexts and of parts, given each codebook's size."""

    @abstractmethod
    def contexts(self, bag: Bag) -> Integers:
        """Each patch's context, as uint16."""

    @abstractmethod
    def membership(self, class_mass: Floats) -> Floats:
        """The matrix, given the training patches' (classes, contexts) mass if it `uses_labels`."""
