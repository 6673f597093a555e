import numpy as np
from sklearn.decomposition import PCA

from bowdist.reduction.pca import Pca


def test_the_components_are_those_of_scikit_learn(random):
    rows, other = random.random((40, 300), "f4"), random.random((40, 2), "f4")
    fitted = np.arange(40) < 30
    project, (projected, untouched) = Pca(size=6).fit([rows, other], 1, fitted)
    expected = PCA(6, svd_solver="full").fit(rows[fitted]).transform(rows)
    np.testing.assert_allclose(projected * np.sign(projected[0] * expected[0]), expected, atol=2e-3)
    np.testing.assert_allclose(project([rows[35:], other[35:]])[0], projected[35:], atol=1e-3)
    assert untouched is other


def test_there_are_fewer_components_than_images(random):
    _, (projected,) = Pca(size=99).fit([random.random((8, 50), "f4")], 1, np.ones(8, bool))
    assert projected.shape == (8, 7)
