from itertools import product

import numpy as np
import pytest

from bowdist.search.codes import BITS, Coder, inverse_lengths, nearest_codes, nearest_corners
from bowdist.search.ranking import _cosines


def test_the_corner_is_the_nearest_in_angle(random):
    points, corners = random.normal(size=(200, 7)), np.array([*product((0, 1), repeat=7)][1:])
    cosines = points @ corners.T / np.sqrt(corners.sum(axis=1))
    assert np.array_equal(nearest_corners(points), corners[cosines.argmax(axis=1)])


@pytest.mark.parametrize("count", [1, 17, 299, 300, 999])
def test_the_scan_ranks_codes_by_their_cosines(random, count):
    bits = random.random((300, BITS)) < random.uniform(0.05, 0.9, (300, 1))
    codes = np.packbits(bits, axis=1).view(np.uint64)
    cosines = bits @ bits[5].astype(int) / np.sqrt(bits.sum(axis=1))
    expected = np.sort(np.argsort(-cosines, kind="stable")[:count])
    assert np.array_equal(nearest_codes(codes, inverse_lengths(codes), codes[5], count), expected)


@pytest.mark.parametrize("width", [40, 1100])
def test_codes_find_a_vectors_neighbours(random, width):
    groups = np.arange(400) // 10
    vectors = (random.random((40, width))[groups] + random.random((400, width)) / 2).astype("f4")
    codes = Coder.learn(vectors)(vectors)
    for row in range(0, 400, 7):
        assert {*groups[nearest_codes(codes, inverse_lengths(codes), codes[row], 10)]} == {
            row // 10
        }


@pytest.mark.parametrize("width", [1, 15, 16, 100, 250])
def test_cosines_of_half_floats_are_numpys(random, width):
    vectors = (random.standard_normal((9, 250)) * 10.0 ** random.integers(-7, 2, (9, 1))).astype(
        "f2"
    )
    vectors[0], query = 0, random.standard_normal(width, np.float32)
    starts = vectors[:, :width].astype(float)
    lengths = np.maximum(np.linalg.norm(starts, axis=1) * np.linalg.norm(query), 1e-30)
    np.testing.assert_allclose(_cosines(vectors, query), starts @ query / lengths, atol=1e-5)
