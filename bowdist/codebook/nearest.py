"""The nearest word of each descriptor: exact, the same on every CPU, ties to the lowest word.

With n = |c|^2, the squared distance from x to a centre c is |x|^2 + 2 (n // 2 - x.c) + n % 2.
For *narrow* vectors (values to 127, length to 255), which is what the features produce, the
bracket fits 16 bits. It then becomes the upper half of an int32 whose lower half ranks the words
by (n % 2, index), and one integer minimum finds the word and settles ties. Other vectors, and CPUs
without byte products, go through BLAS, where floats hold these integers exactly.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from bowdist.arrays import Bytes, Integers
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


class Codebook:
    """Centres, (words, width) uint8, laid out for finding the nearest."""

    def __init__(self, centres: Bytes, path: str | None = None) -> None:
        self.centres = centres
        self._norms = _squared_lengths(centres)
        narrow = centres.max() <= _NARROW_VALUE and self._norms.max() <= _NARROW_SQUARED_LENGTH
        self._path = (path or available_paths()[0]) if narrow else BLAS
        if self._path != BLAS:
            self._lay_out(INSTRUCTIONS[self._path].lanes)

    def nearest(self, descriptors: Bytes) -> tuple[Integers, Integers]:
        """Each row's word, as uint16, and its squared distance from that word."""
        if descriptors.dtype != np.uint8 or descriptors.shape[1:] != self.centres.shape[1:]:
            raise ValueError(f"descriptors must be uint8 rows of {self.centres.shape[1]} values")
        if self._path != BLAS:
            best, norms = np.empty((2, len(descriptors)), np.int32)
            rows = np.ascontiguousarray(descriptors)
            if _search_kernel(self._path)(rows, self._tiles, self._tags, best, norms):
                words = self._word_of_rank[best & 0xFFFF]
                return words, norms + 2 * (best >> 16) + self._norms[words] % 2
        return self._nearest_by_blas(descriptors)

    def _lay_out(self, lanes: int) -> None:
        """Cut the negated centres into tiles of `lanes` words, with four values to an int32."""
        words, width = self.centres.shape
        negated = np.pad(-self.centres.astype(np.int8), ((0, -words % lanes), (0, -width % 4)))
        tiles = negated.view(np.int32).reshape(len(negated) // lanes, lanes, -1)
        self._tiles = np.ascontiguousarray(tiles.transpose(0, 2, 1))
        self._word_of_rank = np.argsort(self._norms % 2, kind="stable").astype(np.uint16)
        self._tags = np.full(len(negated), _NO_WORD, np.int32)
        self._tags[:words] = (self._norms // 2 << 16) + np.argsort(self._word_of_rank)

    def _nearest_by_blas(self, descriptors: Bytes) -> tuple[Integers, Integers]:
        # Twice a dot product is even, so float32 holds it, and any n - 2 x.c, while this is true.
        exact = "float32" if self.centres.shape[1] * 255**2 < 2**24 else "float64"
        doubled = self.centres.T.astype(exact) * -2
        centre_norms = self._norms.astype(exact)
        words = np.empty(len(descriptors), np.uint16)
        distances = _squared_lengths(descriptors)
        step = max(_BLOCK_ROWS, _BLAS_BLOCK_VALUES // len(self.centres))
        for start in range(0, len(descriptors), step):
            block = slice(start, start + step)
            partial = descriptors[block].astype(exact) @ doubled
            partial += centre_norms
            words[block] = partial.argmin(axis=1)
            distances[block] += partial[np.arange(len(partial)), words[block]].astype(np.int32)
        return words, distances


def _squared_lengths(rows: Bytes) -> Integers:
    lengths: Integers = np.einsum("ij,ij->i", rows, rows, dtype=np.int32)
    return lengths


@kernel
def _copy_narrow(rows: Bytes, block: Bytes, norms: Integers) -> bool:
    """Copy rows into a padded block and measure them; false if one is not narrow."""
    for row in range(len(rows)):
        norm, bits = np.int32(0), np.int32(0)
        for column in range(rows.shape[1]):
            value = np.int32(rows[row, column])
            block[row, column] = value
            norm = np.int32(norm + value * value)
            bits = np.int32(bits | value)
        if bits > _NARROW_VALUE or norm > _NARROW_SQUARED_LENGTH:
            return False
        norms[row] = norm
    return True


@cache
def _search_kernel(path: str) -> Callable[[Bytes, Integers, Integers, Integers, Integers], bool]:
    lanes = INSTRUCTIONS[path].lanes

    def search(
        rows: Bytes, tiles: Integers, tags: Integers, found: Integers, norms: Integers
    ) -> bool:
        depth = tiles.shape[1]
        block = np.zeros((_BLOCK_ROWS, 4 * depth), np.uint8)
        quads = block.view(np.int32)
        groups = np.empty((_BLOCK_ROWS // _GROUP_ROWS, depth, _GROUP_ROWS), np.int32)
        best = np.empty((_BLOCK_ROWS, lanes), np.int32)
        for start in range(0, len(rows), _BLOCK_ROWS):
            count = min(_BLOCK_ROWS, len(rows) - start)
            if not _copy_narrow(rows[start : start + count], block, norms[start:]):
                return False
            for row in range(_BLOCK_ROWS):
                for quad in range(depth):
                    groups[row // _GROUP_ROWS, quad, row % _GROUP_ROWS] = quads[row, quad]
            best.fill(_NO_WORD)
            for tile in range(len(tiles)):
                for group in range(-(-count // _GROUP_ROWS)):
                    a = b = c = d = e = f = splat(np.int32(0), lanes)
                    for quad in range(depth):
                        centres = load(tiles, (tile, quad, 0), lanes)
                        a = add_products(path, a, splat(groups[group, quad, 0], lanes), centres)
                        b = add_products(path, b, splat(groups[group, quad, 1], lanes), centres)
                        c = add_products(path, c, splat(groups[group, quad, 2], lanes), centres)
                        d = add_products(path, d, splat(groups[group, quad, 3], lanes), centres)
                        e = add_products(path, e, splat(groups[group, quad, 4], lanes), centres)
                        f = add_products(path, f, splat(groups[group, quad, 5], lanes), centres)
                    tag = load(tags, tile * lanes, lanes)
                    for offset, sums in enumerate((a, b, c, d, e, f)):
                        at = (group * _GROUP_ROWS + offset, 0)
                        tagged = high_halves(path, sums) + tag
                        store(best, at, minimum(load(best, at, lanes), tagged))
            for row in range(count):
                found[start + row] = least(load(best, (row, 0), lanes))
        return True

    search.__qualname__ = f"search_{path}"  # each path has its own cache file
    return kernel(search)
