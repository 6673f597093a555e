"""A classifier on a weighted sum of kernels, with calibrated scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, side_by_side
from bowdist.classify.calibration import probabilities
from bowdist.classify.kernels import BlockKernel, KernelName
from bowdist.classify.lrff import LrffKernel
from bowdist.classify.mkl import learn_weights
from bowdist.classify.neighbours import Neighbours, fit_neighbours
from bowdist.classify.svm import Machines, fit_machines
from bowdist.classify.validation import Choice, Fold, Solver, Validation, mix
from bowdist.settings import OneOrMore, Positive, Settings

Kernel = BlockKernel | LrffKernel

_SOLVERS: dict[str, Solver] = {"svm": fit_machines, "nearest": fit_neighbours}


class Classification(Settings):
    """`fusion` says how the blocks' kernels are joined."""

    rule: Literal["svm", "nearest"] = "svm"
    kernel: KernelName = "intersection"
    fusion: Literal["validated", "equal", "mkl", "lrff"] = "validated"
    costs: OneOrMore[Annotated[Positive, Field(le=1e4)]] = (0.3, 1.0, 3.0, 10.0, 30.0)

    @model_validator(mode="after")
    def _check_kernel(self) -> Self:
        if self.fusion == "lrff" and self.kernel != "intersection":
            raise ValueError("lrff is defined only for the intersection kernel")
        return self

    def fit(
        self,
        blocks: Sequence[Block],
        labels: Integers,
        held_out: Iterable[tuple[Array, Sequence[Block]]],
    ) -> "Classifier":
        """Each of `held_out` is a mask, and all images' vectors from parts blind to its labels."""
        everything = np.ones(len(labels), bool)
        kernels, grams = self._compare(blocks, labels, everything)
        folds = []
        for mask, blind in held_out:
            is_same = blind is blocks and self.fusion != "lrff"
            folds.append(Fold(mask, grams if is_same else self._compare(blind, labels, ~mask)[1]))

        validation = Validation(folds, labels, _SOLVERS[self.rule])
        weights: Floats = np.ones(len(grams))
        middle_cost = sorted(self.costs)[len(self.costs) // 2]
        if self.fusion == "validated":
            weights = validation.search_weights(middle_cost)
        elif self.fusion == "mkl":
            weights = learn_weights(grams, labels, middle_cost)
        choice = validation.best_cost(weights, self.costs)

        (rule,) = validation.solve(mix(grams, choice.weights), labels, [choice.cost], everything)
        support = rule.support
        # A block of no weight is never compared, so its rows need not be kept.
        kept = [
            kernel.keep(support if weight else support[:0])
            for kernel, weight in zip(kernels, choice.weights, strict=True)
        ]
        return Classifier(self, choice, tuple(kept), rule.keep(support))

    def arrange(self, blocks: Sequence[Block]) -> Sequence[Block]:
        """A block for each kernel."""
        return [side_by_side(blocks)] if self.fusion == "lrff" else blocks

    def _compare(
        self, blocks: Sequence[Block], labels: Integers, fitted: Array
    ) -> tuple[Sequence[Kernel], Sequence[Floats]]:
        pairs: list[tuple[Kernel, Floats]]
        if self.fusion == "lrff":
            pairs = [LrffKernel.fit(side_by_side(blocks), labels, fitted)]
        else:
            pairs = [BlockKernel.fit(self.kernel, block) for block in blocks]
        return [kernel for kernel, _ in pairs], [gram for _, gram in pairs]


@dataclass(frozen=True)
class Classifier:
    settings: Classification
    choice: Choice
    kernels: tuple[Kernel, ...]
    rule: Machines | Neighbours

    def score(self, blocks: Sequence[Block]) -> Floats:
        """The (images, classes) probabilities."""
        terms = zip(self.kernels, self.settings.arrange(blocks), self.choice.weights, strict=True)
        values, weights = zip(
            *((kernel(rows), it) for kernel, rows, it in terms if it), strict=True
        )
        return probabilities(self.rule.decide(mix(values, weights)), self.choice.sharpness)
