"""The least-squares SVM of Suykens and Vandewalle (1999), which is kernel ridge regression to ±1.

Every image is a support vector. That costs nothing where they add up to one hyperplane a class.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.classify.svm import Machines

RIDGE = 0.1  # at a cost of 1, so that the SVM's range of costs suits this too


def fit_least_squares(
    gram: Floats, labels: Integers, costs: Sequence[float], fitted: Array
) -> Iterator[Machines]:
    """Yield machines for each cost, from the images where `fitted` is true."""
    from scipy.linalg import lu_factor, lu_solve  # Slow to import, and only training needs it.

    rows, classes = np.flatnonzero(fitted), int(labels.max()) + 1
    # The last unknown is the intercept, and the last equation makes the coefficients sum to 0.
    targets = np.pad(np.where(labels[rows, None] == np.arange(classes), 1.0, -1), ((0, 1), (0, 0)))
    system, diagonal = np.empty((len(targets),) * 2), np.diag_indices(len(rows))
    for cost in costs:
        system[:-1, :-1], system[-1], system[:, -1] = gram[np.ix_(rows, rows)], 1, 1
        system[diagonal] += RIDGE / cost
        system[-1, -1] = 0
        solution = lu_solve(lu_factor(system.T, overwrite_a=True), targets)
        coefficients = np.zeros((classes, len(labels)), np.float32)
        coefficients[:, rows] = solution[:-1].T
        yield Machines(coefficients, solution[-1].copy())
