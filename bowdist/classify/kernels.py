"""Kernels between images, one for each block of their vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from bowdist.arrays import Floats
from bowdist.classify.pairwise import chi2_distances, intersections
from bowdist.simd.jit import THREADS

KernelName: TypeAlias = Literal["intersection", "rbf", "chi2", "linear"]


def _dot_products(first: Floats, second: Floats, threads: int) -> Floats:
    return first @ second.T


def _squared_distances(first: Floats, second: Floats, threads: int) -> Floats:
    squares = first @ second.T
    squares *= -2
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return np.maximum(squares, 0, out=squares)


@dataclass(frozen=True)
class _Kind:
    compare: Callable[[Floats, Floats, int], Floats]
    is_distance: bool


_KINDS: dict[KernelName, _Kind] = {
    "intersection": _Kind(intersections, is_distance=False),
    "chi2": _Kind(chi2_distances, is_distance=True),
    "linear": _Kind(_dot_products, is_distance=False),
    "rbf": _Kind(_squared_distances, is_distance=True),
}


def prepare_blocks(vectors: Floats, widths: Sequence[int], power: float) -> list[Floats]:
    """Cut rows into their blocks, raised to `power` so that no frequent word outweighs the rest."""
    return [block**power for block in np.split(vectors, np.cumsum(widths)[:-1], axis=1)]


@dataclass(frozen=True)
class BlockKernel:
    """A similarity s counts as `scale (s - offset)`; a distance d is the similarity exp(-gamma d).

    On the training images the kernel has mean 0 and variance 1 in its feature space, so that one
    range of C and of weights suits every block of every corpus.
    """

    name: KernelName
    gamma: float
    offset: float
    scale: float

    @classmethod
    def fit(cls, name: KernelName, block: Floats) -> tuple[Self, Floats]:
        """The kernel for these training rows, and its matrix on them."""
        values = _KINDS[name].compare(block, block, THREADS)
        gamma = _inverse(values.mean(dtype=np.float64)) if _KINDS[name].is_distance else 0.0
        cls(name, gamma, 0, 1)._finish(values)
        offset = float(values.mean(dtype=np.float64))
        scale = _inverse(values.diagonal().mean(dtype=np.float64) - offset)
        values -= offset
        values *= scale
        return cls(name, gamma, offset, scale), values

    def __call__(self, queries: Floats, block: Floats) -> Floats:
        return self._finish(_KINDS[self.name].compare(queries, block, 1))

    def _finish(self, values: Floats) -> Floats:
        if _KINDS[self.name].is_distance:
            np.exp(np.multiply(values, -self.gamma, out=values), out=values)
        values -= self.offset
        values *= self.scale
        return values


def _inverse(spread: float) -> float:
    """Images that are all alike have no spread, bar rounding, and then nothing to scale."""
    return 1 / float(spread) if spread > 1e-6 else 0.0
