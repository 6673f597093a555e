"""The blocks' weights that do best when each training image is left out in turn.

Kernel ridge regression stands in for the SVM, since one inverse gives all its left-out predictions
and the slope of their log loss. That holds out thousands of images, as weighing many blocks needs.
"""

from collections.abc import Sequence

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.classify.calibration import balanced_shares, log_softmax
from bowdist.classify.validation import evenly_by_class, mix
from bowdist.pairwise import centre

_MOST_IMAGES = 2500
_RIDGE = 0.01
_PRIOR = 0.5  # the pull of the weights' logarithms towards equal, in images
_MOST_STEPS = 12
_LEAST_WEIGHT = 0.01  # of the largest; a block with less is left out of the classifier


def weigh_by_leaving_out(grams: Sequence[Floats], labels: Integers) -> Floats:
    """Return a weight for each block's kernel matrix, by least leave-one-out log loss."""
    from scipy.optimize import minimize  # Slow to import, and only training needs it.

    weights = np.zeros(len(grams))
    telling = [index for index, gram in enumerate(grams) if gram.any()]
    if len(telling) < 2:
        weights[telling or 0] = 1
        return weights
    rows = evenly_by_class(labels, np.random.default_rng(0).permutation(len(labels)), _MOST_IMAGES)
    centred = [centre(grams[index][np.ix_(rows, rows)]) for index in telling]
    start, options = np.r_[2.5, np.zeros(len(telling))], {"maxiter": _MOST_STEPS}
    best = minimize(
        left_out_loss, start, (centred, labels[rows]), "L-BFGS-B", jac=True, options=options
    )
    weights[telling] = _shares(best.x[1:])
    return np.where(weights < _LEAST_WEIGHT * weights.max(), 0, weights)


def left_out_loss(
    logarithms: Floats, grams: Sequence[Floats], labels: Integers
) -> tuple[float, Floats]:
    """Return the loss and its gradient, at the logarithms of inverse temperature and weights."""
    inverse_temperature, weights = float(np.exp(min(logarithms[0], 5))), _shares(logarithms[1:])
    members = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
    targets, counts = members - members.mean(axis=0), balanced_shares(labels) * len(labels)
    inverse = _inverse(mix(grams, weights.tolist()) + 1)  # The 1 gives an intercept.
    coefficients, diagonal = inverse @ targets, inverse.diagonal()[:, None]
    predictions = targets - coefficients / diagonal
    scores = log_softmax(inverse_temperature * predictions)
    loss = -counts @ (members * scores).sum(axis=1) + _PRIOR * logarithms[1:] @ logarithms[1:] / 2

    errors = np.exp(scores) - members
    by_prediction = (inverse_temperature * errors * counts[:, None]).astype(np.float32)
    by_diagonal = (by_prediction * coefficients / diagonal**2).sum(axis=1)
    through_coefficients = inverse @ (by_prediction / diagonal) @ coefficients.T
    by_gram = through_coefficients - inverse * by_diagonal @ inverse
    by_weight = np.array([np.vdot(by_gram, gram) for gram in grams])
    by_logarithm = weights * (by_weight - weights @ by_weight) + _PRIOR * logarithms[1:]
    return float(loss), np.r_[(by_prediction * predictions).sum(), by_logarithm]


def _shares(logarithms: Floats) -> Floats:
    shares: Floats = np.exp(log_softmax(logarithms[None])[0])
    return shares


def _inverse(gram: Floats) -> Floats:
    from scipy.linalg import inv

    gram[np.diag_indices_from(gram)] += _RIDGE
    inverse: Floats = inv(gram, overwrite_a=True, check_finite=False)
    return inverse
