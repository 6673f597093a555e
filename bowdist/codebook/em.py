"""Fitting a Gaussian mixture by expectation-maximisation."""

from dataclasses import replace

import numpy as np

from bowdist.arrays import Bytes, Floats
from bowdist.codebook.basis import Basis
from bowdist.codebook.incremental import Refinement
from bowdist.codebook.mixture import Gaussians, Mixture, Moments

_LEAST_VARIANCE = 4.0  # Without a floor, a component shrinks onto the many flat patches.
_FIRST_VARIANCE = 1.0  # so small that the first step gives each point to its nearest seed


class Em(Refinement[Gaussians, Moments]):
    """The state of EM between steps. With `hard`, priors and variances stay equal: k-means."""

    def __init__(self, basis: Basis, seeds: Bytes, hard: bool, random: np.random.Generator) -> None:
        means, priors = basis(seeds).astype(np.float64), np.full(len(seeds), 1 / len(seeds))
        mixture = Mixture(priors, means, np.full(means.shape, _FIRST_VARIANCE))
        super().__init__(Gaussians(basis, mixture, hard), random)

    def _best_for(self, totals: Moments) -> Gaussians:
        # Each component also holds a sliver of its old self, so that an empty one is defined.
        old, masses = self.model.mixture, totals.masses[0, :, None] + 1e-3
        firsts, seconds = np.hsplit(totals.sums[0], 2)
        means = (firsts + 1e-3 * old.means) / masses
        if self.model.hard:
            return self._with(old.priors, means, old.variances)
        squares = (seconds + 1e-3 * (old.means**2 + old.variances)) / masses
        variances = np.maximum(squares - means**2, _LEAST_VARIANCE)
        return self._with(masses[:, 0] / masses.sum(), means, variances)

    def _distortion(self, totals: Moments) -> float:
        surprise = -totals.log_likelihood / totals.masses.sum() / self.model.mixture.means.shape[1]
        if self.model.hard:
            return float(2 * surprise)
        # The variance of one round Gaussian that fits as well, up to a factor.
        return float(np.exp(min(2 * surprise, 500)))

    def _refill_empty(self, totals: Moments) -> Gaussians:
        """Put each empty component beside one of the heaviest, to take part of its points."""
        old, masses = self.model.mixture, totals.masses[0]
        empty = np.flatnonzero(masses < 1)
        sources = np.arange(len(masses))
        sources[empty] = np.argsort(-masses, kind="stable")[: len(empty)]
        means = old.means[sources]
        means[empty] += self._random.normal(size=means[empty].shape)
        priors, shortlists = old.priors[sources], self.model.shortlists
        refilled = self._with(priors / priors.sum(), means, old.variances[sources])
        return replace(refilled, shortlists=shortlists and shortlists.beside(empty, sources[empty]))

    def _with(self, priors: Floats, means: Floats, variances: Floats) -> Gaussians:
        return replace(self.model, mixture=Mixture(priors, means, variances))
