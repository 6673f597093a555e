"""The nearest word of each descriptor: exact, the same on every CPU, ties to the lowest word.

With n = |c|^2, the squared distance from x to a centre c is |x|^2 + 2 (n // 2 - x.c) + n % 2.
For narrow vectors the bracket fits 16 bits. It then becomes the upper half of an int32 whose lower
half ranks the words by (n % 2, index), and one integer minimum finds the word and settles ties.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from bowdist.arrays import Bytes, Integers
from bowdist.codebook.narrow import (
    BLAS,
    GROUP_ROWS,
    Rows,
    as_tiles,
    available_paths,
    group_products,
)
from bowdist.codebook.shortlists import Shortlists, cut_into_tiles, group_rows
from bowdist.simd.dot_products import INSTRUCTIONS, high_halves
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import least, load, minimum, splat, store

MOST_WORDS = 2**16 - 1

_NO_WORD = 2**31 - 1
_BLOCK_ROWS = 72  # with their best words so far, they stay in the first-level cache
_BLAS_BLOCK_VALUES = 2**18


class WordFinder:
    """Centres, (words, width) uint8, laid out for finding the nearest."""

    def __init__(
        self, centres: Bytes, path: str | None = None, shortlists: Shortlists | None = None
    ) -> None:
        self.centres = centres
        self._guides = WordFinder(shortlists.guides, path) if shortlists else None
        self._listed = shortlists.listed if shortlists else np.ones((1, len(centres)), bool)
        padded = Rows.of(centres)
        self._path = (path or available_paths()[0]) if padded.are_narrow else BLAS
        if self._path != BLAS:
            self._lay_out(padded, INSTRUCTIONS[self._path].lanes)

    def nearest(self, descriptors: Bytes) -> tuple[Integers, Integers]:
        """Each row's word, as uint16, and its squared distance from that word."""
        if descriptors.dtype != np.uint8 or descriptors.shape[1:] != self.centres.shape[1:]:
            raise ValueError(f"descriptors must be uint8 rows of {self.centres.shape[1]} values")
        return self.search(Rows.of(descriptors))

    def search(self, rows: Rows) -> tuple[Integers, Integers]:
        words, distances = np.zeros(len(rows.values), np.uint16), rows.norms.copy()
        guides = self._guides.search(rows)[0] if self._guides else words
        order, stops = group_rows(guides, len(self._listed))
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

    def _lay_out(self, centres: Rows, lanes: int) -> None:
        """Cut each list's negated centres into tiles, filled with a word that is never nearest."""
        (firsts, words), norms = cut_into_tiles(self._listed, lanes), centres.norms
        negated = np.pad(-centres.values.view(np.int8), ((0, 1), (0, 0)))
        word_of_rank = np.argsort(norms % 2, kind="stable")
        tags = np.append((norms // 2 << 16) + np.argsort(word_of_rank), _NO_WORD)
        self._layout = (
            firsts,
            as_tiles(negated[words], lanes),
            tags[words].astype(np.int32),
            word_of_rank.astype(np.uint16),
            int(np.count_nonzero(norms % 2 == 0)),
        )


def _nearest_by_blas(rows: Bytes, centres: Bytes) -> tuple[Integers, Integers]:
    """Find the nearest words, and distances that leave out the rows' own squared lengths."""
    # Twice a dot product is even, so float32 holds it, and any n - 2 x.c, while this is true.
    exact = "float32" if centres.shape[1] * 255**2 < 2**24 else "float64"
    doubled, norms = centres.T.astype(exact) * -2, Rows.of(centres).norms.astype(exact)
    words, distances = np.empty(len(rows), np.uint16), np.empty(len(rows), np.int32)
    step = max(_BLOCK_ROWS, _BLAS_BLOCK_VALUES // len(centres))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        partial = rows[block].astype(exact) @ doubled
        partial += norms
        words[block] = partial.argmin(axis=1)
        distances[block] = partial[np.arange(len(partial)), words[block]]
    return words, distances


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
                    for at in range(0, count, GROUP_ROWS):
                        products = group_products(path, lanes, quads, rows, at, tiles, tile)
                        tag = load(tags, tile * lanes, lanes)
                        for offset, sums in enumerate(products):
                            tagged, own = high_halves(path, sums) + tag, (at + offset, 0)
                            store(best, own, minimum(load(best, own, lanes), tagged))
                for place in range(count):
                    found = least(load(best, (place, 0), lanes))
                    rank = found & 0xFFFF
                    words[rows[place]] = word_of_rank[rank]
                    distances[rows[place]] += 2 * (found >> 16) + (rank >= even_words)

    search.__qualname__ = f"search_{path}"  # each path has its own cache file
    return kernel(search)
