"""Predictions for each group of images when it is left out, and the blocks' weights that do best.

Kernel ridge regression stands in for the SVM, since one inverse gives all its left-out predictions
and the slope of their log loss. That holds out thousands of images, as weighing many blocks needs.
"""

from collections.abc import Sequence

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.classify.calibration import balanced_shares, log_softmax
from bowdist.classify.validation import evenly_by_class, mix
from bowdist.pairwise import centre

_MOST_IMAGES, _IMAGES_PER_BLOCK, _IMAGES_PER_CLASS = 1500, 500, 8
_RIDGE = 0.01
_PRIOR = 0.5  # the pull of the weights' logarithms towards equal, in images
_STOP = {"maxiter": 12, "ftol": 1e-4}  # Smaller gains are lost in the rounding of float32.
_LEAST_WEIGHT = 0.01  # of the largest; a block with less is left out of the classifier


def predict_left_out(gram: Floats, labels: Integers, groups: Integers, ridge: float) -> Floats:
    """Return each image's (classes,) decision values, by a regression fitted without its group."""
    targets, inverse = _targets(labels), _inverse(gram, ridge)
    predictions: Floats = targets - _solve_by_group(inverse, _members(groups), inverse @ targets)
    return predictions


def weigh_by_leaving_out(grams: Sequence[Floats], labels: Integers, groups: Integers) -> Floats:
    """Return a weight for each block's kernel matrix, by least leave-one-out log loss."""
    from scipy.optimize import minimize  # Slow to import, and only training needs it.

    weights = np.zeros(len(grams))
    telling = [index for index, gram in enumerate(grams) if gram.any()]
    if len(telling) < 2:
        weights[telling or 0] = 1
        return weights
    # The time grows with the cube of the images, and few weights need few.
    enough = max(_IMAGES_PER_BLOCK * len(grams), _IMAGES_PER_CLASS * (int(labels.max()) + 1))
    ranks = np.random.default_rng(0).permutation(len(labels))
    rows = evenly_by_class(labels, ranks, min(enough, _MOST_IMAGES))
    centred = [centre(grams[index][np.ix_(rows, rows)]) for index in telling]
    start, given = np.r_[2.5, np.zeros(len(telling))], (centred, labels[rows], groups[rows])
    best = minimize(left_out_loss, start, given, "L-BFGS-B", jac=True, options=_STOP)
    weights[telling] = _shares(best.x[1:])
    return np.where(weights < _LEAST_WEIGHT * weights.max(), 0, weights)


def left_out_loss(
    logarithms: Floats, grams: Sequence[Floats], labels: Integers, groups: Integers
) -> tuple[float, Floats]:
    """Return the loss and its gradient, at the logarithms of inverse temperature and weights."""
    inverse_temperature, weights = float(np.exp(min(logarithms[0], 5))), _shares(logarithms[1:])
    truth = labels[:, None] == np.arange(labels.max() + 1)
    targets, counts = _targets(labels), balanced_shares(labels) * len(labels)
    inverse, members = _inverse(mix(grams, weights.tolist()), _RIDGE), _members(groups)
    coefficients = inverse @ targets
    residuals = _solve_by_group(inverse, members, coefficients)
    predictions = targets - residuals
    scores = log_softmax(inverse_temperature * predictions)
    loss = -counts @ (truth * scores).sum(axis=1) + _PRIOR * logarithms[1:] @ logarithms[1:] / 2

    errors = np.exp(scores) - truth
    by_prediction = (inverse_temperature * errors * counts[:, None]).astype(np.float32)
    by_coefficient = _solve_by_group(inverse, members, by_prediction)
    through_groups = inverse * (by_coefficient * residuals).sum(axis=1)
    for rows in members:
        through_groups[:, rows] = inverse[:, rows] @ (by_coefficient[rows] @ residuals[rows].T)
    by_gram = inverse @ by_coefficient @ coefficients.T - through_groups @ inverse
    by_weight = np.array([np.vdot(by_gram, gram) for gram in grams])
    by_logarithm = weights * (by_weight - weights @ by_weight) + _PRIOR * logarithms[1:]
    return float(loss), np.r_[(by_prediction * predictions).sum(), by_logarithm]


def _shares(logarithms: Floats) -> Floats:
    shares: Floats = np.exp(log_softmax(logarithms[None])[0])
    return shares


def _targets(labels: Integers) -> Floats:
    truth = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
    targets: Floats = truth - truth.mean(axis=0)
    return targets


def _members(groups: Integers) -> list[Integers]:
    """List the rows of each group that has several."""
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return [it for it in parts if len(it) > 1]


def _solve_by_group(inverse: Floats, members: Sequence[Integers], values: Floats) -> Floats:
    """Divide by the part of a matrix that lies within the groups."""
    solution: Floats = values / inverse.diagonal()[:, None]
    for rows in members:
        solution[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], values[rows])
    return solution


def _inverse(gram: Floats, ridge: float) -> Floats:
    from scipy.linalg import inv

    gram = gram + 1  # which gives an intercept
    gram[np.diag_indices_from(gram)] += ridge
    inverse: Floats = inv(gram, overwrite_a=True, check_finite=False)
    return inverse
