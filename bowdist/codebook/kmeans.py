"""Mini-batch k-means over a sample that may be spread over machines.

The sample is cut into fixed batches. A step assigns one batch, replaces that batch's totals from
the pass before, and moves each centre to the rounded mean of all batches' totals: the incremental
form of Neal and Hinton, which needs no learning rate and ends where Lloyd's algorithm does.
Totals are integers, so they add up to the same codebook however a batch is divided.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from bowdist.arrays import Bytes, Integers
from bowdist.codebook.nearest import Codebook
from bowdist.simd.jit import kernel

BATCHES = 4
MOST_PASSES = 50
TOLERANCE = 0.002  # a pass that lowers the distortion by a smaller share is the last

_SEEDING_ROUNDS = 32


@dataclass(frozen=True)
class Totals:
    """What the descriptors nearest each word add up to."""

    sums: Integers  # (words, width)
    counts: Integers  # (words,)
    errors: Integers  # (words,) squared distances

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.sums + other.sums, self.counts + other.counts, self.errors + other.errors
        )


def total_by_word(centres: Bytes, descriptors: Bytes) -> Totals:
    words, distances = Codebook(centres).nearest(descriptors)
    counts, errors = np.zeros((2, len(centres)), np.int64)
    sums = np.zeros(centres.shape, np.int32)
    _add_by_word(descriptors, words, distances, sums, counts, errors)
    return Totals(sums, counts, errors)


def seed_centres(candidates: Bytes, words: int, random: np.random.Generator) -> Bytes:
    """k-means++, drawing many centres a round so that it costs one assignment of the candidates."""
    chosen = [candidates[random.integers(len(candidates), size=1)]]
    distances = np.full(len(candidates), np.inf)
    while missing := words - sum(map(len, chosen)):
        distances = np.minimum(distances, Codebook(chosen[-1]).nearest(candidates)[1])
        count = min(missing, words - missing, -(-words // _SEEDING_ROUNDS))
        # The winners of an exponential race are a weighted draw without replacement.
        speeds = distances / random.standard_exponential(len(candidates))
        chosen.append(candidates[np.argsort(-speeds, kind="stable")[:count]])
    return np.concatenate(chosen)


class Refinement:
    """Until `has_converged`: total each batch in turn by `centres`, and `step`."""

    def __init__(self, centres: Bytes, random: np.random.Generator) -> None:
        self.centres = centres
        self.distortions: list[float] = []  # each pass's mean squared distance from the words
        self.has_converged = False
        self._latest: dict[int, Totals] = {}
        self._random = random

    def step(self, batch: int, parts: Iterable[Totals]) -> None:
        self._latest[batch] = reduce(add, parts)
        totals = reduce(add, self._latest.values())
        self.centres = _means(totals, self.centres)
        if batch == BATCHES - 1:
            previous = self.distortions[-1] if self.distortions else np.inf
            self.distortions.append(float(totals.errors.sum() / totals.counts.sum()))
            has_stalled = self.distortions[-1] >= previous * (1 - TOLERANCE)
            self.has_converged = has_stalled or len(self.distortions) == MOST_PASSES
            if not self.has_converged:
                self.centres = _refill_empty(self.centres, totals, self._random)


def _means(totals: Totals, otherwise: Bytes) -> Bytes:
    counts = totals.counts[:, None]
    means = np.rint(totals.sums / np.maximum(counts, 1))
    return np.where(counts > 0, means, otherwise).astype(np.uint8)


def _refill_empty(centres: Bytes, totals: Totals, random: np.random.Generator) -> Bytes:
    """Put each empty word just beside one of the worst-fitting, to take part of its descriptors."""
    empty = np.flatnonzero(totals.counts == 0)
    donors = np.argsort(-totals.errors, kind="stable")[: len(empty)]
    nudges = random.integers(-1, 2, size=(len(empty), centres.shape[1]))
    refilled = centres.copy()
    refilled[empty] = np.clip(centres[donors] + nudges, 0, centres.max())
    return refilled


@kernel
def _add_by_word(
    descriptors: Bytes,
    words: Integers,
    distances: Integers,
    sums: Integers,
    counts: Integers,
    errors: Integers,
) -> None:
    for row, word in enumerate(words):
        counts[word] += 1
        errors[word] += distances[row]
        for column in range(descriptors.shape[1]):
            sums[word, column] += descriptors[row, column]
