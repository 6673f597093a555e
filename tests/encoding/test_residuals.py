from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from bowdist.codebook.basis import Basis, scatter
from bowdist.codebook.learned import Bag, Codebook
from bowdist.codebook.mixture import Gaussians, Mixture
from bowdist.codebook.shortlists import Shortlists
from bowdist.codebook.spec import CodebookSpec
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.kinds.pyramid import Pyramid
from bowdist.encoding.residuals import (
    MASS_POWER,
    TEMPERATURE,
    TYPICAL_VALUE,
    ResidualPooling,
)
from bowdist.encoding.weighting import PatchWeights

COMPONENTS, DIMENSIONS = 5, 6


@pytest.fixture
def rows(random):
    return random.integers(0, 60, (1000, 9), np.uint8)


@pytest.fixture
def fitted(rows):
    basis = Basis.of_scatter(scatter(rows), DIMENSIONS)
    reference = GaussianMixture(COMPONENTS, covariance_type="diag", random_state=0)
    reference.fit(basis(rows).astype(float))
    return basis, Mixture(reference.weights_, reference.means_, reference.covariances_), reference


def fisher_by_component(points, reference):
    """scikit-image's values, which start with the priors' and negate the deviations'."""
    by_mean, by_deviation = fisher_vector(points, reference)[COMPONENTS:].reshape(2, COMPONENTS, -1)
    return np.hstack([by_mean, -by_deviation])


def test_fisher_gradients_are_those_of_scikit_image(rows, fitted):
    basis, mixture, reference = fitted
    pooling = ResidualPooling(Gaussians(basis, mixture, False), np.ones((1, 1), "f4"), (1,), 1)
    (found,) = pooling(
        rows[:500] - rows[:500] // 6, np.zeros(500, "u2"), np.full(500, 1 / 500, "f4")
    )
    squares = found.reshape(COMPONENTS, -1) * np.abs(found.reshape(COMPONENTS, -1), dtype=float)
    expected = fisher_by_component(basis(rows[:500] - rows[:500] // 6), reference)
    shares = (it / abs(it).sum(axis=1, keepdims=True) for it in (squares, expected))
    np.testing.assert_allclose(*shares, rtol=0.08, atol=0.004)  # They are rounded to bytes.


def test_a_descriptor_is_shared_among_the_gaussians_on_its_guides_list(rows, fitted, random):
    basis, mixture, reference = fitted
    guides, listed = rows[:4], np.eye(4, COMPONENTS, dtype=bool) | (random.random((4, 5)) < 0.4)
    nearest = ((rows[:, None] * 1.0 - guides) ** 2).sum(axis=2).argmin(axis=1)
    logits = reference._estimate_weighted_log_prob(points := basis(rows))
    posteriors = softmax(np.where(listed[nearest], logits, -np.inf), axis=1)
    found = Gaussians(basis, mixture, False, Shortlists(guides, listed)).total(rows)
    np.testing.assert_allclose(found.masses[0], posteriors.sum(axis=0), atol=0.2)
    expected = posteriors.T @ np.hstack([points, points**2])
    np.testing.assert_allclose(found.sums[0], expected, rtol=0.005, atol=5)


@pytest.mark.parametrize("hard", [False, True])
def test_each_cell_is_its_own_normalised_vector(rows, fitted, random, hard):
    basis, mixture, reference = fitted
    encoding, positions = Pyramid(levels=1), random.integers(0, (256, 256, 1, 1), (1000, 4), "u1")
    spec = CodebookSpec(cues={"sift": 1}, residuals="vlad" if hard else "fisher")
    codebook = Codebook(spec, Gaussians(basis, mixture, hard))
    pooling = encoding.pooling(codebook, encoding.membership(None))
    assert pooling.membership.dtype == np.float32, "or some bytes are rounded otherwise"
    encoder = Encoder(encoding, {"main": PatchWeights(0, 1, (1,))}, (pooling,))
    whole, cells = encoder.encode([{"main": Bag(positions, {}, {"feature": rows})}])

    top_right = (positions[:, 0] >= 128) & (positions[:, 1] < 128)
    for found, points in ((whole, basis(rows)), (cells.reshape(4, -1)[1], basis(rows[top_right]))):
        posteriors = softmax(reference._estimate_weighted_log_prob(points) / TEMPERATURE, axis=1)
        posteriors = np.eye(COMPONENTS)[posteriors.argmax(axis=1)] if hard else posteriors
        offsets = points[:, None] - mixture.means
        scaled = offsets / np.sqrt(mixture.variances)
        terms = offsets if hard else np.dstack([scaled, (scaled**2 - 1) / np.sqrt(2)])
        values = (posteriors[..., None] * terms).sum(axis=0)
        expected = np.sign(values) * np.sqrt(abs(values) / abs(values).sum(axis=1, keepdims=True))
        expected *= (posteriors.sum(axis=0) / mixture.priors)[:, None] ** MASS_POWER
        expected *= TYPICAL_VALUE / np.sqrt((expected**2).mean())
        assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.99
        assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.01)


def test_light_patches_are_sampled_and_the_rest_all_count(rows, fitted):
    gaussians, contexts = Gaussians(*fitted[:2], False), np.zeros(1000, "u2")
    weights = np.where(np.arange(1000) < 500, 15, 1).astype("f4")  # whose mean is 8
    whole = ResidualPooling(gaussians, np.ones((1, 1), "f4"), (1,))
    chosen = np.r_[:500, 501:1000:4]
    expected = whole(rows[chosen], contexts[chosen], weights[chosen].clip(4))
    found = replace(whole, least_weight=0.5)(rows, contexts, weights)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("components", [5, 64, 150])
def test_gaussians_far_less_likely_than_the_best_get_nothing(rows, fitted, random, components):
    points = (basis := fitted[0])(rows)
    means = points[random.choice(len(points), components, replace=False)].astype(float)
    mixture = Mixture(np.full(components, 1 / components), means, 0 * means + points.var(axis=0))
    logits = -((points[:, None] - means) ** 2 / mixture.variances).sum(axis=2) / 2
    is_near = logits >= logits.max(axis=1, keepdims=True) - 2
    expected = softmax(np.where(is_near, logits, -np.inf), axis=1)
    each, weights = np.arange(len(rows), dtype="u2"), np.ones(len(rows), "f4")
    found = Gaussians(basis, mixture, False).moments(rows, each, weights, len(rows), -2)
    assert 1.1 < is_near.sum(axis=1).mean() < components
    assert np.isclose(found.masses, expected, atol=1e-3).all(axis=1).mean() > 0.99
