"""Choosing C and the blocks' weights on training images that are held out in turn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.classify.calibration import calibrate
from bowdist.classify.svm import fit_machines

FOLDS = 4
ENOUGH_HELD_OUT = 500

_WEIGHT_FACTORS = (0.0, 0.25, 0.5, 2.0, 4.0)
_LEAST_GAIN = 0.01  # of the loss; less is noise, and equal weights are the safer guess


@dataclass(frozen=True)
class Fold:
    """Each block's kernel matrix on all training images, from an encoder blind to `held_out`."""

    held_out: Array
    grams: Sequence[Floats]


@dataclass(frozen=True)
class Choice:
    """Settings, and how they did on the held-out images."""

    weights: tuple[float, ...]
    cost: float
    sharpness: float
    log_loss: float
    accuracy: float


def hold_out(labels: Integers, lots: Integers) -> list[Array]:
    """Masks of stratified folds, in the order of `lots`; no more folds than a choice needs."""
    folds = np.empty(len(labels), int)
    folds[np.lexsort((lots, labels))] = np.arange(len(labels)) % FOLDS
    needed = min(FOLDS, math.ceil(ENOUGH_HELD_OUT * FOLDS / len(labels)))
    return [folds == fold for fold in range(needed)]


def choose(folds: Sequence[Fold], labels: Integers, costs: Sequence[float]) -> Choice:
    """Change one block's weight at a time at the middle cost, and then choose the cost."""
    blocks, middle = len(folds[0].grams), [sorted(costs)[len(costs) // 2]]
    weights = np.ones(blocks)
    if blocks > 1:
        best = try_costs(folds, labels, weights, middle)
        # Of two blocks, only the ratio matters.
        for block in range(blocks if blocks > 2 else 1):
            start = np.array(best.weights)
            for factor in _WEIGHT_FACTORS:
                weights = start * np.where(np.arange(blocks) == block, factor, 1)
                if weights.any():
                    trial = try_costs(folds, labels, weights, middle)
                    best = trial if trial.log_loss < best.log_loss * (1 - _LEAST_GAIN) else best
        weights = np.array(best.weights)
    return try_costs(folds, labels, weights, costs)


def try_costs(
    folds: Sequence[Fold], labels: Integers, weights: Floats, costs: Sequence[float]
) -> Choice:
    """The best of `costs` with these weights."""
    shares, costs = tuple((weights / weights.sum()).tolist()), sorted(costs)
    decisions = []
    for fold in folds:
        gram = mix(fold.grams, shares)
        fits = fit_machines(gram, labels, costs, ~fold.held_out)
        decisions.append([machines.decide(gram[fold.held_out]) for machines in fits])
    truth = np.concatenate([labels[fold.held_out] for fold in folds])
    choices = []
    for cost, values in zip(costs, np.concatenate(decisions, axis=1), strict=True):
        accuracy = float((values.argmax(axis=1) == truth).mean())
        choices.append(Choice(shares, cost, *calibrate(values, truth), accuracy))
    return min(choices, key=lambda choice: choice.log_loss)


def mix(matrices: Sequence[Floats], weights: Sequence[float]) -> Floats:
    mixed = matrices[0] * weights[0]
    for matrix, weight in zip(matrices[1:], weights[1:], strict=True):
        mixed += matrix * weight
    return mixed
