"""Contrast enhancement."""

from typing import Literal

import cv2
import numpy as np

from bowdist.arrays import Bytes, read_only
from bowdist.features.scaling import to_gray

type Contrast = Literal["none", "stretch", "clahe"]

_CLIPPED_SHARE = 0.01  # at each end of the range


def enhance(rgb: Bytes, method: Contrast) -> Bytes:
    """Return the image with its contrast raised by the named method."""
    if method == "stretch":
        return _stretch(rgb)
    return _equalise_locally(rgb) if method == "clahe" else rgb


def _stretch(rgb: Bytes) -> Bytes:
    """Spread the gray levels over the whole range, by one map for all channels."""
    shares = np.bincount(to_gray(rgb).ravel(), minlength=256).cumsum() / (rgb.size // 3)
    low, high = np.searchsorted(shares, (_CLIPPED_SHARE, 1 - _CLIPPED_SHARE))
    if low == high:
        return rgb
    levels = np.rint(np.interp(np.arange(256), (low, high), (0, 255))).astype(np.uint8)
    return read_only(cv2.LUT(rgb, levels))


def _equalise_locally(rgb: Bytes) -> Bytes:
    channels = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    channels[..., 0] = cv2.createCLAHE(clipLimit=2.0).apply(channels[..., 0])
    return read_only(cv2.cvtColor(channels, cv2.COLOR_YCrCb2RGB))
