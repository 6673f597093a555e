"""The decision rules that a recipe can name, which all learn from a kernel matrix."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

from bowdist.arrays import Array, Floats, Integers
from bowdist.classify.least_squares import fit_least_squares
from bowdist.classify.neighbours import fit_neighbours
from bowdist.classify.svm import fit_machines
from bowdist.registry import Registry


class Decider(Protocol):
    """What a rule has learned."""

    @property
    def support(self) -> Integers:
        """The training images with which a new image must be compared."""

    def keep(self, rows: Integers) -> Self:
        """Return the same decider for kernel values with only these training images."""

    def decide(self, similarities: Floats) -> Floats:
        """Turn (queries, images) kernel values into (queries, classes) decision values."""


@dataclass(frozen=True)
class Rule:
    """A kind of classifier.

    Attributes:
        fit: From a kernel matrix, labels, rising costs and a mask of the images to learn from, to
            a decider for each cost.
        version: Raise it when `fit` changes, so that models are trained again.
    """

    fit: Callable[[Floats, Integers, Sequence[float], Array], Iterable[Decider]]
    version: int = 1


RULES = Registry[Rule]("classifier rule", "RULES")
# A hundredth of the margin; a tighter tolerance takes far longer on noisy labels.
RULES.update(svm=Rule(partial(fit_machines, tolerance=0.01)), nearest=Rule(fit_neighbours))
RULES.update({"least-squares": Rule(fit_least_squares)})
