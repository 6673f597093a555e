"""Mini-batch k-means on bytes, with rounded centres, so that every sum is an integer."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bowdist.arrays import Bytes, Integers
from bowdist.codebook.incremental import BATCHES, Refinement
from bowdist.codebook.nearest import Codebook, Shortlists
from bowdist.simd.jit import kernel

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


@dataclass(frozen=True)
class Centres:
    centres: Bytes
    shortlists: Shortlists | None = None

    def words(self, descriptors: Bytes) -> Integers:
        return self._codebook.nearest(descriptors)[0][:, None]

    def total(self, descriptors: Bytes) -> Totals:
        words, distances = self._codebook.nearest(descriptors)
        counts, errors = np.zeros((2, len(self.centres)), np.int64)
        sums = np.zeros(self.centres.shape, np.int32)
        _add_by_word(descriptors, words, distances, sums, counts, errors)
        return Totals(sums, counts, errors)

    @cached_property
    def _codebook(self) -> Codebook:
        return Codebook(self.centres, shortlists=self.shortlists)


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


class KMeans(Refinement[Centres, Totals]):
    def _best_for(self, totals: Totals) -> Centres:
        counts = totals.counts[:, None]
        means = np.rint(totals.sums / np.maximum(counts, 1))
        centres = np.where(counts > 0, means, self.model.centres).astype(np.uint8)
        return replace(self.model, centres=centres)

    def _distortion(self, totals: Totals) -> float:
        return float(totals.errors.sum() / totals.counts.sum())

    def _refill_empty(self, totals: Totals) -> Centres:
        """Put each empty word beside one of the worst-fitting, to take part of its descriptors."""
        centres = self.model.centres.copy()
        empty = np.flatnonzero(totals.counts == 0)
        donors = np.argsort(-totals.errors, kind="stable")[: len(empty)]
        nudges = self._random.integers(-1, 2, size=(len(empty), centres.shape[1]))
        centres[empty] = np.clip(centres[donors] + nudges, 0, centres.max())
        if (shortlists := self.model.shortlists) is not None:
            listed = shortlists.listed.copy()
            listed[:, empty] |= listed[:, donors]
            shortlists = replace(shortlists, listed=listed)
        return Centres(centres, shortlists)


def fit_centres(rows: Bytes, words: int, random: np.random.Generator) -> Centres:
    """For rows that are all in this process."""
    state = KMeans(Centres(seed_centres(rows, words, random)), random)
    while not state.has_converged:
        for batch in range(BATCHES):
            state.step(batch, [state.model.total(rows[batch::BATCHES].copy())])
    return state.model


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
