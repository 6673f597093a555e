"""Locality-constrained linear coding, of Wang, Yang, Yu, Lv, Huang and Gong (2010).

This is their approximated LLC. A descriptor x is coded by the K nearest words b_i, with the weights
c that sum to 1 and best rebuild it: c is the solution of (C + beta trace(C) I) c = 1 over its sum,
where C_ij = (b_i - x).(b_j - x). Each cell of a spatial pyramid keeps each word's largest weight,
or 0 if none is positive. The cells count alike, and the whole vector gets length 1.

The method, K = 5 and beta = 1e-4 are recalled, and not checked against the paper or its code. Two
steps are bowdist's own: a code is scaled by its patch's weight over that of the image's heaviest,
and `encoding.power`, which is 1 for the paper's method, is applied before the length is set.

Distances and C are exact, and ties go to the lowest word, so no BLAS can change the result.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers, read_only
from bowdist.blocks import Block
from bowdist.codebook.kmeans import Centres
from bowdist.codebook.learned import Codebook
from bowdist.codebook.spec import CodebookSpec
from bowdist.encoding.base import BlockShape
from bowdist.encoding.kinds.pyramid import Pyramid
from bowdist.encoding.pooling import DescriptorPooling, Pooling
from bowdist.registry import stored
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import least, load, minimum, splat, store, total, where

NEIGHBOURS = 5
REGULARISER = 1e-4

_WORD_LANES, _COLUMN_LANES = 64, 16
_BLOCK_VALUES = 2**18  # distances at once, which stay in the second-level cache


class Llc(Pyramid):
    """Max pooling of locality-constrained linear codes in the cells of a spatial pyramid."""

    kind: Literal["llc"] = "llc"  # type: ignore[assignment]

    def takes_descriptors(self, spec: CodebookSpec) -> bool:
        return True

    def shapes(self, name: str, spec: CodebookSpec, parts: int) -> list[BlockShape]:
        if spec.residuals or not spec.is_incremental:
            raise ValueError(f"llc needs a k-means codebook, which {name!r} is not")
        return [BlockShape(name, parts * spec.size)]

    def pooling(self, codebook: Codebook, membership: Floats) -> Pooling:
        assert isinstance(codebook.quantiser, Centres)
        centres = codebook.quantiser.centres
        neighbours = min(NEIGHBOURS, len(centres))
        return LlcPooling(centres, membership, neighbours, REGULARISER, self.power)


@stored("llc pooling", "centres membership neighbours regulariser power")
@dataclass(frozen=True)
class LlcPooling(DescriptorPooling):
    """Codes an image's descriptors, and pools them into a block of each word's parts in turn.

    Attributes:
        centres: (words, width).
        membership: (contexts, parts). Only whether a value is 0 matters.
    """

    centres: Bytes
    membership: Floats
    neighbours: int
    regulariser: float
    power: float

    def __call__(self, descriptors: Bytes, contexts: Integers, weights: Floats) -> list[Block]:
        centres, doubled, norms = self._padded
        contexts, scales = read_only(contexts), weights / weights.max(initial=1e-30)
        cells = np.zeros((len(self.membership), len(self.centres)), np.float32)
        step = max(64, _BLOCK_VALUES // len(centres))
        points = np.zeros((step, centres.shape[1]), centres.dtype)
        products = np.empty((step, len(centres)), centres.dtype)
        nearest = np.empty((step, self.neighbours), np.uint16)
        for start in range(0, len(descriptors), step):
            rows, count = slice(start, start + step), min(step, len(descriptors) - start)
            points[:count, : descriptors.shape[1]] = descriptors[rows]
            _find_nearest(np.matmul(points[:count], doubled, out=products[:count]), norms, nearest)
            _pool_codes(
                points, centres, nearest, self.regulariser, contexts[rows], scales[rows], cells
            )
        maxima = np.column_stack([cells[part].max(axis=0) for part in self.membership.T != 0])
        row = maxima.reshape(1, -1).astype(np.float64) ** self.power
        return [(row / max(np.sqrt((row**2).sum()), 1e-30)).astype(np.float32)]

    @cached_property
    def _padded(self) -> tuple[Floats, Floats, Floats]:
        """The words b, -2 b' and |b|^2, padded to whole vectors with words that are never near."""
        words, width = self.centres.shape
        exact = "float32" if width * 255**2 < 2**24 else "float64"
        padding = (0, -words % _WORD_LANES), (0, -width % _COLUMN_LANES)
        centres: Floats = np.pad(self.centres, padding).astype(exact)
        norms = (centres**2).sum(axis=1)
        norms[words:] = np.inf
        return centres, np.ascontiguousarray(-2 * centres.T), norms


@kernel
def _find_nearest(products: Floats, norms: Floats, nearest: Integers) -> None:
    """Write each row's K words of least `products + norms`, nearest first."""
    count = nearest.shape[1]
    lane_minima, best = np.empty(_WORD_LANES, norms.dtype), np.empty(count + 1, norms.dtype)
    words = np.empty(count + 1, np.uint16)
    for row in range(len(products)):
        minima = load(products, (row, 0), _WORD_LANES) + load(norms, 0, _WORD_LANES)
        for first in range(_WORD_LANES, len(norms), _WORD_LANES):
            values = load(products, (row, first), _WORD_LANES) + load(norms, first, _WORD_LANES)
            minima = minimum(values, minima)
        store(lane_minima, 0, minima)
        # K words are within the Kth least of the lanes' minima, so few lanes need a closer look.
        bound = least(minima)
        for _ in range(count - 1):
            bound = least(where(minima > bound, minima, np.inf))
        found = 0
        for lane in range(_WORD_LANES):
            if lane_minima[lane] > bound:
                continue
            for word in range(lane, len(norms), _WORD_LANES):
                value, place = products[row, word] + norms[word], found
                if value > bound:
                    continue
                while place and (value, word) < (best[place - 1], words[place - 1]):
                    best[place], words[place] = best[place - 1], words[place - 1]
                    place -= 1
                best[place], words[place] = value, word
                found = min(found + 1, count)
        for place in range(count):
            nearest[row, place] = words[place]


@kernel
def _pool_codes(
    points: Floats,
    centres: Floats,
    nearest: Integers,
    regulariser: float,
    contexts: Integers,
    scales: Floats,
    cells: Floats,
) -> None:
    """Raise the (contexts, words) `cells` to the scaled codes of the first points."""
    count = nearest.shape[1]
    system, code = np.empty((count, count)), np.empty(count)
    for row, context in enumerate(contexts):
        trace = 0.0
        for i in range(count):
            for j in range(i, count):
                sums = splat(points.dtype.type(0), _COLUMN_LANES)
                for column in range(0, points.shape[1], _COLUMN_LANES):
                    point = load(points, (row, column), _COLUMN_LANES)
                    first = load(centres, (nearest[row, i], column), _COLUMN_LANES)
                    second = load(centres, (nearest[row, j], column), _COLUMN_LANES)
                    sums += (first - point) * (second - point)
                system[i, j] = total(sums)
            trace += system[i, i]
        for i in range(count):
            # The trace is a whole number, and 0 only if the point equals all its words.
            system[i, i] += regulariser * max(trace, 1)
            code[i] = 1
        _solve(system, code)
        scale = scales[row] / code.sum()
        for i in range(count):
            word = nearest[row, i]
            cells[context, word] = max(cells[context, word], code[i] * scale)


@kernel
def _solve(upper: Floats, values: Floats) -> None:
    """Solve a positive definite system in place, from its upper triangle. It needs no pivoting."""
    for i in range(len(values)):
        for j in range(i + 1, len(values)):
            factor = upper[i, j] / upper[i, i]
            values[j] -= factor * values[i]
            for k in range(j, len(values)):
                upper[j, k] -= factor * upper[i, k]
    for i in range(len(values) - 1, -1, -1):
        for j in range(i + 1, len(values)):
            values[i] -= upper[i, j] * values[j]
        values[i] /= upper[i, i]
