"""Describing an image at the keypoints of OpenCV's SIFT detector.

Each cue describes the square of the image that OpenCV would, resampled to one patch.
"""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, read_only
from bowdist.features.cue import Cue
from bowdist.features.lattice import CELL, PATCH
from bowdist.features.patches import Patches, locate
from bowdist.features.scaling import to_gray
from bowdist.features.segmentation import Foreground

_SQUARE_PER_SIZE = 6  # the side of the square that OpenCV describes, in keypoint sizes
_MOST_KEYPOINTS = 20_000
_MOST_TILES = 2**15 - 2  # that OpenCV resamples at once
_TILE = PATCH + 2 * CELL  # rows, so that no patch sees the edge of the next
# Far laxer than OpenCV's own: a histogram needs more points than a match does.
_CONTRAST_THRESHOLD, _EDGE_THRESHOLD = 0.0, 100


def describe_keypoints(
    rgb: Bytes, cues: Mapping[str, Cue], upright: bool, foreground: Foreground
) -> Patches:
    """Detect keypoints and describe them. With `upright`, their angles are ignored."""
    gray = to_gray(rgb)
    height, width = gray.shape
    detector = cv2.SIFT.create(_MOST_KEYPOINTS, 3, _CONTRAST_THRESHOLD, _EDGE_THRESHOLD)
    # Even a flat image has one patch.
    found = detector.detect(gray) or [cv2.KeyPoint(width / 2, height / 2, 4, 0)]
    table = [(it.size, *it.pt, 0 if upright else it.angle) for it in found]
    # OpenCV keeps every tie with the last of its best, of which a fine pattern has very many.
    sizes, x, y, angles = np.unique(table, axis=0)[:: math.ceil(len(table) / _MOST_TILES)].T
    squares = x + 1j * y, _SQUARE_PER_SIZE * sizes * np.exp(1j * np.radians(angles))
    strips = {
        needs_color: _resample(rgb if needs_color else gray, *squares)
        for needs_color in {cue.needs_color for cue in cues.values()}
    }
    descriptors = {
        name: np.ascontiguousarray(cue.describe(strips[cue.needs_color], _TILE // CELL))
        for name, cue in cues.items()
    }
    frames = np.column_stack([x, y, sizes, angles]).astype(np.float32)
    return Patches(locate(x / width, y / height, (0, 0), 0, foreground), descriptors, frames)


def _resample(pixels: Bytes, centres: Array, sides: Array) -> Bytes:
    """The squares, which are given as complex numbers from the smallest, one below the other."""
    across, down = (((np.arange(it) + 0.5 - it / 2) / PATCH).astype("f4") for it in (PATCH, _TILE))
    tile = np.stack([np.ones(PATCH * _TILE, "f4"), np.tile(across, _TILE), down.repeat(PATCH)])
    halvings, tiles = np.log2(np.abs(sides) / PATCH + 1e-6).clip(0).astype(int), []
    for level in range(halvings.max() + 1):
        centre, side = (it[halvings == level] / 2**level for it in (centres, sides))
        if len(centre):
            affine = np.column_stack([centre, side, side * 1j]).astype(np.complex64)
            x, y = affine.real.copy() @ tile, affine.imag.copy() @ tile
            tiles.append(cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
        pixels = read_only(cv2.pyrDown(pixels))
    return read_only(np.concatenate(tiles).reshape(-1, PATCH, *pixels.shape[2:])[CELL:])
