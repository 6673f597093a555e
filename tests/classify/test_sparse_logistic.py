import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from bowdist.classify.sparse_logistic import fit_sparse


@pytest.mark.parametrize(("lasso", "ridge"), [(2, 5), (4, 200)])
def test_the_weights_are_scikit_learns(random, lasso, ridge):
    vectors = random.normal(size=(90, 40)) + random.normal(size=(90, 1))
    signs = np.sign(vectors[:, :3].T + random.normal(size=(3, 90)))
    signs[1, :30] = 0
    fitted = fit_sparse(vectors.astype("f4"), signs.astype("f4"), lasso, ridge)
    options = {"solver": "saga", "fit_intercept": False, "tol": 1e-7, "max_iter": 10_000}
    for weights, own in zip(fitted, signs, strict=True):
        net = LogisticRegression(alpha=lasso + ridge, l1_ratio=lasso / (lasso + ridge), **options)
        expected = net.fit(vectors[own != 0], own[own != 0]).coef_[0]
        np.testing.assert_allclose(weights, expected, atol=0.03 * np.abs(expected).max())
    assert 0 < np.count_nonzero(fitted) < fitted.size


def test_vectors_of_zeros_get_no_weights():
    assert not fit_sparse(np.zeros((4, 3), "f4"), np.ones((2, 4), "f4"), 1, 1).any()
