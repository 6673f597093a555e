"""The images whose global vectors are nearest a query's: of all, or of those with near codes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.search.codes import Codes, nearest_codes
from bowdist.search.places import Places
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, load, reinterpret, splat, total
from bowdist.storage.folder import Folder

_CANDIDATES_PER_MATCH = 10
_LANES = 16


def shortlist_length(images: int, top: int) -> int:
    return _CANDIDATES_PER_MATCH * top + math.isqrt(images)


@dataclass(frozen=True)
class Ranker:
    """A query may be only the start of a vector, and is then compared with the others' starts."""

    folder: Folder
    places: Places
    codes: Codes | None

    def shortlists(self, queries: Sequence[Floats], top: int, *, exact: bool) -> list[Integers]:
        """Return, for each query, some images among which its `top` nearest are, or should be."""
        count = len(self.places.starts)
        if self.codes is None:
            return [np.arange(count)] * len(queries)
        length = shortlist_length(count, top)
        if exact:
            return self._scan(queries, length)
        bits, inverses, coder = self.codes.bits, self.codes.inverses, self.codes.coder
        return [nearest_codes(bits, inverses, coder(it[None])[0], length) for it in queries]

    def cosines(self, query: Floats, images: Integers) -> Floats:
        if self.codes is None:
            return _cosines(self._all_vectors, query)[images]
        return _cosines(self.vectors(images), query)

    def vectors(self, images: Integers) -> Floats:
        return np.array(self.places.read(self.folder, images, np.float16))

    @cached_property
    def _all_vectors(self) -> Floats:
        """An index without codes is small enough to hold."""
        return self.vectors(np.arange(len(self.places.starts)))

    def _scan(self, queries: Sequence[Floats], length: int) -> list[Integers]:
        """One shard is in memory at a time."""
        scores, images = np.empty((len(queries), 0), "f4"), np.empty((len(queries), 0), int)
        for page in self.places.by_shard():
            vectors = self.vectors(page)
            scores = np.hstack([scores, [_cosines(vectors, it) for it in queries]])
            images = np.hstack([images, np.tile(page, (len(queries), 1))])
            best = np.argsort(-scores, axis=1, kind="stable")[:, :length]
            scores, images = (np.take_along_axis(it, best, axis=1) for it in (scores, images))
        return list(images)


def _cosines(vectors: Floats, query: Floats) -> Floats:
    products, squares = _multiply(vectors.view(np.int16), query)
    cosines: Floats = products / np.sqrt(np.maximum(squares * (query @ query), 1e-30))
    return cosines


@kernel
def _multiply(halves: Integers, query: Floats) -> tuple[Floats, Floats]:
    """Multiply the starts of float16 rows, given as their bits, by a query and by themselves."""
    products, squares = np.empty(len(halves), np.float32), np.empty(len(halves), np.float32)
    whole = len(query) - len(query) % _LANES
    for row in range(len(halves)):
        product = square = splat(np.float32(0), _LANES)
        for at in range(0, whole, _LANES):
            values = _widen(load(halves, (row, at), _LANES))
            product += values * load(query, at, _LANES)
            square += values * values
        products[row], squares[row] = total(product), total(square)
        for at in range(whole, len(query)):
            value = total(_widen(load(halves, (row, at), 1)))
            products[row] += value * query[at]
            squares[row] += value * value
    return products, squares


@kernel
def _widen(halves: Any) -> Any:
    """Move the sign, the exponent and the fraction to where float32 has them. NumPy is slower."""
    return reinterpret(convert(halves, np.int32) * 2**13 & ~(7 << 28), np.float32) * 2.0**112
