"""Resizing and converting pixels."""

import cv2

from bowdist.arrays import Bytes, read_only


def resize(pixels: Bytes, width: int, height: int) -> Bytes:
    """Resample an image to exactly this size, without aliasing."""
    # Bilinear steps of a half at most skip no pixel, and are far quicker than area averaging.
    while pixels.shape[:2] != (height, width):
        size = max(width, (pixels.shape[1] + 1) // 2), max(height, (pixels.shape[0] + 1) // 2)
        pixels = read_only(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))
    return pixels


def to_gray(rgb: Bytes) -> Bytes:
    return read_only(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
