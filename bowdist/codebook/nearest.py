"""The nearest word of each descriptor: exact, the same on every CPU, ties to the lowest word.

With n = |c|^2, the squared distance from x to a centre c is |x|^2 + 2 (n // 2 - x.c) + n % 2.
For *narrow* vectors (values to 127, length to 255), which is what the features produce, the
bracket fits 16 bits. It then becomes the upper half of an int32 whose lower half ranks the words
by (n % 2, index), and one integer minimum finds the word and settles ties. Other vectors, and CPUs
without byte products, go through BLAS, where floats hold these integers exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from bowdist.arrays import Array, Bytes, Integers, read_only
from bowdist.registry import stored
from bowdist.simd.dot_products import (
    INSTRUCTIONS,
    add_products,
    available_instructions,
    high_halves,
)
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, least, load, minimum, splat, store, total

MOST_WORDS = 2**16 - 1
BLAS = "blas"

_NARROW_VALUE = 127
NARROW_NORM = 255**2
_STEP = 8  # values that are measured at once
_NO_WORD = 2**31 - 1
_GROUP_ROWS = 6  # which share each load of centres, and whose sums just fit the registers
_BLOCK_ROWS = 72  # with their best words so far, they stay in the first-level cache
_BLAS_BLOCK_VALUES = 2**18


def available_paths() -> tuple[str, ...]:
    """The ways in which this CPU can find words, fastest first."""
    return (*available_instructions(), BLAS)


@stored("shortlists", "guides listed")
@dataclass(frozen=True)
class Shortlists:
    """The words that a descriptor is compared with, listed for each guide that may be nearest."""

    guides: Bytes
    listed: Array  # (guides, words) bool


class WordFinder:
    """Centres, (words, width) uint8, laid out for finding the nearest."""

    def __init__(
        self, centres: Bytes, path: str | None = None, shortlists: Shortlists | None = None
    ) -> None:
        self.centres = centres
        self._guides = WordFinder(shortlists.guides, path) if shortlists else None
        self._listed = shortlists.listed if shortlists else np.ones((1, len(centres)), bool)
        padded = _Rows.of(centres)
        self._path = (path or available_paths()[0]) if padded.are_narrow else BLAS
        if self._path != BLAS:
            self._lay_out(padded, INSTRUCTIONS[self._path].lanes)

    def nearest(self, descriptors: Bytes) -> tuple[Integers, Integers]:
        """Each row's word, as uint16, and its squared distance from that word."""
        if descriptors.dtype != np.uint8 or descriptors.shape[1:] != self.centres.shape[1:]:
            raise ValueError(f"descriptors must be uint8 rows of {self.centres.shape[1]} values")
        return self._search(_Rows.of(descriptors))

    def _search(self, rows: _Rows) -> tuple[Integers, Integers]:
        words, distances = np.zeros(len(rows.values), np.uint16), rows.norms.copy()
        guides = self._guides._search(rows)[0] if self._guides else words
        order, stops = _group(guides, len(self._listed))
        if self._path != BLAS and rows.are_narrow:
            search = _search_kernel(self._path)
            search(rows.values.view(np.int32), order, stops, *self._layout, words, distances)
            return words, distances
        values = rows.values[:, : self.centres.shape[1]]
        for own, listed in zip(np.split(order, stops[1:-1]), self._listed, strict=True):
            places, partial = _nearest_by_blas(values[own], self.centres[listed])
            words[own] = np.flatnonzero(listed)[places]
            distances[own] += partial
        return words, distances

    def _lay_out(self, centres: _Rows, lanes: int) -> None:
        """Cut each list's negated centres into tiles of `lanes` words, four values to an int32."""
        lengths, norms = self._listed.sum(axis=1), centres.norms
        firsts = np.cumsum([0, *-(-lengths // lanes)])
        guides, listed = np.nonzero(self._listed)
        # A list's last tile is filled up with a word that is never nearest.
        words = np.full(firsts[-1] * lanes, len(norms))
        words[np.arange(len(listed)) + (firsts[1:] * lanes - lengths.cumsum())[guides]] = listed
        negated = np.pad(-centres.values.view(np.int8), ((0, 1), (0, 0))).view(np.int32)
        tiles = negated[words].reshape(firsts[-1], lanes, -1).transpose(0, 2, 1)
        word_of_rank = np.argsort(norms % 2, kind="stable")
        tags = np.append((norms // 2 << 16) + np.argsort(word_of_rank), _NO_WORD)
        self._layout = (
            firsts,
            np.ascontiguousarray(tiles),
            tags[words].astype(np.int32),
            word_of_rank.astype(np.uint16),
            int(np.count_nonzero(norms % 2 == 0)),
        )


@dataclass(frozen=True)
class _Rows:
    values: Bytes  # padded with zeros to a multiple of _STEP
    norms: Integers  # squared lengths
    are_narrow: bool

    @classmethod
    def of(cls, rows: Bytes) -> Self:
        if padding := -rows.shape[1] % _STEP:
            rows = np.hstack([rows, np.zeros((len(rows), padding), np.uint8)])
        norms = _squared_lengths(values := read_only(rows))
        are_small = values.max(initial=0) <= _NARROW_VALUE
        return cls(values, norms, bool(are_small and norms.max(initial=0) <= NARROW_NORM))


def _nearest_by_blas(rows: Bytes, centres: Bytes) -> tuple[Integers, Integers]:
    """Find the nearest words, and distances that leave out the rows' own squared lengths."""
    # Twice a dot product is even, so float32 holds it, and any n - 2 x.c, while this is true.
    exact = "float32" if centres.shape[1] * 255**2 < 2**24 else "float64"
    doubled, norms = centres.T.astype(exact) * -2, _Rows.of(centres).norms.astype(exact)
    words, distances = np.empty(len(rows), np.uint16), np.empty(len(rows), np.int32)
    step = max(_BLOCK_ROWS, _BLAS_BLOCK_VALUES // len(centres))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        partial = rows[block].astype(exact) @ doubled
        partial += norms
        words[block] = partial.argmin(axis=1)
        distances[block] = partial[np.arange(len(partial)), words[block]]
    return words, distances


@kernel
def _squared_lengths(rows: Bytes) -> Integers:
    lengths = np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        squares = splat(np.int32(0), _STEP)
        for column in range(0, rows.shape[1], _STEP):
            values = convert(load(rows, (row, column), _STEP), np.int32)
            squares += values * values
        lengths[row] = total(squares)
    return lengths


@kernel
def _group(keys: Integers, count: int) -> tuple[Integers, Integers]:
    """The rows' numbers in the order of their keys, and the bounds of each key's."""
    stops, order = np.zeros(count + 2, np.intp), np.empty(len(keys), np.uint32)
    for key in keys:
        stops[key + 2] += 1
    for key in range(count):
        stops[key + 2] += stops[key + 1]
    for row, key in enumerate(keys):
        order[stops[key + 1]] = row
        stops[key + 1] += 1
    return order, stops[:-1]


@cache
def _search_kernel(path: str) -> Callable[..., None]:
    lanes = INSTRUCTIONS[path].lanes

    def search(
        quads: Integers,
        order: Integers,
        stops: Integers,
        firsts: Integers,
        tiles: Integers,
        tags: Integers,
        word_of_rank: Integers,
        even_words: int,
        words: Integers,
        distances: Integers,
    ) -> None:
        rows = np.empty(_BLOCK_ROWS, np.uint32)
        best = np.empty((_BLOCK_ROWS, lanes), np.int32)
        for guide in range(len(stops) - 1):
            for start in range(stops[guide], stops[guide + 1], _BLOCK_ROWS):
                count = min(_BLOCK_ROWS, stops[guide + 1] - start)
                for place in range(_BLOCK_ROWS):  # The last group is filled up with its last row.
                    rows[place] = order[start + min(place, count - 1)]
                for place in range(count):
                    store(best, (place, 0), splat(np.int32(_NO_WORD), lanes))
                for tile in range(firsts[guide], firsts[guide + 1]):
                    for at in range(0, count, _GROUP_ROWS):
                        p, q, r = rows[at], rows[at + 1], rows[at + 2]
                        s, t, u = rows[at + 3], rows[at + 4], rows[at + 5]
                        a = b = c = d = e = f = splat(np.int32(0), lanes)
                        for quad in range(tiles.shape[1]):
                            centres = load(tiles, (tile, quad, 0), lanes)
                            a = add_products(path, a, splat(quads[p, quad], lanes), centres)
                            b = add_products(path, b, splat(quads[q, quad], lanes), centres)
                            c = add_products(path, c, splat(quads[r, quad], lanes), centres)
                            d = add_products(path, d, splat(quads[s, quad], lanes), centres)
                            e = add_products(path, e, splat(quads[t, quad], lanes), centres)
                            f = add_products(path, f, splat(quads[u, quad], lanes), centres)
                        tag = load(tags, tile * lanes, lanes)
                        for offset, sums in enumerate((a, b, c, d, e, f)):
                            tagged, own = high_halves(path, sums) + tag, (at + offset, 0)
                            store(best, own, minimum(load(best, own, lanes), tagged))
                for place in range(count):
                    found = least(load(best, (place, 0), lanes))
                    rank = found & 0xFFFF
                    words[rows[place]] = word_of_rank[rank]
                    distances[rows[place]] += 2 * (found >> 16) + (rank >= even_words)

    search.__qualname__ = f"search_{path}"  # each path has its own cache file
    return kernel(search)
