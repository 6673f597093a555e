"""Fitting a model to a sample that may be spread over machines, a mini-batch at a time.

The sample is cut into fixed batches. A step totals one batch under the current model, replaces that
batch's totals from the pass before, and takes the best model for all batches' totals: the
incremental form of Neal and Hinton, which needs no learning rate and ends where EM, or Lloyd's
algorithm, does. Totals are exact, so they give the same model however a batch is divided.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import reduce
from operator import add

import numpy as np

from bowdist.errors import warn_unconverged

BATCHES = 2  # Each costs a round trip to the workers.
MOST_PASSES = 50
TOLERANCE = 0.002  # a pass that lowers the distortion by a smaller share is the last


class Refinement[Fitted, Sums](ABC):
    """A model being fitted. Until `has_converged`, total each batch under `model` and `step`."""

    def __init__(self, model: Fitted, random: np.random.Generator) -> None:
        self.model = model
        self.enough_passes: int | None = None  # after which it stops, settled or not
        self.distortions: list[float] = []  # one for each pass
        self.has_converged = False
        self._latest: dict[int, Sums] = {}
        self._random = random

    def step(self, batch: int, parts: Iterable[Sums]) -> None:
        self._latest[batch] = reduce(add, parts)
        totals = reduce(add, self._latest.values())
        if batch == BATCHES - 1:
            previous = self.distortions[-1] if self.distortions else np.inf
            self.distortions.append(self._distortion(totals))
            has_stalled = self.distortions[-1] >= previous * (1 - TOLERANCE)
            has_stalled |= len(self.distortions) == self.enough_passes
            self.has_converged = has_stalled or len(self.distortions) == MOST_PASSES
            if self.has_converged and not has_stalled:
                warn_unconverged("learning a codebook", f"{MOST_PASSES} passes")
        self.model = self._best_for(totals)
        if batch == BATCHES - 1 and not self.has_converged:
            self.model = self._refill_empty(totals)

    @abstractmethod
    def _best_for(self, totals: Sums) -> Fitted: ...

    @abstractmethod
    def _distortion(self, totals: Sums) -> float:
        """The mean squared distance from the words, or what amounts to it."""

    @abstractmethod
    def _refill_empty(self, totals: Sums) -> Fitted: ...
