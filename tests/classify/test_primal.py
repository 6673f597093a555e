from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from bowdist.classify.feature_maps import Steps, fit_map
from bowdist.classify.hinge import Planes, Terms
from bowdist.classify.kernels import BlockKernel
from bowdist.classify.primal import Coordinates


def as_bytes(values):
    return np.rint(values).clip(-127, 127).astype(np.int8)


@pytest.mark.parametrize("classes", [2, 20])
def test_the_machines_are_those_of_liblinear(random, classes):
    labels = np.arange(400) % classes
    features = as_bytes(random.normal(50, 10, (400, 30)) + 30 * np.eye(classes, 30)[labels])
    coordinates = Coordinates.fit(features[:100], np.split(random.uniform(1, 3, 30), 2), [0.3, 0.7])
    tiles = [(features[it], labels[it]) for it in np.s_[:99, 99:]]
    point = coordinates.solve(lambda it: it.add_up(tiles), 2, coordinates.start(classes), 2e-6)
    normals, intercepts = coordinates.hyperplanes(point)
    seen = (features - coordinates.means) * coordinates.scales
    assert seen[:100, :15].var(axis=0).sum() == pytest.approx(0.3, 1e-3)
    for label in range(classes):
        reference = LinearSVC(C=2, tol=1e-8, dual=False).fit(seen, labels == label)
        found = features @ normals[label] + intercepts[label]
        np.testing.assert_allclose(found, reference.decision_function(seen), atol=0.02, rtol=0.01)


@pytest.mark.filterwarnings("ignore:the linear SVM stopped")
def test_the_covariance_saves_most_of_the_passes(random):
    labels, axes = np.arange(3000) % 5, random.normal(size=(60, 200))
    factors = random.normal(size=(3000, 60)) + random.normal(0, 0.3, (5, 60))[labels]
    features = as_bytes(factors * 25 / np.arange(1, 61) @ axes + random.normal(size=(3000, 200)))
    fitted = Coordinates.fit(features[:500], [np.ones(200)], [1])

    def passes(coordinates):
        sums = []

        def total(planes):
            sums.append(planes.add_up([(features, labels)]))
            return sums[-1]

        coordinates.solve(total, 10, coordinates.start(5), 1e-4)
        return len(sums)

    assert 2 * passes(fitted) < passes(replace(fitted, variances=np.ones_like(fitted.variances)))


@pytest.mark.parametrize(("intercept", "size"), [(-1.5, 0.2), (0, 1), (3, 30)])
def test_sums_are_near_the_plain_ones_and_the_same_however_the_images_are_divided(
    random, intercept, size
):
    """The cases have few images short of the margin, many, and sums too large for float32."""
    features = as_bytes(random.normal(0, 60, (1100, 2500)))
    labels, intercepts = random.integers(-3, 40, 1100), np.full(30, intercept, "f4")
    normals = random.normal(0, size / 3000, (30, 2500)).astype("f4")
    planes = Planes.of(normals, intercepts)
    whole = planes.add_up([(features, labels)])
    parts = np.split(random.permutation(1100), [1, 8, 500])
    assert np.array_equal(sum(planes.add_up([(features[it], labels[it])]) for it in parts), whole)

    signs = np.where(labels[:, None] == np.arange(30), 1, -1)
    shortfalls = (1 - signs * (features @ normals.T + intercepts)).clip(0)
    slopes = -2 * signs * shortfalls
    plain = (shortfalls**2).sum(0), slopes.T @ features, slopes.sum(0), (shortfalls > 0).sum(0)
    for found, expected in zip(Terms.of_sums(whole), plain, strict=True):
        assert np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)


def test_a_values_features_say_how_much_of_each_step_lies_below_it(random):
    rows = np.sqrt(random.poisson(2, (40, 37))).astype("f4")
    steps = Steps.fit(rows[:30])
    lows, rises = steps.knots[:-1], np.diff(steps.knots, axis=0)
    codes = np.rint(85 * ((rows[:, None] - lows) / np.maximum(rises, 1e-12)).clip(0, 1).sum(axis=1))
    expected = (codes[:, None] - np.c_[[0, 85, 170]]).clip(0, 85).reshape(40, -1)
    assert np.array_equal(steps.expand(steps.pack(rows)), expected)


@pytest.mark.parametrize("kernel", ["intersection", "chi2", "rbf", "linear"])
def test_mapped_features_have_the_products_of_their_kernel(random, kernel):
    rates = random.gamma(0.7, 2, (6, 200))[np.arange(330) % 6]
    rates[:, :5] = 0
    rows = np.sqrt(random.poisson(rates)).astype("f4")
    feature_map, exact = fit_map(kernel, rows[:300]), BlockKernel.fit(kernel, rows[:300])[0]
    features = feature_map.expand(feature_map.pack(rows)) * feature_map.scales
    products = features[300:] @ features[:300].T
    assert np.corrcoef(products.ravel(), exact(rows[300:]).ravel())[0, 1] > 0.995
