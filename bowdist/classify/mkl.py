"""Multiple kernel learning, after Gehler and Nowozin (2009), as recalled.

The kernels' weights lie on the simplex. An SVM fit alternates with the update
`beta_m <- beta_m sqrt(sum over classes of a' K_m a)`, which never raises the SVMs' objective.
"""

from collections.abc import Sequence

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.classify.svm import fit_machines
from bowdist.classify.validation import mix
from bowdist.errors import warn_unconverged

_MOST_ROUNDS = 20
_TOLERANCE = 0.002


def learn_weights(grams: Sequence[Floats], labels: Integers, cost: float) -> Floats:
    """Return a weight for each kernel matrix. The weights sum to 1."""
    weights = np.full(len(grams), 1 / len(grams))
    for _ in range(_MOST_ROUNDS):
        (machines,) = fit_machines(mix(grams, weights.tolist()), labels, [cost])
        signed = machines.coefficients
        norms = weights * np.sqrt(np.maximum([np.vdot(signed @ it, signed) for it in grams], 1e-30))
        weights, previous = norms / norms.sum(), weights
        if np.abs(weights - previous).max() < _TOLERANCE:
            break
    else:
        warn_unconverged("multiple kernel learning", f"{_MOST_ROUNDS} rounds")
    return weights
