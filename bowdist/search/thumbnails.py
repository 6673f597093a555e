"""What training keeps of each picture to find near copies: a thumbnail, and two signatures.

Neither signature changes when the picture is mirrored or turned by right angles. *Structure* holds
the strengths of its coarse waves, across it and around its middle, and so ignores the light.
*Palette* holds histograms of its shades and colors, and so ignores a crop, a shift or any turn.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple, Self

import cv2
import numpy as np

from bowdist.arrays import Bytes, Floats, Integers, read_only
from bowdist.features.blank import is_blank
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, load, splat, store

VERSION = 2  # of thumbnails and signatures
SIDE = 64
SIGNATURES = "structure", "palette"
SIGNATURE_WIDTH = 128

_SMALL = SIDE // 2
_LANES = 32
_WAVES = 7
_RINGS, _HARMONICS = 8, 8
_SHADES, _TEXTURES, _CHROMAS = 13, 6, 7  # numbers of bins
_LEAST_RANGE = 32  # gray levels; a fainter picture is not stretched all the way
_LUMA = np.array([0.299, 0.587, 0.114, 0], np.float32)


class Miniature(NamedTuple):
    """All that is needed of a picture: its shades, its colors, and whether it is blank."""

    gray: Floats
    colors: Floats
    is_blank: bool

    @classmethod
    def of(cls, rgb: Bytes) -> Self:
        height, width, _ = rgb.shape
        rows = rgb.reshape(height, -1)
        rows = np.pad(rows, ((0, 0), (0, _LANES))) if rows.shape[1] < _LANES else rows
        small = _average(read_only(rows), *_taps(height), *_taps(width))
        gray = (small.reshape(-1, len(_LUMA)) @ _LUMA).reshape(SIDE, SIDE)
        colors = cv2.resize(small, (_SMALL, _SMALL), interpolation=cv2.INTER_AREA)[..., :3]
        is_faint = bool(np.ptp(gray) < 2 * _LEAST_RANGE)
        return cls(gray, np.asarray(colors, np.float32), is_faint and is_blank(rgb))


def summarise(miniatures: Sequence[Miniature]) -> tuple[Bytes, Bytes]:
    """Return a row for each of a gray square, stretched from black to white, and of signatures.

    A blank picture has signatures of zeros. One picture alone would take several times as long.
    """
    gray, colors, are_blank = map(np.array, zip(*miniatures, strict=True))
    pixels = gray.reshape(len(gray), -1)
    pixels = pixels - pixels.min(axis=1, keepdims=True)
    pixels *= 255 / np.maximum(pixels.max(axis=1, keepdims=True), _LEAST_RANGE)
    signatures = np.zeros((len(gray), len(SIGNATURES), SIGNATURE_WIDTH), np.uint8)
    for kind, parts in enumerate((_structure(gray), _palette(gray, colors))):
        rows = [it.reshape(len(gray), -1) for it in parts]
        values = np.hstack([it / (np.linalg.norm(it, axis=1, keepdims=True) + 1e-9) for it in rows])
        signatures[~are_blank, kind, : values.shape[1]] = np.rint(255 * values[~are_blank])
    return np.rint(pixels).astype(np.uint8), signatures.reshape(len(gray), -1)


def shrink(gray: Floats, side: int) -> Floats:
    """Average a square, or each of a stack, down to a side that divides its own."""
    tall = gray.reshape(-1, gray.shape[-1])
    small = cv2.resize(
        tall, (side, side * len(tall) // gray.shape[-1]), interpolation=cv2.INTER_AREA
    )
    return np.reshape(small, (*gray.shape[:-2], side, side))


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


@lru_cache(maxsize=2048)
def _taps(length: int) -> tuple[Integers, Floats]:
    """Return the pixels and the weights that average a line, interpolated, over each of SIDE."""
    edges = np.arange(SIDE + 1)[:, None] * length / SIDE - 0.5
    pixels = np.floor(edges[:-1]) + np.arange(length // SIDE + 3)
    before, after = ((it - pixels).clip(-1, 1) for it in (edges[:-1], edges[1:]))
    weights = (after - after * abs(after) / 2) - (before - before * abs(before) / 2)
    return pixels.clip(0, length - 1).astype(np.uint32), (weights * SIDE / length).astype("f4")


@kernel
def _average(
    pixels: Bytes, rows: Integers, row_weights: Floats, columns: Integers, column_weights: Floats
) -> Floats:
    """Resample rows of RGB to a square, with a fourth channel that means nothing."""
    small, line = np.empty((SIDE, SIDE, 4), np.float32), np.zeros(pixels.shape[1] + 1, np.float32)
    for i in range(SIDE):
        for start in range(0, pixels.shape[1], _LANES):
            x, values = min(start, pixels.shape[1] - _LANES), splat(np.float32(0), _LANES)
            for tap in range(rows.shape[1]):
                source = convert(load(pixels, (rows[i, tap], x), _LANES), np.float32)
                values += source * row_weights[i, tap]
            store(line, x, values)
        for j in range(SIDE):
            sums = splat(np.float32(0), 4)
            for tap in range(columns.shape[1]):
                sums += load(line, 3 * columns[j, tap], 4) * column_weights[j, tap]
            store(small, (i, j, 0), sums)
    return small


@cache
def _gaussian(side: int, sigma: float) -> Floats:
    offsets = (np.arange(side) - np.arange(side)[:, None]) / sigma
    weights: Floats = np.exp(-(offsets**2) / 2) * (abs(offsets) < 4)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_PLACES = (np.arange(_SMALL) + 0.5) / _SMALL
_WINDOW = np.sin(np.pi * _PLACES).astype(np.float32)
_ACROSS = (np.exp(-2j * np.pi * np.c_[:_WAVES] * _PLACES) * _WINDOW).astype(np.complex64)
_AROUND = np.exp(-2j * np.pi * np.c_[1:_HARMONICS] * _PLACES).astype(np.complex64)
_UPPER = np.triu(np.ones((_WAVES, _WAVES), bool))


def _structure(gray: Floats) -> tuple[Floats, Floats]:
    detail = local_contrast(shrink(gray, _SMALL), 3)
    down = _ACROSS @ detail
    rising, falling = (abs(down @ it.T) ** 0.7 for it in (_ACROSS, _ACROSS.conj()))
    # Mirroring swaps the two diagonals, and a right angle swaps the axes as well.
    both, gap = rising + falling, abs(rising - falling)
    waves = (
        (both + both.mT)[:, _UPPER],
        abs(both - both.mT)[:, _UPPER],
        (gap + gap.mT)[:, 1:, 1:][:, _UPPER[1:, 1:]],
    )
    middle = ((_SMALL - 1) / 2,) * 2
    polar = (_RINGS, _SMALL), middle, middle[0], cv2.INTER_LINEAR
    rings = np.array([cv2.warpPolar(it, *polar) for it in blur(detail, 0.8)])
    return np.hstack(waves), abs(_AROUND @ rings[..., 1:])


def _palette(gray: Floats, colors: Floats) -> tuple[Floats, Floats]:
    shade = shrink(gray, _SMALL)
    texture = np.log(shrink(abs(blur(gray, 0.7) - blur(gray, 1.5)), _SMALL) + 0.3)
    red, green, blue = np.ascontiguousarray(colors.transpose(3, 0, 1, 2)) / (shade + 20)
    return (
        _histogram(shade / 255, _SHADES, (texture + 1) / 4, _TEXTURES),
        _histogram(
            0.5 + 0.5 * (red - green), _CHROMAS, 0.5 + 0.2 * (red + green) - 0.4 * blue, _CHROMAS
        ),
    )


@kernel
def _histogram(first: Floats, rows: int, second: Floats, columns: int) -> Floats:
    """Return the roots of each image's counts of pairs from 0 to 1. The middle counts most."""
    counts = np.zeros((len(first), rows, columns), np.float32)
    for at in range(len(first)):
        for i in range(_SMALL):
            for j in range(_SMALL):
                y = min(max(first[at, i, j], 0), 0.999) * (rows - 1)
                x = min(max(second[at, i, j], 0), 0.999) * (columns - 1)
                row, column, weight = np.uint32(y), np.uint32(x), _WINDOW[i] * _WINDOW[j]
                down, right = y - row, x - column
                counts[at, row, column] += weight * (1 - down) * (1 - right)
                counts[at, row, column + 1] += weight * (1 - down) * right
                counts[at, row + 1, column] += weight * down * (1 - right)
                counts[at, row + 1, column + 1] += weight * down * right
    return np.sqrt(counts)
