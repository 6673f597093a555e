"""A Gaussian mixture with diagonal covariances, over descriptors projected by PCA."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.registry import stored
from bowdist.simd.dot_products import available_instructions
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import greatest, load, maximum, multiply_add, splat, store

# Components are padded to a multiple of this. Six such vectors nearly fill the registers.
LANES = 64 if "avx512" in available_instructions() else 16

_AXIS_STEPS = 2**12  # Axes are whole steps, so that float32 projects bytes exactly.
_BLOCK_ROWS = 24  # in groups of six, whose sums fill the registers
_LEAST_LOG_ODDS = -7.0  # against the likeliest component; the rest, under 0.1% each, are dropped
_POSTERIOR_STEPS = 2**14
_IMPOSSIBLE = -1e30


@stored("basis", "axes origin")
@dataclass(frozen=True)
class Basis:
    """Principal axes, as (width, dimensions) whole steps, and the mean's coordinates on them."""

    axes: Floats
    origin: Floats

    @classmethod
    def of_scatter(cls, scatter: Floats, dimensions: int) -> Self:
        """Find the principal axes from the sum of `scatter` over all the descriptors."""
        mean = scatter[-1, :-1] / scatter[-1, -1]
        _, vectors = np.linalg.eigh(scatter[:-1, :-1] / scatter[-1, -1] - np.outer(mean, mean))
        axes = np.rint(vectors[:, ::-1][:, :dimensions] * _AXIS_STEPS)
        return cls(axes.astype(np.float32), np.rint(mean @ axes).astype(np.float32))

    def __call__(self, descriptors: Bytes) -> Floats:
        """Project descriptors to whole coordinates, which are as precise as the bytes were."""
        points = descriptors.astype(np.float32) @ self.axes
        points -= self.origin
        points *= 1 / _AXIS_STEPS
        return np.rint(points, out=points)


def scatter(descriptors: Bytes) -> Floats:
    """The exact sum of x x', where x is a descriptor with a 1 after it."""
    total = np.zeros((descriptors.shape[1] + 1,) * 2)
    for block in np.split(descriptors, range(4096, len(descriptors), 4096)):
        rows = np.column_stack([block, np.ones(len(block))])
        total += rows.T @ rows
    return total


@dataclass(frozen=True)
class Moments:
    """Posteriors' sums, and their sums with x and with x^2, by context and component."""

    masses: Floats  # (contexts, components)
    firsts: Floats  # (contexts, components, dimensions)
    seconds: Floats
    log_likelihood: float

    def by_part(self, membership: Floats) -> Moments:
        """Sum the contexts into the parts of a (contexts, parts) matrix."""
        masses, firsts, seconds = (
            np.tensordot(membership, it, (0, 0)) for it in (self.masses, self.firsts, self.seconds)
        )
        return Moments(masses, firsts, seconds, self.log_likelihood)

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.masses + other.masses,
            self.firsts + other.firsts,
            self.seconds + other.seconds,
            self.log_likelihood + other.log_likelihood,
        )


@stored("mixture", "priors means variances temperature")
@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture with diagonal covariances."""

    priors: Floats  # (components,)
    means: Floats  # (components, dimensions)
    variances: Floats
    temperature: float = 1.0  # by which the log densities are divided

    def moments(
        self, points: Floats, contexts: Integers, weights: Floats, count: int, hard: bool
    ) -> Moments:
        """Sum the moments of float32 points in `count` contexts, in the type of `weights`.

        With `hard`, a point belongs wholly to its likeliest component. Posteriors are multiples of
        2^-14, so float64 adds up whole points of weight 1 exactly, in any order.
        """
        components, dimensions = self.means.shape
        factors, constants = self._log_density
        sums = np.zeros((count, components, 2 * dimensions), weights.dtype)
        masses = np.zeros((count, components), weights.dtype)
        rows = np.ascontiguousarray(points, np.float32)
        likelihood = _add_moments(rows, factors, constants, contexts, weights, hard, masses, sums)
        firsts, seconds = sums[..., :dimensions], sums[..., dimensions:]
        return Moments(masses, firsts, seconds, likelihood)

    def likeliest(self, points: Floats) -> Integers:
        factors, constants = self._log_density
        logits = np.tensordot(np.hstack([points, points**2]), factors, (1, 1))
        components: Integers = (logits.reshape(len(points), -1) + constants).argmax(axis=1)
        return components

    @cached_property
    def _log_density(self) -> tuple[Floats, Floats]:
        """The components' log densities are `[x, x^2] @ factors + constants`, in tiles."""
        factors = np.hstack([self.means / self.variances, -0.5 / self.variances])
        spreads = (self.means**2 / self.variances + np.log(2 * np.pi * self.variances)).sum(axis=1)
        constants, padding = np.log(self.priors) - spreads / 2, -len(factors) % LANES
        factors, constants = factors / self.temperature, constants / self.temperature
        tiles = np.pad(factors, ((0, padding), (0, 0))).reshape(-1, LANES, factors.shape[1])
        return (
            tiles.transpose(0, 2, 1).astype(np.float32, order="C"),
            np.pad(constants, (0, padding), constant_values=_IMPOSSIBLE).astype(np.float32),
        )


@stored("gaussians", "basis mixture hard")
@dataclass(frozen=True)
class Gaussians:
    """A codebook whose words are Gaussians. With `hard`, a descriptor belongs wholly to one."""

    basis: Basis
    mixture: Mixture
    hard: bool

    def words(self, descriptors: Bytes) -> Integers:
        return self.mixture.likeliest(self.basis(descriptors)).astype(np.uint16)[:, None]

    def total(self, descriptors: Bytes) -> Moments:
        contexts, weights = np.zeros(len(descriptors), np.uint16), np.ones(len(descriptors))
        return self.mixture.moments(self.basis(descriptors), contexts, weights, 1, self.hard)


@kernel
def _add_moments(
    points: Floats,
    factors: Floats,
    constants: Floats,
    contexts: Integers,
    weights: Floats,
    hard: bool,
    masses: Floats,
    sums: Floats,
) -> float:
    """Add to `masses` and `sums`. Return the log likelihood, rounded so that it adds exactly."""
    dimensions = points.shape[1]
    powers = np.zeros((_BLOCK_ROWS, 2 * dimensions), np.float32)
    logits = np.empty((_BLOCK_ROWS, len(constants)), np.float32)
    near, odds = np.empty(len(constants) + 1, np.uint32), np.empty(len(constants), np.float32)
    likelihood = 0.0
    for start in range(0, len(points), _BLOCK_ROWS):
        rows = min(_BLOCK_ROWS, len(points) - start)
        for row in range(rows):
            point, firsts, seconds = points[start + row], powers[row], powers[row, dimensions:]
            for column in range(dimensions):
                firsts[column], seconds[column] = point[column], point[column] * point[column]
        _write_logits(powers, factors, constants, logits)
        for row in range(rows):
            top, count = _find_likely(logits[row], hard, near)
            whole = np.float32(0)
            for place in range(count):
                odds[place] = np.exp(logits[row, near[place]] - top)
                whole += odds[place]
            likelihood += np.rint((top + np.log(whole)) * 16) / 16

            context = contexts[start + row]
            for place in range(count):
                steps = np.rint(odds[place] / whole * np.float32(_POSTERIOR_STEPS))
                share = weights[start + row] * steps / np.float32(_POSTERIOR_STEPS)
                component = near[place]
                masses[context, component] += share
                for column in range(2 * dimensions):
                    sums[context, component, column] += share * powers[row, column]
    return likelihood


@kernel
def _write_logits(powers: Floats, factors: Floats, constants: Floats, logits: Floats) -> None:
    """Write the log densities. BLAS would round a row according to its place in the matrix."""
    for tile in range(len(factors)):
        for group in range(_BLOCK_ROWS // 6):
            row = 6 * group
            a = b = c = d = e = f = load(constants, tile * LANES, LANES)
            for column in range(factors.shape[1]):
                factor = load(factors, (tile, column, 0), LANES)
                a = multiply_add(factor, powers[row, column], a)
                b = multiply_add(factor, powers[row + 1, column], b)
                c = multiply_add(factor, powers[row + 2, column], c)
                d = multiply_add(factor, powers[row + 3, column], d)
                e = multiply_add(factor, powers[row + 4, column], e)
                f = multiply_add(factor, powers[row + 5, column], f)
            for offset, values in enumerate((a, b, c, d, e, f)):
                store(logits, (row + offset, tile * LANES), values)


@kernel
def _find_likely(logits: Floats, hard: bool, near: Integers) -> tuple[float, int]:
    """List in `near` the components worth counting. Returns the top logit, and their number."""
    tops = splat(np.float32(_IMPOSSIBLE), LANES)
    for first in range(0, len(logits), LANES):
        tops = maximum(load(logits, first, LANES), tops)
    top, count = greatest(tops), 0
    floor = top if hard else top + np.float32(_LEAST_LOG_ODDS)
    for component in range(len(logits)):
        near[np.uintp(count)] = component
        count += logits[component] >= floor
    return top, 1 if hard else count
