"""Histograms of pattern sets, of Voravuthikunchai, Cremilleux and Jurie (2014), as recalled.

In each of many random subsets of the vector's values, an image's *transaction* is its few largest.
A *pattern* of a class is a set of values that lies in the transactions of enough of its training
images, and of no other class's. Feature (subset, class) counts the class's patterns that lie in the
image's transaction. A training image is counted with its own transaction left out, as a new one is.
The subsets may be added up in a few groups, which shortens the vector and loses no accuracy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, side_by_side
from bowdist.registry import stored
from bowdist.settings import Count, Settings

_NO_CLASS = -1


@stored("mining")
class Mining(Settings):
    """The settings of pattern mining, which adds a block of pattern counts."""

    subsets: Annotated[Count, Field(le=10_000)] = 1000
    subset_size: Annotated[Count, Field(le=31)] = 24
    items: Annotated[Count, Field(le=8)] = 5
    support: Count = 2
    groups: Count | None = None

    @model_validator(mode="after")
    def _check_items(self) -> Self:
        if self.items >= self.subset_size:
            raise ValueError("items must be fewer than subset_size")
        return self

    @property
    def counts_per_class(self) -> int:
        return min(self.groups or self.subsets, self.subsets)

    def fit(
        self, blocks: Sequence[Block], labels: Integers, fitted: Array, seed: int
    ) -> tuple[Patterns, list[Block]]:
        """Mine the `fitted` rows, and add a block of pattern counts for all rows."""
        vectors, random = side_by_side(blocks), np.random.default_rng(seed)
        size = min(self.subset_size, vectors.shape[1])
        subsets = [
            random.choice(vectors.shape[1], size, replace=False) for _ in range(self.subsets)
        ]
        classes = int(labels.max()) + 1
        counts = np.zeros((len(vectors), self.counts_per_class, classes), np.float32)
        mean, spread = vectors[fitted].mean(axis=0), vectors[fitted].std(axis=0)
        scales = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        keys, owners = [], []
        for number, sets in enumerate(_item_sets((vectors - mean) * scales, subsets, self.items)):
            patterns, of_class, without_own = _mine(sets[fitted], labels[fitted], self.support)
            found = np.empty(sets.shape, np.int32)
            found[fitted], found[~fitted] = without_own, _look_up(sets[~fitted], patterns, of_class)
            counts[:, number % counts.shape[1]] += _count(found, classes)
            keys.append(patterns)
            owners.append(of_class)
        starts = np.cumsum([0, *map(len, keys)])
        mined = Patterns(
            self,
            classes,
            mean,
            scales,
            np.array(subsets),
            starts,
            np.concatenate(keys),
            np.concatenate(owners),
        )
        return mined, [*blocks, _as_block(counts)]


@stored("patterns", "settings classes mean scales subsets starts patterns owners")
@dataclass(frozen=True)
class Patterns:
    """Mined patterns. Subset s has the rising bit masks `patterns[starts[s]:starts[s + 1]]`."""

    settings: Mining
    classes: int
    mean: Floats
    scales: Floats
    subsets: Integers
    starts: Integers
    patterns: Integers
    owners: Integers

    def __call__(self, blocks: Sequence[Block]) -> list[Block]:
        vectors = (side_by_side(blocks) - self.mean) * self.scales
        counts = np.zeros((len(vectors), self.settings.counts_per_class, self.classes), np.float32)
        for number, sets in enumerate(_item_sets(vectors, list(self.subsets), self.settings.items)):
            own = slice(self.starts[number], self.starts[number + 1])
            found = _look_up(sets, self.patterns[own], self.owners[own])
            counts[:, number % counts.shape[1]] += _count(found, self.classes)
        return [*blocks, _as_block(counts)]


def _item_sets(vectors: Floats, subsets: Sequence[Integers], items: int) -> Iterator[Integers]:
    """Yield each subset's (images, 2^items - 1) bit masks of all sets within the transactions."""
    items = min(items, len(subsets[0]))
    choices = np.arange(1, 2**items) >> np.arange(items)[:, None] & 1
    for subset in subsets:
        largest = np.argsort(-vectors[:, subset], axis=1, kind="stable")[:, :items]
        yield ((1 << largest) @ choices).astype(np.int32)


def _mine(sets: Integers, labels: Integers, support: int) -> tuple[Integers, Integers, Integers]:
    """The patterns, their classes, and the class of each of `sets` if its image is left out."""
    classes = labels.repeat(sets.shape[1])
    order = np.argsort(sets.ravel().astype(np.int64) << 32 | classes)
    ordered, classes = sets.ravel()[order], classes[order]
    distinct, firsts, counts = np.unique(ordered, return_index=True, return_counts=True)
    lasts = firsts + counts - 1
    # Within a set the classes are in order, so they are all one if the first and the last are.
    is_pattern = (classes[firsts] == classes[lasts]) & (counts >= support)

    place, first, last = np.arange(len(order)), firsts.repeat(counts), lasts.repeat(counts)
    lowest = classes[np.minimum(first + (place == first), last)]
    highest = classes[np.maximum(last - (place == last), first)]
    without_own = np.empty(len(order), np.int32)
    without_own[order] = np.where(
        (lowest == highest) & (last - first >= support), lowest, _NO_CLASS
    )
    owners = classes[firsts][is_pattern].astype(np.int32)
    return distinct[is_pattern], owners, without_own.reshape(sets.shape)


def _look_up(sets: Integers, patterns: Integers, owners: Integers) -> Integers:
    places = np.searchsorted(patterns, sets)
    is_pattern = np.append(patterns, 0)[places] == sets
    return np.where(is_pattern, np.append(owners, _NO_CLASS)[places], _NO_CLASS)


def _count(found: Integers, classes: int) -> Integers:
    cells = np.arange(len(found))[:, None] * classes + found
    counts = np.bincount(cells[found != _NO_CLASS], minlength=len(found) * classes)
    return counts.reshape(len(found), classes)


def _as_block(counts: Floats) -> Floats:
    return np.sqrt(counts, out=counts).reshape(len(counts), -1)
