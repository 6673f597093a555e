"""Telling a picture that shows nothing, as from a dead camera."""

import cv2
import numpy as np

from bowdist.arrays import Bytes
from bowdist.features.scaling import resize, to_gray

_FINE, _COARSE = 64, 16  # pixels a side
_FINE_RANGE, _COARSE_RANGE = 32, 5  # levels, which noise may span


def is_blank(rgb: Bytes) -> bool:
    # A sample of the pixels settles it for nearly all pictures, but could miss a thin line.
    coarse = resize(np.asarray(cv2.resize(rgb, (_FINE, _FINE)), np.uint8), _COARSE, _COARSE)
    if np.ptp(coarse, axis=(0, 1)).max() > _COARSE_RANGE:
        return False
    return bool(np.ptp(resize(to_gray(rgb), _FINE, _FINE)) <= _FINE_RANGE)
