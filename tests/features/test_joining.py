import cv2
import numpy as np
import pytest

from bowdist.features.joining import _write_scaled


@pytest.mark.parametrize("width", [1, 7, 8, 11, 128])
def test_scaled_rows_are_rounded_as_opencv_does_and_stay_in_their_columns(random, width):
    rows = random.integers(0, 256, (200, width), "u1")
    for scale in 1, 0.5, 0.5**0.5, *random.random(5):
        out = np.full((200, width + 5), 9, "u1")
        _write_scaled(rows, np.float32(scale), out, 2)
        expected = np.pad(
            cv2.convertScaleAbs(rows, alpha=scale), ((0, 0), (2, 3)), constant_values=9
        )
        assert np.array_equal(out, expected)
