import numpy as np
import pytest
from sklearn.metrics import pairwise

from bowdist.classify.kernels import BlockKernel, prepare_blocks
from bowdist.classify.pairwise import chi2_distances, intersections

REFERENCES = {
    "intersection": lambda x, y, gamma: np.minimum(x[:, None], y).sum(axis=2),
    "chi2": pairwise.chi2_kernel,
    "rbf": pairwise.rbf_kernel,
    "linear": lambda x, y, gamma: x @ y.T,
}


def histograms(random, rows, width):
    return (random.random((rows, width)) * (random.random((rows, width)) < 0.6)).astype("f4")


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (5, 16), (131, 37), (9, 2100)])
def test_pairwise_sums_equal_numpy(random, rows, width):
    x = histograms(random, rows, width)
    for y in (x, histograms(random, 7, width)):
        expected = np.minimum(x[:, None], y).sum(axis=2)
        np.testing.assert_allclose(intersections(x, y, 2), expected, rtol=1e-5)
        expected = -pairwise.additive_chi2_kernel(x, y)
        np.testing.assert_allclose(chi2_distances(x, y, 2), expected, rtol=1e-4)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_kernel_is_its_reference_centred_and_scaled(random, name):
    rows = histograms(random, 30, 40)
    training, queries = rows[:20], rows[20:]
    kernel, gram = BlockKernel.fit(name, training)
    raw = REFERENCES[name](training, training, kernel.gamma)
    centred = REFERENCES[name](rows, training, kernel.gamma) - raw.mean()
    expected = centred / centred.diagonal().mean()
    np.testing.assert_allclose(np.vstack([gram, kernel(queries, training)]), expected, atol=1e-4)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("value", [0, 0.3])
def test_images_that_are_all_alike_give_a_kernel_of_zeros(name, value):
    assert not BlockKernel.fit(name, np.full((6, 9), value, "f4"))[1].any()


def test_blocks_are_cut_and_raised_to_the_power():
    first, second = prepare_blocks(np.array([[1, 9, 4, 0, 36]], "f4"), [2, 3], 0.5)
    assert (first.tolist(), second.tolist()) == ([[1, 3]], [[2, 0, 6]])
