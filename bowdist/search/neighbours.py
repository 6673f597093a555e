"""Each image's nearest signatures, in time that is about linear.

Signatures lie in cells around some of their own number, and a query is compared with those in its
few nearest cells. They are small whole numbers, so every CPU finds the same.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Bytes, Floats, Integers
from bowdist.simd.jit import kernel

_CELL, _PROBES = 1024, 4  # a cell's usual number of images, and the cells that a query tries
_MOST_MEMBERS = 8 * _CELL  # that are compared; a cell outgrows it only if they are all alike
_ROWS_AT_ONCE = 512
_LENGTH = 127
_NEIGHBOURHOOD, _STANDING_OUT = 16, 0.65  # neighbours, and a share of the last one's distance
_AS_NEAR = 1.5  # times the distance of an image's nearest known copy
_SCOUTS = 8  # One in so many images tries its nearest anyway, which finds a crowd of copies.


@dataclass(frozen=True)
class Cells:
    """Signatures about their mean, of one length; and their nearest cells, or -1 if blank."""

    rows: Array
    nearest: Integers

    @classmethod
    def of(cls, signatures: Bytes) -> Self:
        seen = np.flatnonzero(signatures.any(axis=1))
        mean = (signatures.sum(axis=0) / max(1, len(seen))).astype(np.float32)
        rows = np.zeros(signatures.shape, np.int8)
        for some in _batches(seen):
            own = signatures[some] - mean
            rows[some] = np.rint(own * (_LENGTH / (np.linalg.norm(own, axis=1)[:, None] + 1e-9)))
        count = 1 if len(seen) <= _PROBES * _CELL else len(seen) // _CELL
        centres = rows[seen[np.arange(count) * len(seen) // count]] if len(seen) else rows[:1]
        nearest = np.full((len(rows), min(count, _PROBES)), -1, np.int32)
        for some in _batches(seen):
            products = rows[some].astype(np.float32) @ centres.astype(np.float32).T
            nearest[some] = np.argsort(-products, axis=1, kind="stable")[:, :_PROBES]
        return cls(rows, nearest)

    def pairs(self, queries: Integers, groups: Integers, count: int) -> Integers:
        """Pair each query with up to `count` of its nearest images in other groups.

        They must be clearly nearer than the next few, or about as near as one of its own group.
        """
        best = np.full((len(queries), _NEIGHBOURHOOD), -np.inf, np.float32)
        own = np.full(len(queries), -np.inf, np.float32)
        found, probes = np.full(best.shape, -1), self.nearest[queries]
        order = np.argsort(self.nearest[:, 0], kind="stable")
        starts = np.searchsorted(self.nearest[order, 0], np.arange(self.nearest.max() + 2))
        for cell in np.unique(probes[probes >= 0]):
            members = order[starts[cell] : starts[cell + 1]][:_MOST_MEMBERS]
            others = self.rows[members].astype(np.float32).T
            for some in _batches(np.flatnonzero((probes == cell).any(axis=1))):
                products = self.rows[queries[some]].astype(np.float32) @ others
                _keep_best(products, queries, some, members, groups, best, found, own)
        distances, own, found = _LENGTH**2 - best, _LENGTH**2 - own[:, None], found[:, :count]
        limits = np.maximum(
            _STANDING_OUT * distances[:, -1:], np.where(own < np.inf, _AS_NEAR * own, 0)
        )
        is_kept = distances[:, :count] < limits
        is_kept[queries % _SCOUTS == 0, :1] = True
        is_kept &= found >= 0
        return np.column_stack([queries[np.nonzero(is_kept)[0]], found[is_kept]])


def _batches(rows: Integers) -> list[Integers]:
    return [rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE)]


@kernel
def _keep_best(
    products: Floats,
    queries: Integers,
    places: Integers,
    others: Integers,
    groups: Integers,
    best: Floats,
    found: Integers,
    own: Floats,
) -> None:
    """Merge each row of products into the falling row of `best` at its place, or into `own`."""
    for row, place in enumerate(places):
        least, query = best[place, -1], queries[place]
        for column in range(len(others)):
            if products[row, column] <= least or others[column] == query:
                continue
            if groups[others[column]] == groups[query]:
                own[place] = max(own[place], products[row, column])
            else:
                at = best.shape[1] - 1
                while at and products[row, column] > best[place, at - 1]:
                    best[place, at], found[place, at] = best[place, at - 1], found[place, at - 1]
                    at -= 1
                best[place, at], found[place, at] = products[row, column], others[column]
                least = best[place, -1]
