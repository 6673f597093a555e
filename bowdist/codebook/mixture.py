"""A Gaussian mixture with diagonal covariances, over descriptors projected by PCA."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.codebook.basis import Basis
from bowdist.codebook.narrow import Rows
from bowdist.codebook.nearest import WordFinder
from bowdist.codebook.shortlists import Shortlists, cut_into_tiles, group_rows
from bowdist.registry import stored
from bowdist.simd.aligned import FLOATS_PER_LINE, aligned_zeros
from bowdist.simd.dot_products import available_instructions
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import (
    as_bits,
    convert,
    greatest,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    prefetch,
    rint,
    splat,
    store,
    total,
    where,
)

# The components in a tile: two registers, so that six rows' sums keep the CPU busy.
LANES = 32 if "avx512" in available_instructions() else 16

LEAST_LOG_ODDS = -7.0  # against the likeliest component; the rest, under 0.1% each, are dropped

_BLOCK_ROWS = 24  # in groups of six
_STEP = 16  # values or posteriors that are handled at once
_BITS = 64  # logits that are compared at once
_POSTERIOR_STEPS = 2**14
_IMPOSSIBLE = -1e30


@dataclass(frozen=True)
class Moments:
    """Posteriors' sums, and their sums with x and with x^2, by context and component."""

    masses: Floats  # (contexts, components)
    sums: Floats  # (contexts, components, 2 dimensions)
    log_likelihood: float

    def __add__(self, other: Moments) -> Moments:
        likelihood = self.log_likelihood + other.log_likelihood
        return Moments(self.masses + other.masses, self.sums + other.sums, likelihood)


@stored("mixture", "priors means variances temperature")
@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture with diagonal covariances."""

    priors: Floats  # (components,)
    means: Floats  # (components, dimensions)
    variances: Floats
    temperature: float = 1.0  # by which the log densities are divided

    def log_density(self) -> tuple[Floats, Floats]:
        """The components' log densities are `factors @ [x, x^2] + constants`."""
        factors = np.hstack([self.means / self.variances, -0.5 / self.variances])
        spreads = (self.means**2 / self.variances + np.log(2 * np.pi * self.variances)).sum(axis=1)
        return factors / self.temperature, (np.log(self.priors) - spreads / 2) / self.temperature


class _Tiles(NamedTuple):
    """The log densities of each shortlist's components, in tiles."""

    firsts: Integers
    components: Integers
    factors: Floats
    constants: Floats


@stored("gaussians", "basis mixture hard shortlists")
@dataclass(frozen=True)
class Gaussians:
    """A codebook whose words are Gaussians. With `hard`, a descriptor belongs wholly to one."""

    basis: Basis
    mixture: Mixture
    hard: bool
    shortlists: Shortlists | None = None

    def words(self, descriptors: Bytes) -> Integers:
        (factors, constants), points = self.mixture.log_density(), self.basis(descriptors)
        logits = np.hstack([points, points**2]) @ factors.T.astype(np.float32)
        words: Integers = (logits + constants.astype(np.float32)).argmax(axis=1, keepdims=True)
        return words.astype(np.uint16)

    def moments(
        self,
        descriptors: Bytes,
        contexts: Integers,
        weights: Floats,
        count: int,
        least_log_odds: float = LEAST_LOG_ODDS,
    ) -> Moments:
        """Sum the moments of descriptors in `count` contexts, in the type of `weights`.

        Posteriors are multiples of 2^-14, so float64 adds up whole points of weight 1 exactly, in
        any order.
        """
        (components, dimensions), rows = self.mixture.means.shape, Rows.of(descriptors)
        guides = self._guides.search(rows)[0] if self._guides else np.zeros(len(contexts), "u2")
        order, stops = group_rows(guides, len(self._tiles.firsts) - 1)
        sums = np.zeros((count, components, -(-2 * dimensions // _STEP) * _STEP), weights.dtype)
        masses = np.zeros((count, components), weights.dtype)
        points, reach = self.basis.project(rows), 0.0 if self.hard else -least_log_odds
        likelihood = _add_moments(
            points, order, stops, *self._tiles, contexts, weights, reach, masses, sums
        )
        return Moments(masses, sums[..., : 2 * dimensions], likelihood)

    def total(self, descriptors: Bytes) -> Moments:
        count = len(descriptors)
        return self.moments(descriptors, np.zeros(count, np.uint16), np.ones(count), 1)

    def meetings(self, guides: Bytes, descriptors: Bytes) -> Floats:
        """Sum, as (guides, components), the posteriors of the descriptors nearest each guide."""
        nearest, weights = WordFinder(guides).nearest(descriptors)[0], np.ones(len(descriptors))
        unlisted = replace(self, shortlists=None)
        return unlisted.moments(descriptors, nearest, weights, len(guides)).masses

    def shortlisted(self, guides: Bytes, meetings: Floats, recall: float) -> Gaussians:
        return replace(self, shortlists=Shortlists.of_meetings(guides, meetings, recall))

    @cached_property
    def _guides(self) -> WordFinder | None:
        return WordFinder(self.shortlists.guides) if self.shortlists else None

    @cached_property
    def _tiles(self) -> _Tiles:
        factors, constants = self.mixture.log_density()
        listed = self.shortlists.listed if self.shortlists else np.ones((1, len(factors)), bool)
        firsts, components = cut_into_tiles(listed, LANES)
        factors = np.pad(factors.astype(np.float32), ((0, 1), (0, 0)))[components]
        return _Tiles(
            firsts,
            components.astype(np.uint32),
            np.ascontiguousarray(factors.reshape(firsts[-1], LANES, -1).transpose(0, 2, 1)),
            np.append(constants, _IMPOSSIBLE).astype(np.float32)[components],
        )


@kernel
def _add_moments(
    points: Floats,
    order: Integers,
    stops: Integers,
    firsts: Integers,
    components: Integers,
    factors: Floats,
    constants: Floats,
    contexts: Integers,
    weights: Floats,
    reach: float,
    masses: Floats,
    sums: Floats,
) -> float:
    """Add to `masses` and `sums`. Return the log likelihood, rounded so that it adds exactly."""
    dimensions, widest = points.shape[1], masses.shape[1] + LANES + _BITS
    powers, logits = aligned_zeros(_BLOCK_ROWS, sums.shape[2]), aligned_zeros(_BLOCK_ROWS, widest)
    near, shares = np.empty((_BLOCK_ROWS, widest), np.uint32), aligned_zeros(_BLOCK_ROWS, widest)
    counts, tops = np.empty(_BLOCK_ROWS, np.uintp), np.empty(_BLOCK_ROWS, np.float32)
    likelihood = 0.0
    for guide in range(len(stops) - 1):
        first, last = firsts[guide], firsts[guide + 1]
        listed = components[first * LANES : last * LANES]
        for start in range(stops[guide], stops[guide + 1], _BLOCK_ROWS):
            # Each step takes a block of rows, so that one's results need not wait for the last's.
            rows = order[start : min(start + _BLOCK_ROWS, stops[guide + 1])]
            for row, patch in enumerate(rows):
                coming = order[min(start + row + _BLOCK_ROWS, len(order) - 1)]
                for column in range(0, dimensions, FLOATS_PER_LINE):
                    prefetch(points, (coming, column))
                for column in range(dimensions):
                    powers[row, column] = value = points[patch, column]
                    powers[row, np.uintp(dimensions + column)] = value * value
            _write_logits(
                powers, len(rows), factors[first:last], constants[first * LANES :], logits
            )
            _find_likely(logits, listed, reach, tops[: len(rows)], counts, near, shares)
            likelihood += _find_posteriors(tops[: len(rows)], counts, shares)
            for row, patch in enumerate(rows):
                context = contexts[patch]
                for place in range(counts[row]):
                    share, component = weights[patch] * shares[row, place], near[row, place]
                    masses[context, component] += share
                    for column in range(0, sums.shape[2], _STEP):
                        term = convert(load(powers, (row, column), _STEP), sums.dtype.type) * share
                        at = context, component, column
                        store(sums, at, load(sums, at, _STEP) + term)
    return likelihood


@kernel
def _write_logits(
    powers: Floats, rows: int, factors: Floats, constants: Floats, logits: Floats
) -> None:
    """Write the log densities. BLAS would round a row according to its place in the matrix."""
    for tile in range(len(factors)):
        for row in range(0, rows, 6):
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
def _find_likely(
    logits: Floats,
    listed: Integers,
    reach: float,
    tops: Floats,
    counts: Integers,
    near: Integers,
    kept: Floats,
) -> None:
    """Find each row's top logit, and the components within reach of it; with no reach, just one."""
    for row in range(len(tops)):
        own = splat(np.float32(_IMPOSSIBLE), LANES)
        for first in range(0, len(listed), LANES):
            own = maximum(load(logits, (row, first), LANES), own)
        tops[row] = greatest(own)
    for row, top in enumerate(tops):
        floor, count = np.nextafter(top - np.float32(reach), np.float32(-np.inf)), np.uintp(0)
        for first in range(0, len(listed), _BITS):
            bits = as_bits(load(logits, (row, first), _BITS) > floor)
            bits &= ~np.uint64(0) >> np.uint64(max(0, first + _BITS - len(listed)))
            while bits:
                place = np.uintp(first) + lowest_bit(bits)
                near[row, count], kept[row, count] = listed[place], logits[row, place]
                count, bits = count + np.uintp(1), bits & (bits - np.uint64(1))
        counts[row] = count = count if reach else np.uintp(1)
        store(kept, (row, count), splat(np.float32(_IMPOSSIBLE), _STEP))


@kernel
def _find_posteriors(tops: Floats, counts: Integers, values: Floats) -> float:
    """Turn the logits into rounded posteriors, and return the rows' log likelihood."""
    likelihood = 0.0
    for row, top in enumerate(tops):
        odds = splat(np.float32(0), _STEP)
        for place in range(0, counts[row], _STEP):
            gaps = load(values, (row, place), _STEP) - top
            # The exponential of a 32nd by its series, and that to the 32nd power.
            x = maximum(gaps, 2 * LEAST_LOG_ODDS) * (1 / 32)
            own = (((x * (1 / 24) + 1 / 6) * x + 0.5) * x + 1) * x + 1
            for _ in range(5):
                own = own * own
            own = where(gaps > 2 * LEAST_LOG_ODDS, own, 0)
            store(values, (row, place), own)
            odds += own
        whole = total(odds)
        likelihood += np.rint((top + np.log(whole)) * 16) / 16
        for place in range(0, counts[row], _STEP):
            steps = rint(load(values, (row, place), _STEP) * (np.float32(_POSTERIOR_STEPS) / whole))
            store(values, (row, place), steps * (1 / _POSTERIOR_STEPS))
    return likelihood
