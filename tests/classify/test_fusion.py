import numpy as np
import pytest

from bowdist.classify.kernels import BlockKernel
from bowdist.classify.lrff import LrffKernel
from bowdist.classify.mkl import learn_weights
from bowdist.classify.svm import fit_machines
from bowdist.classify.validation import mix


@pytest.fixture
def labels():
    return np.arange(60) % 3


def draw(random, labels, signal):
    return random.poisson(2 + signal * (np.arange(12) % 3 == labels[:, None])).astype("f4")


def test_lrff_is_its_formula(random, labels):
    vectors = draw(random, labels, 2)
    kernel, gram = LrffKernel.fit(vectors, labels, np.arange(60), np.arange(60) < 45)
    probabilities, weights = kernel.support_probabilities, np.abs(kernel.regressions.weights)
    minima = np.minimum(vectors[:, None], vectors)
    raw = np.einsum("xc,yc,cd,xyd->xy", probabilities, probabilities, weights, minima)
    np.testing.assert_allclose(gram, kernel.standard.apply(raw), atol=1e-4)
    np.testing.assert_allclose(kernel(vectors[45:]), gram[45:], atol=1e-4)


def test_lrff_gives_training_images_no_sight_of_their_own_label(random, labels):
    kernel, _ = LrffKernel.fit(
        random.random((60, 200), "f4"), labels, np.arange(60), np.ones(60, bool)
    )
    assert (kernel.regressions.probabilities(kernel.support).argmax(axis=1) == labels).mean() > 0.9
    assert (kernel.support_probabilities.argmax(axis=1) == labels).mean() < 0.55


def test_lrff_learns_from_two_images_of_each_class(random):
    labels = np.arange(104) % 2
    vectors = draw(random, labels, 9)
    kernel, gram = LrffKernel.fit(vectors[:4], labels[:4], np.arange(4), np.ones(4, bool))
    (machines,) = fit_machines(gram, labels[:4], [3])
    assert (machines.decide(kernel(vectors[4:])).argmax(axis=1) == labels[4:]).mean() > 0.9


def test_mkl_finds_the_weights_of_least_objective(random, labels):
    grams = [BlockKernel.fit("chi2", draw(random, labels, signal))[1] for signal in (4, 0)]

    def objective(weights):
        gram = mix(grams, weights)
        (machines,) = fit_machines(gram, labels, [3])
        signed = machines.coefficients
        return np.abs(signed).sum() - np.vdot(signed @ gram, signed) / 2

    learned = learn_weights(grams, labels, 3)
    least = min(objective([share, 1 - share]) for share in np.linspace(0, 1, 21).tolist())
    assert learned.sum() == pytest.approx(1)
    assert objective(learned.tolist()) < 1.005 * least < objective([0.5, 0.5])
