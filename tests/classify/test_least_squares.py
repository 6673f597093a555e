import numpy as np
from sklearn.linear_model import RidgeClassifier

from bowdist.classify.least_squares import RIDGE, fit_least_squares


def test_the_machines_are_ridge_regressions_on_the_fitted_images(random):
    labels, fitted, costs = np.arange(90) % 4, random.random(90) < 0.7, (0.01, 3)
    rows = random.normal(2, 1, (90, 120)) + np.eye(4, 120)[labels]
    gram = rows @ rows.T - 400  # A standardised kernel is shifted, which must change nothing.
    for cost, machines in zip(costs, fit_least_squares(gram, labels, costs, fitted), strict=True):
        reference = RidgeClassifier(RIDGE / cost).fit(rows[fitted], labels[fitted])
        assert np.array_equal(machines.support, np.flatnonzero(fitted))
        expected = reference.decision_function(rows)
        np.testing.assert_allclose(machines.decide(gram), expected, atol=1e-4)
