"""Traits that pictures share without being alike: a plain ground, and having no color."""

import cv2
import numpy as np

from bowdist.arrays import Bytes, read_only

_GROUND_TOLERANCE = 16  # gray levels; JPEG's ripples are mostly less
_MARGIN = 0.04  # of the subject's mean side, so that its outline is still seen
_SMALLEST_SUBJECT = 32  # pixels
_LEAST_TRIMMED = 0.2  # of the area; less is not worth making a picture differ from its copies
_FAINTEST_COLOR, _COLORED_SHARE = 10, 0.002
_GRAY_SAMPLES = 64  # along a side


def trim_ground(rgb: Bytes) -> tuple[Bytes, tuple[int, int]]:
    """Cut away a border that has the color of all four corners. Also return the rest's x and y."""
    corners = rgb[[0, 0, -1, -1], [0, -1, 0, -1]].astype(float)
    if np.ptp(corners, axis=0).max() > _GROUND_TOLERANCE:
        return rgb, (0, 0)
    ground = corners.mean(axis=0)
    is_ground = cv2.inRange(rgb, ground - _GROUND_TOLERANCE, ground + _GROUND_TOLERANCE)
    left, top, width, height = cv2.boundingRect(cv2.bitwise_not(is_ground))
    margin = max(
        round(_MARGIN * (width * height) ** 0.5), (_SMALLEST_SUBJECT - min(width, height)) // 2
    )
    x, y = max(0, left - margin), max(0, top - margin)
    subject = rgb[y : top + height + margin, x : left + width + margin]
    if not width or subject.size > (1 - _LEAST_TRIMMED) * rgb.size:
        return rgb, (0, 0)
    return read_only(subject), (x, y)


def is_gray(rgb: Bytes) -> bool:
    rows, columns = (max(1, side // _GRAY_SAMPLES) for side in rgb.shape[:2])
    chroma = np.ptp(rgb[::rows, ::columns], axis=2)
    return bool((chroma >= _FAINTEST_COLOR).mean() <= _COLORED_SHARE)
