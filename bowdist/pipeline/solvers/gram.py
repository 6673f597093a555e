"""Training vectors as the classifier gets them. Signed blocks are wide, and stay in Zarr."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.blocks import Block, Signed, float_panels
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.run import Run, Vectors, deal
from bowdist.runtime.cluster import Cluster

_IMAGES_PER_GROUP = 600


def classifier_blocks(run: Run, images: ImageTable, vectors: Vectors) -> list[Block | Signed]:
    return [
        _StoredBlock(run.cluster, images, vectors, index, it.width)
        if it.is_signed
        else vectors.block(images, index)
        for index, it in enumerate(run.recipe.blocks(len(images.classes)))
    ]


@dataclass(frozen=True)
class _StoredBlock(Signed):
    """The workers multiply groups of its rows. The sums are of integers, and so exact."""

    cluster: Cluster
    images: ImageTable
    vectors: Vectors
    index: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.images), self.width

    def products(self) -> Floats:
        pairs = list(combinations_with_replacement(self._groups(), 2))
        tables = [(self.images[a], None if a is b else self.images[b]) for a, b in pairs]
        futures = self.cluster.submit_each(_multiply, tables, self.vectors, self.index)
        gram = np.empty((self.shape[0],) * 2, np.float32)
        for (rows, columns), future in zip(pairs, futures, strict=True):
            gram[np.ix_(rows, columns)] = tile = self.cluster.gather(future)
            gram[np.ix_(columns, rows)] = tile.T
        return gram

    def combine(self, coefficients: Floats) -> Floats:
        hands = deal(
            self.images, self.vectors.store, min(self.cluster.slots(), len(self._groups()))
        )
        parts = [(self.images[rows], coefficients[:, rows]) for rows in hands]
        futures = self.cluster.submit_each(_combine, parts, self.vectors, self.index, self.width)
        total = np.zeros((len(coefficients), self.width))
        while futures:
            total += self.cluster.gather(futures.pop())
        return total

    def _groups(self) -> list[Integers]:
        return deal(self.images, self.vectors.store, 2 + len(self.images) // _IMAGES_PER_GROUP)


def _multiply(pair: tuple[ImageTable, ImageTable | None], vectors: Vectors, index: int) -> Floats:
    """Return the dot products of two groups of images, or of one with itself."""
    first, second = pair
    left = np.asarray(vectors.block(first, index))
    right = left if second is None else np.asarray(vectors.block(second, index))
    total = np.zeros((len(left), len(right)))
    for columns, panel in float_panels(left):
        total += panel @ (panel if right is left else right[:, columns].astype(np.float32)).T
    return total.astype(np.float32)


def _combine(part: tuple[ImageTable, Floats], vectors: Vectors, index: int, width: int) -> Floats:
    images, coefficients = part
    total = np.zeros((len(coefficients), width))
    for start in range(0, len(images), _IMAGES_PER_GROUP):
        some = slice(start, start + _IMAGES_PER_GROUP)
        for columns, panel in float_panels(np.asarray(vectors.block(images[some], index))):
            total[:, columns] += coefficients[:, some] @ panel.astype(np.float64)
    return total
