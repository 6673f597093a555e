import numpy as np
import pytest

from bowdist.classify.products import multiply


@pytest.mark.parametrize("filled", [0, 0.05, 0.3, 1])
@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 300, 33), (40, 9, 1100)])
def test_the_product_is_exact_however_many_zeros_there_are(random, filled, shape):
    rows, inner, columns = shape
    left = random.integers(-127, 128, (rows, inner)) * (random.random((rows, inner)) < filled)
    right = random.integers(-127, 128, (columns, inner)).T
    for kinds in ("i1", "f4"), ("f4", "i1"):
        found = multiply(left.astype(kinds[0]), right.astype(kinds[1]))
        np.testing.assert_array_equal(found, left @ right)
