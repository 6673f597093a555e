"""Images' vectors, block by block. A block that is too wide to build is kept as its two factors."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.registry import stored
from bowdist.simd.jit import kernel

EXACT_COLUMNS = 1024  # whose products of signed bytes float32 adds exactly

_PANEL_COLUMNS = 8192
_NO_CELL = 2**32 - 1


@stored("factored block", "cells counts membership words power")
@dataclass(frozen=True)
class Factored:
    """A block stored as its factors: rows of `(counts @ membership) ** power`, word by word.

    An image's `counts` stand for a sparse (words, contexts) matrix.

    Attributes:
        cells: (images, any) uint32. Each image's rising `word << 16 | context`, then padding.
        counts: (images, any) float32, the counts in those cells.
    """

    cells: Integers
    counts: Floats
    membership: Floats
    words: int
    power: float = 1.0

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Array) -> Factored:
        return replace(self, cells=self.cells[rows], counts=self.counts[rows])

    def __pow__(self, power: float) -> Factored:
        return replace(self, power=self.power * power)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.words * self.membership.shape[1]


type Block = Floats | Factored


class Signed(ABC):
    """A block of signed bytes, of which training needs only these products. It may be elsewhere."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def products(self) -> Floats:
        """Return the dot product of every pair of rows."""

    @abstractmethod
    def combine(self, coefficients: Floats) -> Floats:
        """Return `coefficients @ rows`, for whole coefficients."""


def gathered(blocks: Sequence[Block | Signed]) -> list[Block]:
    """Return the blocks, which must all be in memory: a recipe refuses signed ones here."""
    present = [block for block in blocks if not isinstance(block, Signed)]
    assert len(present) == len(blocks)
    return present


def panels(block: Block) -> Iterator[Floats]:
    """Yield the block's columns as dense arrays, as many at a time as are convenient."""
    if not isinstance(block, Factored):
        yield block
        return
    parts = block.membership.shape[1]
    step = max(1, _PANEL_COLUMNS // parts)
    for first in range(0, block.words, step):
        panel = np.zeros((len(block), min(step, block.words - first), parts), np.float32)
        _expand(block.cells, block.counts, block.membership, first, panel)
        panel **= block.power
        yield panel.reshape(len(block), -1)


def float_panels(rows: Array) -> Iterator[tuple[slice, Floats]]:
    """Yield a few columns of bytes at a time, as float32. All of them might take gigabytes."""
    return ((it, rows[:, it].astype(np.float32, copy=False)) for it in panels_of(rows))


def panels_of(rows: Array) -> Iterator[slice]:
    return (slice(it, it + EXACT_COLUMNS) for it in range(0, rows.shape[1], EXACT_COLUMNS))


def widened(rows: Array) -> Array:
    """Turn float16 into float32, at which NumPy itself is slow. Other types stay as they are."""
    if rows.dtype != np.float16:
        return rows
    wide = np.empty(rows.shape, np.float32)
    _look_up(_all_halves(), rows.ravel().view(np.uint16), wide.ravel())
    return wide


def stack(blocks: Sequence[Block]) -> Block:
    """Concatenate the rows of blocks of one width."""
    factored = [block for block in blocks if isinstance(block, Factored)]
    if not factored:
        return np.concatenate([block for block in blocks if isinstance(block, np.ndarray)])
    shape = sum(map(len, factored)), max(block.cells.shape[1] for block in factored)
    cells, counts = np.full(shape, _NO_CELL, np.uint32), np.zeros(shape, np.float32)
    start = 0
    for block in factored:
        place = np.s_[start : start + len(block), : block.cells.shape[1]]
        cells[place], counts[place] = block.cells, block.counts
        start += len(block)
    return replace(factored[0], cells=cells, counts=counts)


def stack_each(vectors: Sequence[Sequence[Block]]) -> list[Block]:
    """Concatenate several lists of blocks, block by block."""
    return [stack(blocks) for blocks in zip(*vectors, strict=True)]


def side_by_side(blocks: Sequence[Block]) -> Floats:
    """Join the blocks' columns into one dense array."""
    return np.hstack([panel for block in blocks for panel in panels(block)])


@cache
def _all_halves() -> Floats:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@kernel
def _look_up(table: Floats, places: Integers, out: Floats) -> None:
    for at in range(len(places)):
        out[at] = table[places[at]]


@kernel
def _expand(cells: Integers, counts: Floats, membership: Floats, first: int, out: Floats) -> None:
    for image in range(len(cells)):
        start = np.searchsorted(cells[image], first << 16)
        stop = np.searchsorted(cells[image], (first + out.shape[1]) << 16)
        for index in range(start, stop):
            cell, count = cells[image, index], counts[image, index]
            bins, parts = out[image, (cell >> 16) - first], membership[cell & 0xFFFF]
            for part in range(len(bins)):
                bins[part] += count * parts[part]
