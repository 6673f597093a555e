"""The opponent color channels: intensity, red against green, and yellow against blue."""

import cv2
import numpy as np

from bowdist.arrays import Bytes

_CHANNELS = np.array([[1 / 3, 1 / 3, 1 / 3, 0], [0.5, -0.5, 0, 128], [0.25, 0.25, -0.5, 128]])


def to_opponent(rgb: Bytes, gain: float = 1) -> Bytes:
    """Convert RGB to opponent channels, with the colors about 128, clipped after the gain."""
    return np.asarray(cv2.transform(rgb, _CHANNELS * [gain, gain, gain, 1]), np.uint8)
