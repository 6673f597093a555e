import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture

from bowdist.codebook.basis import Basis, scatter
from bowdist.codebook.em import Em
from bowdist.codebook.incremental import BATCHES
from bowdist.codebook.kmeans import seed_centres


@pytest.fixture
def rows(random):
    means, spreads = random.integers(40, 90, (6, 10)), random.uniform(3, 9, (6, 10))
    blobs = random.integers(6, size=5000)
    return random.normal(means[blobs], spreads[blobs]).clip(0, 127).astype(np.uint8)


def fit(rows, components, hard=False, parts=1, seeds=None):
    random = np.random.default_rng(0)
    basis = Basis.of_scatter(sum(map(scatter, np.array_split(rows, parts))), 7)
    state = Em(
        basis, seed_centres(rows, components, random) if seeds is None else seeds, hard, random
    )
    while not state.has_converged:
        for batch in range(BATCHES):
            state.step(batch, map(state.model.total, np.array_split(rows[batch::BATCHES], parts)))
    return state.model


def test_the_basis_projects_as_scikit_learn_does(rows):
    points, expected = Basis.of_scatter(scatter(rows), 4)(rows), PCA(4).fit_transform(rows)
    assert np.abs(points * np.sign((points * expected).sum(axis=0)) - expected).max() < 0.9


@pytest.mark.parametrize("width", [3, 24, 152])
@pytest.mark.parametrize("count", [0, 1, 13])
@pytest.mark.parametrize("is_narrow", [True, False])
def test_a_projection_is_exact(random, width, count, is_narrow):
    largest = min(127, int(255 / width**0.5)) if is_narrow else 255
    basis = Basis.of_scatter(scatter(random.integers(0, largest, (400, width), np.uint8)), 19)
    rows = random.integers(largest - 1, largest + 1, (count, width), np.uint8)
    expected = (rows.astype(float) @ basis.axes - basis.origin) / basis.steps
    np.testing.assert_allclose(basis(rows), expected, atol=0.5001)


def test_the_mixture_is_as_likely_as_that_of_scikit_learn(rows):
    model = fit(rows, 20)
    reference = GaussianMixture(20, covariance_type="diag", random_state=0).fit(model.basis(rows))
    likelihood = model.total(rows).log_likelihood / len(rows)
    assert likelihood == pytest.approx(reference.score(model.basis(rows)), abs=0.1)


def test_a_hard_mixture_is_k_means(rows):
    model = fit(rows, 20, hard=True)
    points = model.basis(rows)
    distances = ((points[:, None] - model.mixture.means) ** 2).sum(axis=2)
    assert distances.min(axis=1).sum() < 1.05 * KMeans(20, random_state=0).fit(points).inertia_
    counts = np.bincount(distances.argmin(axis=1))
    assert model.total(rows).masses[0] == pytest.approx(counts, abs=1)


def test_the_mixture_is_the_same_however_the_sample_is_divided(rows):
    whole, divided = fit(rows, 20).mixture, fit(rows, 20, parts=7).mixture
    assert np.array_equal(whole.means, divided.means)
    assert np.array_equal(whole.variances, divided.variances)


@pytest.mark.parametrize("hard", [False, True])
def test_empty_components_are_refilled(rows, hard):
    seeds = np.vstack([rows[:3], np.zeros((3, 10), np.uint8)])
    assert fit(rows, 6, hard, seeds=seeds).total(rows).masses.min() > 20


def test_identical_descriptors_give_a_finite_mixture():
    model = fit(np.zeros((50, 10), np.uint8), 4)
    assert model.total(np.full((9, 10), 127, np.uint8)).masses.sum() == pytest.approx(9, abs=0.01)
