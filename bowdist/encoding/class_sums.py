"""The weight of training patches by class, word and context: all that DITC needs of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from bowdist.arrays import Floats, Integers

_WORDS_AT_ONCE = 16


@dataclass(frozen=True)
class ClassSums:
    """A sparse (words * classes, contexts) table of mass, exact whatever the order of adding."""

    mass: sparse.csr_array
    classes: int

    @classmethod
    def of_images(
        cls,
        images: Iterable[tuple[int, Integers, Integers, Floats]],
        *,
        classes: int,
        words: int,
        contexts: int,
    ) -> Self:
        """Sum images, each given as its class and its patches' words, contexts and weights."""
        triples = [
            (image_words.astype(np.int32) * classes + label, image_contexts, weights)
            for label, image_words, image_contexts, weights in images
        ]
        rows, columns, values = map(np.concatenate, zip(*triples, strict=True))
        shape = words * classes, contexts
        return cls(sparse.csr_array((values, (rows, columns)), shape, dtype=np.float64), classes)

    @property
    def words(self) -> int:
        return int(self.mass.shape[0]) // self.classes

    def __add__(self, other: ClassSums) -> ClassSums:
        return ClassSums(self.mass + other.mass, self.classes)

    def by_word(self) -> Floats:
        """The (classes, words) mass."""
        mass: Floats = self.mass.sum(axis=1).reshape(-1, self.classes).T
        return mass

    def joined(self, families: Integers) -> ClassSums:
        """Add up the classes of each family."""
        mass, count = self.mass.tocoo(), int(families.max()) + 1
        rows = (np.arange(self.words, dtype=np.int32)[:, None] * count + families).ravel()
        shape = self.words * count, mass.shape[1]
        return ClassSums(sparse.csr_array((mass.data, (rows[mass.row], mass.col)), shape), count)

    def by_bin(self, membership: Floats) -> Floats:
        """The (words * parts, classes) float32 mass of the bins of an encoding."""
        table = np.empty((self.words, membership.shape[1], self.classes), np.float32)
        mass = self.mass.astype(np.float32)
        for start in range(0, self.words, _WORDS_AT_ONCE):
            stop = min(start + _WORDS_AT_ONCE, self.words)
            parts = mass[start * self.classes : stop * self.classes] @ membership
            table[start:stop] = parts.reshape(stop - start, self.classes, -1).transpose(0, 2, 1)
        return table.reshape(-1, self.classes)
