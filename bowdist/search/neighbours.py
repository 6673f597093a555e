"""Each image's nearest signatures, in time that is about linear.

Signatures lie in cells around some of their own number, and a query is compared with those in its
few nearest cells. They are small whole numbers, so every CPU finds the same. A large corpus is
first cut in the same way into regions, each of which one worker can hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bowdist.arrays import Array, Bytes, Floats, Integers
from bowdist.simd.jit import kernel

_CELL, _PROBES = 1024, 4  # a cell's usual number of images, and the cells that a query tries
_SPILL = 2  # the regions in which an image can be found; it seeks in the first
_MOST_MEMBERS = 8 * _CELL  # that are compared; a cell outgrows it only if they are all alike
_ROWS_AT_ONCE = 512
_LENGTH = 127
_NEIGHBOURHOOD, _STANDING_OUT = 16, 0.65  # neighbours, and a share of the last one's distance
_AS_NEAR = 1.5  # times the distance of an image's nearest known copy
_SCOUTS = 8  # One in so many images tries its nearest anyway, which finds a crowd of copies.


@dataclass(frozen=True)
class Centres:
    """Some signatures' mean, and a few of them about it."""

    mean: Floats
    rows: Array

    @classmethod
    def of(cls, signatures: Bytes, count: int) -> Self:
        seen = np.flatnonzero(signatures.any(axis=1))
        mean = (signatures.sum(axis=0) / max(1, len(seen))).astype(np.float32)
        chosen = seen[np.arange(count) * len(seen) // count] if len(seen) else np.zeros(count, int)
        return cls(mean, _about(mean, signatures[chosen]))

    def place(self, signatures: Bytes, probes: int) -> tuple[Array, Integers]:
        """Return signatures about the mean, of one length; and their nearest centres, or -1."""
        rows, centres = np.zeros(signatures.shape, np.int8), self.rows.astype(np.float32).T
        nearest = np.full((len(rows), min(len(self.rows), probes)), -1, np.int32)
        for some in _batches(np.flatnonzero(signatures.any(axis=1))):
            rows[some] = own = _about(self.mean, signatures[some])
            products = own.astype(np.float32) @ centres
            for probe in range(nearest.shape[1]):
                nearest[some, probe] = best = products.argmax(axis=1)
                products[np.arange(len(some)), best] = -np.inf
        return rows, nearest


class Members(NamedTuple):
    """Some images' numbers, their signatures, and the regions that they belong to."""

    images: Integers
    signatures: Bytes
    regions: Integers

    @classmethod
    def of(cls, images: Integers, signatures: Bytes, centres: Centres) -> Self:
        regions = centres.place(signatures, _SPILL)[1]
        regions[:, 0] = regions[:, 0].clip(0)
        return cls(images, signatures, regions)

    def within(self, region: int) -> Members:
        rows = np.flatnonzero((self.regions == region).any(axis=1))
        return Members(self.images[rows], self.signatures[rows], self.regions[rows])


@dataclass(frozen=True)
class Region:
    """The cells of some images, of which those that are `at_home` seek their partners here."""

    images: Integers
    at_home: Array
    cells: Cells

    @classmethod
    def of(cls, parts: Sequence[Members], number: int) -> Self:
        images, signatures, regions = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(images)
        return cls(images[order], regions[order, 0] == number, Cells.of(signatures[order]))

    def pairs(self, seeks: Array, groups: Integers, count: int) -> Integers:
        """As `Cells.pairs`, with a mask of the queries and the groups of the whole corpus."""
        queries = np.flatnonzero(seeks[self.images] & self.at_home)
        if not len(queries):
            return np.empty((0, 2), self.images.dtype)
        return self.images[self.cells.pairs(queries, groups[self.images], count)]


@dataclass(frozen=True)
class Cells:
    """Signatures about their mean, of one length; and their nearest cells, or -1 if blank."""

    rows: Array
    nearest: Integers

    @classmethod
    def of(cls, signatures: Bytes) -> Self:
        if not len(signatures):
            return cls(signatures.astype(np.int8), np.empty((0, 1), np.int32))
        seen = int(signatures.any(axis=1).sum())
        centres = Centres.of(signatures, 1 if seen <= _PROBES * _CELL else seen // _CELL)
        return cls(*centres.place(signatures, _PROBES))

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


def _about(mean: Floats, signatures: Bytes) -> Array:
    own = signatures - mean
    rows: Array = np.rint(own * (_LENGTH / (np.linalg.norm(own, axis=1)[:, None] + 1e-9)))
    return rows.astype(np.int8)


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
