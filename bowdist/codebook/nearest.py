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

import numpy as np

from bowdist.arrays import Array, Bytes, Integers
from bowdist.simd.dot_products import (
    INSTRUCTIONS,
    add_products,
    available_instructions,
    high_halves,
)
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import least, load, minimum, splat, store

MOST_WORDS = 2**16 - 1
BLAS = "blas"

_NARROW_VALUE = 127
_NARROW_SQUARED_LENGTH = 255**2
_NO_WORD = 2**31 - 1
_GROUP_ROWS = 6  # which share each load of centres, and whose sums just fit the registers
_BLOCK_ROWS = 72  # with their best words so far, they stay in the first-level cache
_BLAS_BLOCK_VALUES = 2**18


def available_paths() -> tuple[str, ...]:
    """The ways in which this CPU can find words, fastest first."""
    return (*available_instructions(), BLAS)


@dataclass(frozen=True)
class Shortlists:
    """A descriptor is compared only with the words that are listed for its nearest guide."""

    guides: Bytes
    listed: Array  # (guides, words) bool


class Codebook:
    """Centres, (words, width) uint8, laid out for finding the nearest."""

    def __init__(
        self, centres: Bytes, path: str | None = None, shortlists: Shortlists | None = None
    ) -> None:
        self.centres = centres
        self._guides = Codebook(shortlists.guides, path) if shortlists else None
        listed = shortlists.listed if shortlists else np.ones((1, len(centres)), bool)
        self._lists = list(map(np.flatnonzero, listed))
        self._norms = _squared_lengths(centres)
        narrow = centres.max() <= _NARROW_VALUE and self._norms.max() <= _NARROW_SQUARED_LENGTH
        self._path = (path or available_paths()[0]) if narrow else BLAS
        if self._path != BLAS:
            self._lay_out(INSTRUCTIONS[self._path].lanes)

    def nearest(self, descriptors: Bytes) -> tuple[Integers, Integers]:
        """Each row's word, as uint16, and its squared distance from that word."""
        if descriptors.dtype != np.uint8 or descriptors.shape[1:] != self.centres.shape[1:]:
            raise ValueError(f"descriptors must be uint8 rows of {self.centres.shape[1]} values")
        rows = np.ascontiguousarray(descriptors).view()
        rows.flags.writeable = False  # Numba would compile the kernel again for writable ones.
        order, stops = self._by_guide(rows)
        words, distances = np.empty(len(rows), np.uint16), np.empty(len(rows), np.int32)
        if self._path == BLAS or not _search_kernel(self._path)(
            rows, order, stops, *self._layout, words, distances
        ):
            for own, listed in zip(np.split(order, stops[1:-1]), self._lists, strict=True):
                places, distances[own] = _nearest_by_blas(rows[own], self.centres[listed])
                words[own] = listed[places]
        return words, distances

    def _by_guide(self, rows: Bytes) -> tuple[Integers, Integers]:
        """The rows' numbers in the order of their guides, and the bounds of each guide's."""
        if self._guides is None:
            return np.arange(len(rows)), np.array([0, len(rows)])
        guides, _ = self._guides.nearest(rows)
        counts = np.bincount(guides.astype(np.intp) + 1, minlength=len(self._lists) + 1)
        return np.argsort(guides, kind="stable"), counts.cumsum()

    def _lay_out(self, lanes: int) -> None:
        """Cut each list's negated centres into tiles of `lanes` words, four values to an int32."""
        count, width = self.centres.shape
        padded = [np.append(it, np.full(-len(it) % lanes, count)) for it in self._lists]
        words, firsts = np.concatenate(padded), np.cumsum([0, *map(len, padded)]) // lanes
        negated = np.pad(-self.centres.astype(np.int8), ((0, 1), (0, -width % 4)))
        tiles = negated.view(np.int32)[words].reshape(firsts[-1], lanes, -1).transpose(0, 2, 1)
        word_of_rank = np.argsort(self._norms % 2, kind="stable")
        tags = np.append((self._norms // 2 << 16) + np.argsort(word_of_rank), _NO_WORD)
        self._layout = (
            firsts,
            np.ascontiguousarray(tiles),
            tags[words].astype(np.int32),
            word_of_rank.astype(np.uint16),
            int(np.count_nonzero(self._norms % 2 == 0)),
        )


def _nearest_by_blas(rows: Bytes, centres: Bytes) -> tuple[Integers, Integers]:
    # Twice a dot product is even, so float32 holds it, and any n - 2 x.c, while this is true.
    exact = "float32" if centres.shape[1] * 255**2 < 2**24 else "float64"
    doubled, centre_norms = centres.T.astype(exact) * -2, _squared_lengths(centres).astype(exact)
    words, distances = np.empty(len(rows), np.uint16), _squared_lengths(rows)
    step = max(_BLOCK_ROWS, _BLAS_BLOCK_VALUES // len(centres))
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        partial = rows[block].astype(exact) @ doubled
        partial += centre_norms
        words[block] = partial.argmin(axis=1)
        distances[block] += partial[np.arange(len(partial)), words[block]].astype(np.int32)
    return words, distances


def _squared_lengths(rows: Bytes) -> Integers:
    lengths: Integers = np.einsum("ij,ij->i", rows, rows, dtype=np.int32)
    return lengths


@kernel
def _copy_narrow(rows: Bytes, chosen: Integers, block: Bytes, norms: Integers) -> bool:
    """Copy rows into a padded block and measure them; false if one is not narrow."""
    for place, row in enumerate(chosen):
        norm, bits = np.int32(0), np.uint8(0)
        source, target = rows[row], block[place]
        for column in range(len(source)):
            target[column] = value = source[column]
            norm = np.int32(norm + np.int32(value) * np.int32(value))
            bits = np.uint8(bits | value)
        if bits > _NARROW_VALUE or norm > _NARROW_SQUARED_LENGTH:
            return False
        norms[row] = norm
    return True


@cache
def _search_kernel(path: str) -> Callable[..., bool]:
    lanes = INSTRUCTIONS[path].lanes

    def search(
        rows: Bytes,
        order: Integers,
        stops: Integers,
        firsts: Integers,
        tiles: Integers,
        tags: Integers,
        word_of_rank: Integers,
        even_words: int,
        words: Integers,
        distances: Integers,
    ) -> bool:
        depth = tiles.shape[1]
        block = np.zeros((_BLOCK_ROWS, 4 * depth), np.uint8)
        quads = block.view(np.int32)
        best = np.empty((_BLOCK_ROWS, lanes), np.int32)
        for guide in range(len(stops) - 1):
            for start in range(stops[guide], stops[guide + 1], _BLOCK_ROWS):
                chosen = order[start : min(start + _BLOCK_ROWS, stops[guide + 1])]
                if not _copy_narrow(rows, chosen, block, distances):
                    return False
                best.fill(_NO_WORD)
                for tile in range(firsts[guide], firsts[guide + 1]):
                    for row in range(0, len(chosen), _GROUP_ROWS):
                        a = b = c = d = e = f = splat(np.int32(0), lanes)
                        for quad in range(depth):
                            centres = load(tiles, (tile, quad, 0), lanes)
                            a = add_products(path, a, splat(quads[row, quad], lanes), centres)
                            b = add_products(path, b, splat(quads[row + 1, quad], lanes), centres)
                            c = add_products(path, c, splat(quads[row + 2, quad], lanes), centres)
                            d = add_products(path, d, splat(quads[row + 3, quad], lanes), centres)
                            e = add_products(path, e, splat(quads[row + 4, quad], lanes), centres)
                            f = add_products(path, f, splat(quads[row + 5, quad], lanes), centres)
                        tag = load(tags, tile * lanes, lanes)
                        for offset, sums in enumerate((a, b, c, d, e, f)):
                            tagged, own = high_halves(path, sums) + tag, (row + offset, 0)
                            store(best, own, minimum(load(best, own, lanes), tagged))
                for place, row in enumerate(chosen):
                    found = least(load(best, (place, 0), lanes))
                    rank = found & 0xFFFF
                    words[row] = word_of_rank[rank]
                    distances[row] += 2 * (found >> 16) + (rank >= even_words)
        return True

    search.__qualname__ = f"search_{path}"  # each path has its own cache file
    return kernel(search)
