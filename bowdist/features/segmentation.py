"""Telling an image's foreground from its background, by color and by place.

On a thumbnail, a prior that favours the middle gives a color histogram for each of the two. Their
ratio, smoothed over neighbouring pixels and joined with the prior, gives a better division, and so
on: the alternation of GrabCut, with a blur in place of its graph cut, which keeps it soft and fast.
"""

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, Integers
from bowdist.features.scaling import resize

MASK_SIDE = 256  # so that a position, in 256ths, is an index

# The integral image of its probability, in 255ths, over the image stretched to that square.
type Foreground = Integers

_SIDE = 64
_LEVELS = 16  # of each channel
_ROUNDS = 3
_PRIOR_WIDTH = 0.25  # in widths and heights
_COLOR_BLUR, _PIXEL_BLUR = 0.7, 1.5
_COLOR_GAIN, _MOST_EVIDENCE = 1.3, 4.0  # on the logarithm of the ratio


def _gaussian(offsets: Array, width: float) -> Array:
    values: Array = np.exp(-0.5 * (offsets / width) ** 2).astype(np.float32)
    return values


def _blurring(size: int, width: float) -> Array:
    """A matrix whose rows sum to 1. Its tails are cut, since the tiniest floats are slow."""
    weights = _gaussian(np.arange(size)[:, None] - np.arange(size), width).round(4)
    matrix: Array = weights / weights.sum(axis=1, keepdims=True)
    return matrix


def _summed(probabilities: Bytes) -> Foreground:
    return np.asarray(cv2.integral(resize(probabilities, MASK_SIDE, MASK_SIDE)), np.int32)


_ALONG = _gaussian((np.arange(_SIDE) + 0.5) / _SIDE - 0.5, _PRIOR_WIDTH)
_PRIOR = np.outer(_ALONG, _ALONG).clip(0.02, 0.9)
_PRIOR_ODDS = np.log(_PRIOR / (1 - _PRIOR))
_OVER_LEVELS, _OVER_PIXELS = _blurring(_LEVELS, _COLOR_BLUR), _blurring(_SIDE, _PIXEL_BLUR)
EVERYTHING = _summed(np.full((1, 1), 255, np.uint8))


def find_foreground(rgb: Bytes, *smaller: Bytes) -> Foreground:
    """Estimate an image's foreground. Any `smaller` versions of the image save time."""
    rgb = next((it for it in reversed(smaller) if min(it.shape[:2]) >= _SIDE), rgb)
    red, green, blue = resize(rgb, _SIDE, _SIDE).transpose(2, 0, 1) // (256 // _LEVELS)
    colors = (red.astype(np.intp) * _LEVELS + green) * _LEVELS + blue
    whole, foreground = _color_mass(colors, None), _PRIOR
    for _ in range(_ROUNDS):
        mass = _color_mass(colors, foreground.ravel())
        ratios = np.log(_shares(mass) / _shares(whole - mass))
        odds = _COLOR_GAIN * ratios.clip(-_MOST_EVIDENCE, _MOST_EVIDENCE).take(colors) + _PRIOR_ODDS
        foreground = 1 / (1 + np.exp(-_OVER_PIXELS @ odds @ _OVER_PIXELS.T))
    return _summed(np.rint(255 * foreground).astype(np.uint8))


def foreground_of_mask(mask: Bytes) -> Foreground:
    """Take as foreground what is at least half as bright as an RGB mask's brightest pixel."""
    brightness = mask.max(axis=2)
    chosen = brightness >= max(1, brightness.max() / 2)
    return _summed(chosen.astype(np.uint8) * np.uint8(255))


def _color_mass(colors: Array, weights: Array | None) -> Array:
    mass = np.bincount(colors.ravel(), weights, _LEVELS**3).astype(np.float32)
    for _ in range(3):  # Each product blurs one channel and brings up the next.
        mass = _OVER_LEVELS.T @ mass.reshape(-1, _LEVELS).T
    return mass.ravel()


def _shares(mass: Array) -> Array:
    shares: Array = np.maximum(mass, 0) / mass.sum() + np.float32(1e-5)
    return shares
