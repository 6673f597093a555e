"""Telling an image's foreground from its background, by color and by place.

On a thumbnail, a prior that favours the middle gives a color histogram for each of the two. Their
ratio, smoothed over neighbouring pixels and joined with the prior, gives a better division, and so
on: the alternation of GrabCut, with a blur in place of its graph cut, which keeps it soft and fast.
"""

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes
from bowdist.features.scaling import resize

MASK_SIDE = 256  # so that a position, in 256ths, is an index

_SIDE = 64
_LEVELS = 16  # of each channel
_ROUNDS = 3
_PRIOR_WIDTH = 0.25  # in widths and heights
_COLOR_BLUR, _PIXEL_BLUR = 0.7, 1.5
_COLOR_GAIN, _MOST_EVIDENCE = 1.3, 4.0  # on the logarithm of the ratio


def _gaussian(offsets: Array, width: float) -> Array:
    values: Array = np.exp(-0.5 * (offsets / width) ** 2).astype(np.float32)
    return values


_ALONG = _gaussian((np.arange(_SIDE) + 0.5) / _SIDE - 0.5, _PRIOR_WIDTH)
_PRIOR = np.outer(_ALONG, _ALONG).clip(0.02, 0.9)
_PRIOR_ODDS = np.log(_PRIOR / (1 - _PRIOR))
_SPREAD = _gaussian(np.arange(_LEVELS)[:, None] - np.arange(_LEVELS), _COLOR_BLUR)
_SPREAD /= _SPREAD.sum(axis=0)


def find_foreground(rgb: Bytes) -> Bytes:
    """The probability of foreground, in 255ths, over the image stretched to a square."""
    red, green, blue = resize(rgb, _SIDE, _SIDE).transpose(2, 0, 1) // (256 // _LEVELS)
    colors = (red.astype(np.intp) * _LEVELS + green) * _LEVELS + blue
    foreground = _PRIOR
    for _ in range(_ROUNDS):
        ratios = np.log(_color_shares(colors, foreground) / _color_shares(colors, 1 - foreground))
        odds = _COLOR_GAIN * ratios.clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)[colors] + _PRIOR_ODDS
        foreground = 1 / (1 + np.exp(-cv2.GaussianBlur(odds, (0, 0), _PIXEL_BLUR)))
    return resize(np.rint(255 * foreground).astype(np.uint8), MASK_SIDE, MASK_SIDE)


def foreground_of_mask(mask: Bytes) -> Bytes:
    """The same from a user's RGB mask: what is at least half as bright as its brightest pixel."""
    brightness = mask.max(axis=2)
    chosen = brightness >= max(1, brightness.max() / 2)
    return resize(chosen.astype(np.uint8) * np.uint8(255), MASK_SIDE, MASK_SIDE)


def _color_shares(colors: Array, weights: Array) -> Array:
    shares = np.bincount(colors.ravel(), weights.ravel(), _LEVELS**3).astype(np.float32)
    for _ in range(3):  # Each product blurs one channel and brings up the next.
        shares = _SPREAD @ shares.reshape(-1, _LEVELS).T
    smoothed: Array = shares.ravel() / weights.sum() + np.float32(1e-5)
    return smoothed
