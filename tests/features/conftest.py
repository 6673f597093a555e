import cv2
import numpy as np
import pytest


@pytest.fixture
def picture(random):
    """Smooth colors with edges and a flat corner, whose sides are no multiple of a cell."""
    rgb = cv2.resize(random.integers(0, 256, (9, 12, 3), np.uint8), (83, 62), cv2.INTER_CUBIC)
    cv2.circle(rgb, (50, 30), 14, (250, 20, 20), -1)
    rgb[:26, :26] = 128
    return rgb
