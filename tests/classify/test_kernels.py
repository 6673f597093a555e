import numpy as np
import pytest
from sklearn.metrics import pairwise

from bowdist.blocks import Factored, side_by_side
from bowdist.classify.kernels import BlockKernel
from bowdist.pairwise import chi2_distances, intersections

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
        np.testing.assert_allclose(intersections(x, y), expected, rtol=1e-5)
        expected = -pairwise.additive_chi2_kernel(x, y)
        np.testing.assert_allclose(chi2_distances(x, y), expected, atol=1e-6 * width)


@pytest.mark.parametrize("name", REFERENCES)
def test_a_kernel_is_its_reference_centred_and_scaled(random, name):
    rows = histograms(random, 30, 40)
    training, queries = rows[:20], rows[20:]
    kernel, gram = BlockKernel.fit(name, training)
    raw = REFERENCES[name](training, training, kernel.gamma)
    centred = REFERENCES[name](rows, training, kernel.gamma) - raw.mean()
    expected = centred / centred.diagonal().mean()
    np.testing.assert_allclose(np.vstack([gram, kernel(queries)]), expected, atol=1e-4)


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("value", [0, 0.3])
def test_images_that_are_all_alike_give_a_kernel_of_zeros(name, value):
    assert not BlockKernel.fit(name, np.full((6, 9), value, "f4"))[1].any()


@pytest.mark.parametrize("name", REFERENCES)
def test_a_factored_block_gives_the_kernel_of_the_built_one(random, name):
    words, contexts = np.divmod([np.sort(random.choice(50 * 6, 99, False)) for _ in range(9)], 6)
    cells, counts = (words << 16 | contexts).astype("u4"), random.random((9, 99), "f4")
    factored = Factored(cells, counts, histograms(random, 6, 700), 50) ** 0.5
    kernel, gram = BlockKernel.fit(name, factored)
    np.testing.assert_allclose(gram, BlockKernel.fit(name, side_by_side([factored]))[1], atol=1e-3)
    np.testing.assert_allclose(kernel(factored[np.array([4, 2])]), gram[[4, 2]], atol=1e-3)
