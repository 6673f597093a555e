"""What training keeps of each picture to find near copies: a thumbnail, and two signatures.

Neither signature changes when the picture is mirrored or turned by right angles. *Structure* holds
the strengths of its coarse waves, across it and around its middle, and so ignores the light.
*Palette* holds histograms of its shades and colors, and so ignores a crop, a shift or any turn.
"""

from functools import cache

import cv2
import numpy as np

from bowdist.arrays import Bytes, Floats
from bowdist.features.blank import is_blank
from bowdist.features.scaling import resize, to_gray
from bowdist.simd.jit import kernel

VERSION = 1  # of thumbnails and signatures
SIDE = 64
SIGNATURES = "structure", "palette"
SIGNATURE_WIDTH = 128

_SMALL = SIDE // 2
_WAVES = 7
_RINGS, _HARMONICS = 8, 8
_SHADES, _TEXTURES, _CHROMAS = 13, 6, 7  # numbers of bins
_LEAST_RANGE = 32  # gray levels; a fainter picture is not stretched all the way


def summarise(rgb: Bytes) -> tuple[Bytes, Bytes]:
    """Return a gray square, stretched from black to white, and the signatures side by side.

    A blank picture has signatures of zeros.
    """
    gray = shrink(resize(to_gray(rgb), 2 * SIDE, 2 * SIDE).astype(np.float32), SIDE)
    # A histogram can do with a sample of the pixels.
    colors = resize(np.asarray(cv2.resize(rgb, (SIDE, SIDE)), np.uint8), _SMALL, _SMALL)
    low, high = float(gray.min()), float(gray.max())
    thumbnail = np.rint((gray - low) * (255 / max(high - low, _LEAST_RANGE))).astype(np.uint8)
    signatures = np.zeros((len(SIGNATURES), SIGNATURE_WIDTH), np.uint8)
    if not is_blank(rgb):
        for signature, parts in zip(
            signatures, (_structure(gray), _palette(gray, colors)), strict=True
        ):
            values = np.concatenate([it.ravel() / (np.linalg.norm(it) + 1e-9) for it in parts])
            signature[: len(values)] = np.rint(255 * values)
    return thumbnail, signatures.ravel()


def shrink(gray: Floats, side: int) -> Floats:
    return np.asarray(cv2.resize(gray, (side, side), interpolation=cv2.INTER_AREA))


def blur(gray: Floats, sigma: float) -> Floats:
    """Smooth a square with a Gaussian. At these sizes two products are the quickest way."""
    weights = _gaussian(gray.shape[-1], sigma)
    blurred: Floats = weights @ gray @ weights.T
    return blurred


def local_contrast(gray: Floats, sigma: float) -> Floats:
    """Return the detail that is finer than `sigma`, with about the same strength everywhere."""
    detail = gray - blur(gray, sigma)
    energy = blur(detail * detail, 1.5 * sigma)
    # The geometric mean, which a few strong edges do not sway.
    usual = np.exp(np.log(energy + 1e-2).mean(axis=(-2, -1), keepdims=True))
    contrast: Floats = detail / np.sqrt(energy + 0.3 * usual)
    return contrast


@cache
def _gaussian(side: int, sigma: float) -> Floats:
    offsets = (np.arange(side) - np.arange(side)[:, None]) / sigma
    weights: Floats = np.exp(-(offsets**2) / 2) * (abs(offsets) < 4)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_PLACES = (np.arange(_SMALL) + 0.5) / _SMALL
_WINDOW = np.sin(np.pi * _PLACES).astype(np.float32)
_ACROSS = (np.exp(-2j * np.pi * np.c_[:_WAVES] * _PLACES) * _WINDOW).astype(np.complex64)
_AROUND = np.exp(-2j * np.pi * np.c_[1:_HARMONICS] * _PLACES).astype(np.complex64)
_UPPER = np.triu_indices(_WAVES)


def _structure(gray: Floats) -> tuple[Floats, Floats]:
    detail = local_contrast(shrink(gray, _SMALL), 3)
    rising, falling = (abs(_ACROSS @ detail @ it.T) ** 0.7 for it in (_ACROSS, _ACROSS.conj()))
    # Mirroring swaps the two diagonals, and a right angle swaps the axes as well.
    both, gap = rising + falling, abs(rising - falling)
    waves = (
        (both + both.T)[_UPPER],
        abs(both - both.T)[_UPPER],
        (gap + gap.T)[1:, 1:][np.triu_indices(_WAVES - 1)],
    )
    middle = ((_SMALL - 1) / 2,) * 2
    rings = cv2.warpPolar(blur(detail, 0.8), (_RINGS, _SMALL), middle, middle[0], cv2.INTER_LINEAR)
    return np.concatenate(waves), abs(_AROUND @ rings[:, 1:])


def _palette(gray: Floats, colors: Bytes) -> tuple[Floats, Floats]:
    shade = shrink(gray, _SMALL)
    texture = np.log(shrink(abs(blur(gray, 0.7) - blur(gray, 1.5)), _SMALL) + 0.3)
    red, green, blue = colors.transpose(2, 0, 1) / (shade + 20)
    return (
        _histogram(shade / 255, _SHADES, (texture + 1) / 4, _TEXTURES),
        _histogram(
            0.5 + 0.5 * (red - green), _CHROMAS, 0.5 + 0.2 * (red + green) - 0.4 * blue, _CHROMAS
        ),
    )


@kernel
def _histogram(first: Floats, rows: int, second: Floats, columns: int) -> Floats:
    """Return the roots of the counts of pairs of values from 0 to 1. The middle counts most."""
    counts = np.zeros((rows, columns), np.float32)
    for i in range(_SMALL):
        for j in range(_SMALL):
            y = min(max(first[i, j], 0), 0.999) * (rows - 1)
            x = min(max(second[i, j], 0), 0.999) * (columns - 1)
            row, column, weight = int(y), int(x), _WINDOW[i] * _WINDOW[j]
            down, right = y - row, x - column
            counts[row, column] += weight * (1 - down) * (1 - right)
            counts[row, column + 1] += weight * (1 - down) * right
            counts[row + 1, column] += weight * down * (1 - right)
            counts[row + 1, column + 1] += weight * down * right
    return np.sqrt(counts)
