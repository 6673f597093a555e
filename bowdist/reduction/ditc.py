"""Divisive information-theoretic clustering of bins, of Dhillon, Mallela and Kumar (2003).

Bin t has a prior pi_t and a distribution p(C | t) over the classes, and a cluster has the mean of
its bins' distributions. The loss, sum_t pi_t KL(p(C | t) || p(C | cluster of t)), is the mutual
information with the class that merging the bins gives up. Each step moves every bin to the cluster
of least divergence among its own cluster's nearest neighbours. Its own is one of them, so the loss
never rises, and a step's cost does not grow with the number of clusters.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bowdist.arrays import Floats, Integers
from bowdist.errors import warn_unconverged
from bowdist.information import log_shares, spread
from bowdist.reduction.base import Reduction
from bowdist.settings import Count, NonNegative
from bowdist.simd.aligned import FLOATS_PER_LINE, aligned_zeros
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import greatest, least, load, prefetch, splat, where

MOST_STEPS = 50
TOLERANCE = 0.01  # a step that lowers the loss by a smaller share is the last

_NEIGHBOURS = 64
_BINS_AT_ONCE = 2048
_ROWS_AHEAD = 8


@dataclass(frozen=True)
class Clustering:
    """Each bin's cluster, or `size` if it has no mass, and each step's loss in nats."""

    clusters: Integers
    size: int
    losses: list[float]


class Ditc(Reduction):
    """The settings of DITC, which merges each block's bins into `size` clusters at most."""

    kind: Literal["ditc"] = "ditc"
    size: Annotated[Count, Field(ge=2, le=16_000)] = 2000
    smoothing: NonNegative = 1.0

    def cluster(self, table: Floats) -> Clustering:
        """Cluster the rows of a (bins, classes) float32 table, which is smoothed in place."""
        _smooth(table, self.smoothing)
        return cluster_bins(table, self.size)


def cluster_bins(table: Floats, size: int) -> Clustering:
    """Cluster the rows of a (bins, classes) table, keeping their information on the class."""
    mass = table.sum(axis=1)
    seen = np.flatnonzero(mass > 0)
    size = min(size, len(seen))
    blocks = np.array_split(table, -(-len(table) // _BINS_AT_ONCE))
    own_spreads = np.concatenate([spread(block) for block in blocks])
    unmerged, whole = own_spreads.sum(dtype=np.float64), mass.sum(dtype=np.float64)

    # Bins start in equal groups, in the order of their likeliest class and of its probability.
    likeliest = table.argmax(axis=1)[seen]
    order = seen[np.argsort(likeliest + table[seen, likeliest] / mass[seen] / 2, kind="stable")]
    clusters = np.full(len(table), size, np.uint32)
    clusters[order] = np.arange(len(seen)) * size // len(seen)

    losses: list[float] = []
    fits = np.zeros(len(table), np.float32)
    while True:
        sums = _sum_by_cluster(table, clusters, size)
        losses.append(float((spread(sums).sum() - unmerged) / whole))
        if _has_stalled(losses) or len(losses) > MOST_STEPS:
            return Clustering(clusters, size, losses)
        logarithms = log_shares(sums).astype(np.float32)
        members = np.argsort(clusters.astype(np.uint16), kind="stable")[: len(seen)]
        _move_bins(table, members, logarithms, _neighbours(sums, logarithms), clusters, fits)
        _refill_empty(clusters, size, seen, costs=-fits - own_spreads)


def check_convergence(losses: list[float]) -> None:
    """Warn of a clustering that was cut short. A worker's own warning would reach nobody."""
    if not _has_stalled(losses):
        warn_unconverged("DITC", f"{MOST_STEPS} steps")


def _has_stalled(losses: list[float]) -> bool:
    # Where nothing is lost, rounding leaves a loss of either sign.
    return len(losses) > 1 and losses[-2] - losses[-1] <= TOLERANCE * abs(losses[-1])


def _smooth(table: Floats, strength: float) -> None:
    """Draw light bins towards the class prior, as if each had `strength` typical bins of it."""
    mass = table.sum(axis=1)
    prior = (table.sum(axis=0, dtype=np.float64) / mass.sum()).astype(np.float32)
    added = np.float32(strength * np.median(mass[mass > 0]))
    kept = np.divide(mass, mass + added, out=np.zeros_like(mass), where=mass > 0)
    table += added * prior
    table *= kept[:, None]


def _neighbours(sums: Floats, logarithms: Floats) -> Integers:
    """List for each cluster itself, and then those from which it diverges least."""
    size = len(sums)
    others = min(size, _NEIGHBOURS - 1)
    neighbours = np.repeat(np.arange(size, dtype=np.uint32)[:, None], _NEIGHBOURS, axis=1)
    for start in range(0, size, _BINS_AT_ONCE):
        misfits = -sums[start : start + _BINS_AT_ONCE].astype(np.float32) @ logarithms.T
        nearest = np.argpartition(misfits, others - 1, axis=1)[:, :others]
        neighbours[start : start + _BINS_AT_ONCE, 1 : others + 1] = nearest
    return neighbours


def _refill_empty(clusters: Integers, size: int, seen: Integers, costs: Floats) -> None:
    """Give each empty cluster one of the bins that lose most; alone, a bin loses nothing."""
    counts = np.bincount(clusters, minlength=size + 1)
    empty = np.flatnonzero(counts[:size] == 0).tolist()
    for candidate in seen[np.argsort(-costs[seen])] if empty else ():
        if counts[clusters[candidate]] > 1:
            counts[clusters[candidate]] -= 1
            clusters[candidate] = target = empty.pop()
            counts[target] = 1
            if not empty:
                return


@kernel
def _sum_by_cluster(table: Floats, clusters: Integers, size: int) -> Floats:
    sums = np.zeros((size + 1, table.shape[1]))
    for row, cluster in enumerate(clusters):
        for label in range(table.shape[1]):
            sums[cluster, label] += table[row, label]
    return sums[:size]


@kernel
def _move_bins(
    table: Floats,
    members: Integers,
    logarithms: Floats,
    neighbours: Integers,
    clusters: Integers,
    fits: Floats,
) -> None:
    """Move each bin to its best cluster. `members` is by cluster, so that a tile serves many."""
    tile = aligned_zeros(table.shape[1], _NEIGHBOURS)
    places = load(np.arange(_NEIGHBOURS).astype(np.int32), 0, _NEIGHBOURS)
    current = -1
    for at, row in enumerate(members):
        coming = members[min(at + _ROWS_AHEAD, len(members) - 1)]
        for label in range(0, table.shape[1] + FLOATS_PER_LINE, FLOATS_PER_LINE):
            prefetch(table, (coming, label))
        prefetch(clusters, coming)
        prefetch(fits, coming)
        if clusters[row] != current:
            current = clusters[row]
            for place in range(_NEIGHBOURS):
                for label in range(table.shape[1]):
                    tile[label, place] = logarithms[neighbours[current, place], label]
        scores = splat(np.float32(0), _NEIGHBOURS)
        for label in range(table.shape[1]):
            scores += load(tile, (label, 0), _NEIGHBOURS) * table[row, label]
        fits[row] = greatest(scores)
        best = least(where(scores < fits[row], places + _NEIGHBOURS, places))
        clusters[row] = neighbours[current, best]
