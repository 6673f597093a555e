"""Mini-batch k-means on bytes, with rounded centres, so that every sum is an integer."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bowdist.arrays import Bytes, Integers
from bowdist.codebook.incremental import BATCHES, Refinement
from bowdist.codebook.narrow import NARROW_NORM
from bowdist.codebook.nearest import WordFinder
from bowdist.codebook.shortlists import TILE, Shortlists
from bowdist.registry import stored
from bowdist.simd.jit import kernel

_SEEDING_ROUNDS = 32
_OVERSHOOT = 0.7  # of each step; words keep moving one way, and so settle in fewer


@dataclass(frozen=True)
class Totals:
    """What the descriptors nearest each word add up to."""

    sums: Integers  # (words, width)
    counts: Integers  # (words,)
    errors: Integers  # (words,) squared distances

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.sums + other.sums, self.counts + other.counts, self.errors + other.errors
        )


@stored("centres", "centres shortlists")
@dataclass(frozen=True)
class Centres:
    """A k-means codebook: (words, width) centres, and any shortlists that speed the search."""

    centres: Bytes
    shortlists: Shortlists | None = None

    def words(self, descriptors: Bytes) -> Integers:
        return self._finder.nearest(descriptors)[0][:, None]

    def total(self, descriptors: Bytes) -> Totals:
        words, distances = self._finder.nearest(descriptors)
        counts, errors = np.zeros((2, len(self.centres)), np.int64)
        sums = np.zeros(self.centres.shape, np.int32)
        _add_by_word(descriptors, words, distances, sums, counts, errors)
        return Totals(sums, counts, errors)

    def meetings(self, guides: Bytes, descriptors: Bytes) -> Integers:
        """Count, as (guides, words), the descriptors to which both are nearest."""
        guide, word = (it.words(descriptors)[:, 0].astype(int) for it in (Centres(guides), self))
        words = len(self.centres)
        counts = np.bincount(guide * words + word, minlength=len(guides) * words)
        return counts.astype(np.int32).reshape(-1, words)

    def shortlisted(self, guides: Bytes, meetings: Integers, recall: float) -> Centres:
        # Each word counts as a descriptor too, so that it is listed for its own guide.
        meetings = meetings + Centres(self.centres).meetings(guides, self.centres)
        return replace(self, shortlists=Shortlists.of_meetings(guides, meetings, recall))

    @cached_property
    def _finder(self) -> WordFinder:
        return WordFinder(self.centres, shortlists=self.shortlists)


def seed_centres(candidates: Bytes, words: int, random: np.random.Generator) -> Bytes:
    """k-means++, drawing many centres a round so that it costs one assignment of the candidates."""
    chosen = [candidates[random.integers(len(candidates), size=1)]]
    distances = np.full(len(candidates), np.inf)
    while missing := words - sum(map(len, chosen)):
        distances = np.minimum(distances, WordFinder(chosen[-1]).nearest(candidates)[1])
        count = min(missing, words - missing, -(-words // _SEEDING_ROUNDS), len(candidates))
        # The winners of an exponential race are a weighted draw without replacement.
        speeds = distances / random.standard_exponential(len(candidates))
        leaders = np.flatnonzero(speeds >= np.partition(speeds, -count)[-count])
        chosen.append(candidates[leaders[np.argsort(-speeds[leaders], kind="stable")[:count]]])
    return np.concatenate(chosen)


class KMeans(Refinement[Centres, Totals]):
    """The state of mini-batch k-means between steps."""

    def _best_for(self, totals: Totals) -> Centres:
        counts = totals.counts[:, None]
        centres = self.model.centres
        means = np.where(counts > 0, totals.sums / np.maximum(counts, 1), centres)
        if self.distortions and not self.has_converged:
            beyond = np.rint((means + _OVERSHOOT * (means - centres)).clip(0, means.max()))
            # A word that was no longer narrow would slow the search.
            means = np.where((beyond**2).sum(axis=1, keepdims=True) <= NARROW_NORM, beyond, means)
        return replace(self.model, centres=np.rint(means).astype(np.uint8))

    def _distortion(self, totals: Totals) -> float:
        return float(totals.errors.sum() / totals.counts.sum())

    def _refill_empty(self, totals: Totals) -> Centres:
        """Put each empty word beside one of the worst-fitting, to take part of its descriptors."""
        centres = self.model.centres.copy()
        empty = np.flatnonzero(totals.counts == 0)
        donors = np.argsort(-totals.errors, kind="stable")[: len(empty)]
        nudges = self._random.integers(-1, 2, size=(len(empty), centres.shape[1]))
        centres[empty] = np.clip(centres[donors] + nudges, 0, centres.max())
        shortlists = self.model.shortlists
        return Centres(centres, shortlists and shortlists.beside(empty, donors))


def fit_centres(rows: Bytes, words: int, random: np.random.Generator) -> Centres:
    """Run k-means to convergence on rows that are all in this process."""
    state = KMeans(Centres(seed_centres(rows, words, random)), random)
    while not state.has_converged:
        for batch in range(BATCHES):
            state.step(batch, [state.model.total(rows[batch::BATCHES].copy())])
    return state.model


def choose_guides(rows: Bytes, words: int, seed: int) -> Bytes:
    """Cluster rows into the guides for so many words: about twice the root of their number."""
    count = TILE * round(2 * math.sqrt(words) / TILE)
    return fit_centres(rows, count, np.random.default_rng(seed)).centres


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
