"""Choosing C and the blocks' weights on training images that are held out in turn."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers, places_among_equals
from bowdist.classify.calibration import Calibration, calibrate
from bowdist.classify.metrics import Tally
from bowdist.classify.rules import RULES, Rule
from bowdist.registry import stored

FOLDS = 4
MOST_HELD_OUT = 5000  # images, past which a fold is less than its share

_ENOUGH_HELD_OUT = 500
_FEW_IMAGES = 4000  # whose kernel matrices fit in memory for every fold
_WEIGHT_FACTORS = (0.0, 0.25, 0.5, 2.0, 4.0)
_LEAST_GAIN = 0.01  # of the loss; less is noise, and equal weights are the safer guess
_LEAST_FALL = 0.001  # of the loss, from one cost to the next


@dataclass(frozen=True)
class Fold:
    """Each block's kernel matrix on all training images, from parts fitted without `held_out`."""

    held_out: Array
    grams: Sequence[Floats]


@stored("choice", "weights cost calibration log_loss accuracy tally predicted")
@dataclass(frozen=True)
class Choice:
    """The blocks' weights and the cost, and how they did on the held-out images."""

    weights: tuple[float, ...]
    cost: float
    calibration: Calibration
    log_loss: float
    accuracy: float
    # The first release stored neither of these.
    tally: Tally | None = None
    predicted: Integers | None = field(default=None, compare=False)  # for each fold in turn

    @classmethod
    def judged(
        cls,
        weights: tuple[float, ...],
        cost: float,
        decisions: Floats,
        truth: Integers,
        sizes: Integers,
    ) -> Self:
        """Calibrate and score held-out decision values. `sizes` counts each class's images."""
        calibration, loss = calibrate(decisions, truth, sizes)
        predicted = calibration(decisions).argmax(axis=1).astype(np.int32)
        tally = Tally.of(is_right := predicted == truth, truth, len(sizes))
        return cls(weights, cost, calibration, loss, float(is_right.mean()), tally, predicted)


def deal_folds(
    labels: Integers, random_ranks: Integers, groups: Integers, count: int = FOLDS
) -> Iterator[Array]:
    """Yield masks of stratified folds of whole groups. None holds all of a class, or is empty.

    Each class's groups are dealt from the largest, and otherwise in the order of `random_ranks`.
    A group of several classes is dealt with its rarest.
    """
    order = np.lexsort((random_ranks, labels, np.bincount(labels)[labels]))
    _, firsts, numbers, sizes = np.unique(groups[order], True, True, True)
    leaders, dealt = order[firsts], np.empty(len(firsts), int)
    dealt[np.lexsort((random_ranks[leaders], -sizes, labels[leaders]))] = np.arange(len(firsts))
    folds = np.empty(len(labels), int)
    folds[order] = dealt[numbers] % count
    for mask in (folds == fold for fold in range(count)):
        is_whole = np.bincount(labels, ~mask) == 0
        if (mask := mask & ~np.isin(groups, groups[is_whole[labels]])).any():
            yield mask


def evenly_by_class(labels: Integers, random_ranks: Integers, count: int) -> Integers:
    """Choose `count` rows, taking each class's lowest random rank in turn."""
    by_class = np.lexsort((random_ranks, labels))
    places = places_among_equals(labels[by_class])
    return np.sort(by_class[np.argsort(places, kind="stable")[:count]])


def fold_count(images: int) -> int:
    """Return how many folds to hold out: no more than a choice needs."""
    return min(FOLDS, math.ceil(_ENOUGH_HELD_OUT * FOLDS / images))


def hold_out(labels: Integers, random_ranks: Integers, groups: Integers) -> list[Array]:
    """Return masks of as many folds as a choice needs. A group tells little more than one image."""
    alone = np.arange(images := len(labels))
    telling = min(images, len(np.unique(groups)) * 5 // 4) if images <= _FEW_IMAGES else images
    count = max(FOLDS, math.ceil(images / MOST_HELD_OUT))

    def first_folds(groups: Integers) -> list[Array]:
        return list(islice(deal_folds(labels, random_ranks, groups, count), fold_count(telling)))

    # If each class is all copies of one image, the classifier must still be fitted.
    return first_folds(groups) or first_folds(alone)


@dataclass(frozen=True)
class Validation:
    """Cross-validation of one decision rule on fixed folds."""

    folds: Sequence[Fold]
    labels: Integers
    rule: Rule = RULES["svm"]

    def among(self, rows: Integers) -> Validation:
        """Return the same validation on only these images."""
        square = np.ix_(rows, rows)
        folds = [Fold(it.held_out[rows], [gram[square] for gram in it.grams]) for it in self.folds]
        return Validation(folds, np.unique_inverse(self.labels[rows]).inverse_indices, self.rule)

    def search_weights(self, cost: float) -> Floats:
        """Start from equal weights, and change one block's at a time while that clearly helps."""
        blocks = len(self.folds[0].grams)
        best = self.best_cost(np.ones(blocks), [cost])
        for block in range(blocks if blocks > 2 else 1):  # Of two, only the ratio matters.
            factors = np.where(np.arange(blocks) == block, np.c_[list(_WEIGHT_FACTORS)], 1)
            trials = [self.best_cost(it, [cost]) for it in factors * best.weights if it.any()]
            trial = min(trials, key=lambda choice: choice.log_loss)
            best = trial if trial.log_loss < best.log_loss * (1 - _LEAST_GAIN) else best
        return np.array(best.weights)

    def best_cost(self, weights: Floats, costs: Sequence[float]) -> Choice:
        """Try rising costs, which take ever longer, until the loss no longer falls."""
        shares, costs = tuple((weights / weights.sum()).tolist()), sorted(costs)
        truth = np.concatenate([self.labels[fold.held_out] for fold in self.folds])
        by_cost = zip(*(self._decide(fold, shares, costs) for fold in self.folds), strict=True)
        choices = []
        for cost, parts in zip(costs, map(np.concatenate, by_cost), strict=True):
            choices.append(Choice.judged(shares, cost, parts, truth, np.bincount(self.labels)))
            *earlier, loss = (it.log_loss for it in choices)
            # Far below 1, a cost can be too small to make any difference yet.
            factor = 1 - _LEAST_FALL if cost > 1 else 1 + _LEAST_GAIN
            if earlier and loss > factor * min(earlier):
                break
        return min(choices, key=lambda choice: choice.log_loss)

    def _decide(
        self, fold: Fold, shares: Sequence[float], costs: Sequence[float]
    ) -> Iterator[Floats]:
        gram = mix(fold.grams, shares)
        queries = gram[fold.held_out].astype(np.float64)  # as `decide` would, for every cost
        deciders = self.rule.fit(gram, self.labels, costs, ~fold.held_out)
        return (it.decide(queries) for it in deciders)


def mix(matrices: Sequence[Floats], weights: Sequence[float]) -> Floats:
    """Return the weighted sum of kernel matrices."""
    mixed = matrices[0] * weights[0]
    for matrix, weight in zip(matrices[1:], weights[1:], strict=True):
        mixed += matrix * weight
    return mixed
