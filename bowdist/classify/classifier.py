"""A one-vs-rest SVM on a weighted sum of kernels, with calibrated scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bowdist.arrays import Floats, Integers
from bowdist.classify.calibration import probabilities
from bowdist.classify.kernels import BlockKernel, KernelName, prepare_blocks
from bowdist.classify.svm import Machines, fit_machines
from bowdist.classify.validation import Choice, mix
from bowdist.settings import OneOrMore, Positive, Settings


@dataclass(frozen=True)
class TrainingSet:
    """Vectors block by block, with each block's kernel and its matrix."""

    blocks: Sequence[Floats]
    kernels: Sequence[BlockKernel]
    grams: Sequence[Floats]


class Svm(Settings):
    kernel: KernelName = "intersection"
    power: Annotated[Positive, Field(le=1)] = 0.5
    costs: OneOrMore[Annotated[Positive, Field(le=1e4)]] = (0.3, 1.0, 3.0, 10.0, 30.0)

    def compare(self, vectors: Floats, widths: Sequence[int]) -> TrainingSet:
        blocks = prepare_blocks(vectors, widths, self.power)
        kernels, grams = zip(*(BlockKernel.fit(self.kernel, it) for it in blocks), strict=True)
        return TrainingSet(blocks, kernels, grams)

    def fit(self, training: TrainingSet, labels: Integers, choice: Choice) -> "Classifier":
        (machines,) = fit_machines(mix(training.grams, choice.weights), labels, [choice.cost])
        support = np.flatnonzero(machines.coefficients.any(axis=0))
        return Classifier(
            self,
            choice,
            tuple(training.kernels),
            tuple(block[support] for block in training.blocks),
            Machines(machines.coefficients[:, support], machines.intercepts),
        )


@dataclass(frozen=True)
class Classifier:
    settings: Svm
    choice: Choice
    kernels: tuple[BlockKernel, ...]
    support: tuple[Floats, ...]  # each block of the support vectors
    machines: Machines

    def score(self, vectors: Floats) -> Floats:
        """The (images, classes) probabilities."""
        widths = [block.shape[1] for block in self.support]
        queries = prepare_blocks(vectors, widths, self.settings.power)
        blocks = zip(self.kernels, queries, self.support, strict=True)
        similarities = mix([kernel(*rows) for kernel, *rows in blocks], self.choice.weights)
        return probabilities(self.machines.decide(similarities), self.choice.sharpness)
