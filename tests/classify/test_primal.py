import numpy as np
import pytest
from sklearn.svm import LinearSVC

from bowdist.classify import primal
from bowdist.classify.feature_maps import fit_map
from bowdist.classify.kernels import BlockKernel
from bowdist.classify.primal import Coordinates, Terms


@pytest.mark.parametrize("classes", [2, 20])
def test_the_machines_are_those_of_liblinear(random, monkeypatch, classes):
    monkeypatch.setattr(primal, "TOLERANCE", 1e-6)
    labels = np.arange(400) % classes
    features = (random.normal(5, 1, (400, 30)) + 3 * np.eye(classes, 30)[labels]).astype("f4")
    coordinates = Coordinates(features.mean(axis=0), random.uniform(0.1, 0.3, 30).astype("f4"))

    def total(*planes):
        first, second = (Terms.of(features[it], labels[it], *planes) for it in np.s_[:99, 99:])
        return first + second

    normals, intercepts = coordinates.hyperplanes(
        coordinates.solve(total, 2, coordinates.start(classes))
    )
    seen = (features - coordinates.means) * coordinates.scales
    for label in range(classes):
        reference = LinearSVC(C=2, tol=1e-8, dual=False).fit(seen, labels == label)
        found = features @ normals[label] + intercepts[label]
        np.testing.assert_allclose(found, reference.decision_function(seen), atol=0.02)


@pytest.mark.parametrize("kernel", ["intersection", "chi2", "rbf", "linear"])
def test_mapped_features_have_the_products_of_their_kernel(random, kernel):
    rates = random.gamma(0.7, 2, (6, 200))[np.arange(330) % 6]
    rates[:, :5] = 0
    rows = np.sqrt(random.poisson(rates)).astype("f4")
    feature_map, exact = fit_map(kernel, rows[:300]), BlockKernel.fit(kernel, rows[:300])[0]
    features = feature_map.expand(feature_map.pack(rows)) * feature_map.scales
    products = features[300:] @ features[:300].T
    assert np.corrcoef(products.ravel(), exact(rows[300:]).ravel())[0, 1] > 0.995
