"""A classifier on a weighted sum of kernels, with calibrated scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bowdist.arrays import Array, Floats, Integers
from bowdist.blocks import Block, Signed, gathered, side_by_side
from bowdist.classify.kernels import BlockKernel, KernelName
from bowdist.classify.leave_one_out import weigh_by_leaving_out
from bowdist.classify.linear import Hyperplanes, LinearKernel
from bowdist.classify.lrff import LrffKernel
from bowdist.classify.mkl import learn_weights
from bowdist.classify.relevance import relevance_of
from bowdist.classify.rules import RULES, Decider
from bowdist.classify.svm import Machines
from bowdist.classify.validation import Choice, Fold, Validation, mix
from bowdist.registry import stored
from bowdist.settings import NonNegative, OneOrMore, Positive, Settings

Kernel = BlockKernel | LrffKernel | LinearKernel
Blocks = Sequence[Block | Signed]
# For each fold, its mask and all images' vectors from parts fitted without its labels.
HeldOut = Iterable[tuple[Array, Blocks]]


@stored("classification")
class Classification(Settings):
    """The settings of the classifier. `fusion` says how the blocks' kernels are joined."""

    version: ClassVar[int] = 5

    rule: str = "svm"
    kernel: KernelName = "intersection"
    fusion: Literal["validated", "leave-one-out", "equal", "mkl", "lrff"] = "validated"
    solver: Literal["auto", "exact", "linear"] = "auto"
    relevance: Annotated[NonNegative, Field(le=4)] = 0.0
    costs: OneOrMore[Annotated[Positive, Field(le=1e4)]] = (0.3, 1.0, 3.0, 10.0, 30.0)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        self.dependencies()
        if self.fusion == "lrff" and self.kernel != "intersection":
            raise ValueError("lrff is defined only for the intersection kernel")
        return self

    @property
    def kernels_use_labels(self) -> bool:
        return self.fusion == "lrff" or self.relevance > 0

    def dependencies(self) -> object:
        return RULES[self.rule].version

    def cross_validate(
        self, blocks: Blocks, labels: Integers, groups: Integers, held_out: HeldOut
    ) -> Choice:
        """Choose the weights and the cost on the folds, without fitting a final classifier."""
        _, grams = self._compare(blocks, labels, groups, np.ones(len(labels), bool))
        return self._choose(blocks, grams, labels, groups, held_out)

    def fit(
        self,
        blocks: Blocks,
        labels: Integers,
        groups: Integers,
        held_out: HeldOut,
        validation_sample: Integers | None = None,
    ) -> Classifier:
        """Train on all rows. The slow search for weights uses only any `validation_sample`."""
        everything = np.ones(len(labels), bool)
        kernels, grams = self._compare(blocks, labels, groups, everything)
        choice = self._choose(blocks, grams, labels, groups, held_out, validation_sample)
        gram = mix(grams, choice.weights)
        (rule,) = RULES[self.rule].fit(gram, labels, [choice.cost], everything)
        support = rule.support
        kept: list[BlockKernel | LrffKernel | Hyperplanes | None] = []
        for kernel, weight in zip(kernels, choice.weights, strict=True):
            if not weight:
                kept.append(None)
            elif isinstance(kernel, LinearKernel):
                assert isinstance(rule, Machines)
                kept.append(kernel.collapse(rule, weight))
            else:
                kept.append(kernel.keep(support))
        return Classifier(self, choice, tuple(kept), rule.keep(support))

    def arrange(self, blocks: Sequence[Block]) -> Sequence[Block]:
        """Return one block for each kernel."""
        return [side_by_side(blocks)] if self.fusion == "lrff" else blocks

    def _choose(
        self,
        blocks: Blocks,
        grams: Sequence[Floats],
        labels: Integers,
        groups: Integers,
        held_out: HeldOut,
        validation_sample: Integers | None = None,
    ) -> Choice:
        folds = []
        for mask, out_of_fold in held_out:
            is_same = out_of_fold is blocks and not self.kernels_use_labels
            own = grams if is_same else self._compare(out_of_fold, labels, groups, ~mask)[1]
            folds.append(Fold(mask, own))
        validation = Validation(folds, labels, RULES[self.rule])
        weights: Floats = np.ones(len(grams))
        middle_cost = sorted(self.costs)[len(self.costs) // 2]
        if self.fusion == "validated" and len(grams) > 1:
            sampled = (
                validation if validation_sample is None else validation.among(validation_sample)
            )
            weights = sampled.search_weights(middle_cost)
        elif self.fusion == "leave-one-out":
            weights = weigh_by_leaving_out(grams, labels, groups)
        elif self.fusion == "mkl":
            weights = learn_weights(grams, labels, middle_cost)
        return validation.best_cost(weights, self.costs)

    def _compare(
        self, blocks: Blocks, labels: Integers, groups: Integers, fitted: Array
    ) -> tuple[Sequence[Kernel], Sequence[Floats]]:
        pairs: list[tuple[Kernel, Floats]]
        if self.fusion == "lrff":
            pairs = [LrffKernel.fit(side_by_side(gathered(blocks)), labels, groups, fitted)]
        else:
            pairs = [
                LinearKernel.fit(it)
                if isinstance(it, Signed)
                else BlockKernel.fit(
                    self.kernel, it, relevance_of(it, labels, fitted, self.relevance)
                )
                for it in blocks
            ]
        return [kernel for kernel, _ in pairs], [gram for _, gram in pairs]


@stored("classifier", "settings choice kernels rule")
@dataclass(frozen=True)
class Classifier:
    """A trained classifier: a kernel for each block, their weights and a decision rule."""

    settings: Classification
    choice: Choice
    kernels: tuple[BlockKernel | LrffKernel | Hyperplanes | None, ...]  # None has no weight
    rule: Decider

    def score(self, blocks: Sequence[Block]) -> Floats:
        """The (images, classes) probabilities."""
        similarities = np.zeros((len(blocks[0]), len(self.rule.support)), np.float32)
        decisions = []
        terms = zip(self.kernels, self.settings.arrange(blocks), self.choice.weights, strict=True)
        for kernel, rows, weight in terms:
            if isinstance(kernel, Hyperplanes):
                decisions.append(kernel(rows))
            elif kernel is not None:
                similarities += kernel(rows) * weight
        return self.choice.calibration(sum(decisions, self.rule.decide(similarities)))
