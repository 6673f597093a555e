"""Describing an image at keypoints: bowdist's own, or those of OpenCV's SIFT detector.

Each cue describes the square of the image that SIFT would, resampled to one patch.
"""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, Floats, read_only
from bowdist.features.cue import Cue
from bowdist.features.hessian import SQUARE_PER_SIZE, TILE, detect
from bowdist.features.lattice import CELL, PATCH
from bowdist.features.patches import Patches, locate
from bowdist.features.scaling import to_gray
from bowdist.features.segmentation import Foreground

MOST_KEYPOINTS = 20_000

_MOST_TILES = 2**15 - 2  # that OpenCV resamples at once
# Far laxer than OpenCV's own: a histogram needs more points than a match does.
_CONTRAST_THRESHOLD, _EDGE_THRESHOLD = 0.0, 100


def describe_keypoints(
    rgb: Bytes,
    cues: Mapping[str, Cue],
    foreground: Foreground,
    detector: str,
    most: int,
    largest: int | None,
    spread: bool,
) -> Patches:
    """Detect keypoints and describe them. The last four are a recipe's settings."""
    gray, upright = to_gray(rgb), detector.startswith("upright")
    height, width = gray.shape
    strips = {}
    if detector.endswith("hessian"):
        frames, tiles = detect(gray, most, largest, spread, upright=upright)
        strips = {False: _as_strip(tiles)} if len(tiles) else {}
    else:
        frames = _detect_by_opencv(gray, most, upright)
    if not len(frames):  # Even a flat image has one patch.
        frames = np.array([[width / 2, height / 2, 4, 0]])
    x, y, sizes, angles = frames.T
    squares = x + 1j * y, SQUARE_PER_SIZE * sizes * np.exp(1j * np.radians(angles))
    for needs_color in {cue.needs_color for cue in cues.values()} - strips.keys():
        strips[needs_color] = _as_strip(_resample(rgb if needs_color else gray, *squares))
    descriptors = {
        name: np.ascontiguousarray(cue.describe(strips[cue.needs_color], TILE // CELL))
        for name, cue in cues.items()
    }
    positions = locate(x / width, y / height, (0, 0), 0, foreground)
    return Patches(positions, descriptors, frames.astype(np.float32))


def _detect_by_opencv(gray: Bytes, most: int, upright: bool) -> Floats:
    found = cv2.SIFT.create(most, 3, _CONTRAST_THRESHOLD, _EDGE_THRESHOLD).detect(gray)
    table = np.array([(it.size, *it.pt, 0 if upright else it.angle) for it in found]).reshape(-1, 4)
    # OpenCV keeps every tie with the last of its best, of which a fine pattern has very many.
    step = max(1, math.ceil(len(table) / _MOST_TILES))
    return np.unique(table, axis=0)[::step, [1, 2, 0, 3]]


def _as_strip(tiles: Bytes) -> Bytes:
    """Put tiles one below the other, so that a cue's windows fall on their middles."""
    return read_only(tiles.reshape(-1, *tiles.shape[2:])[CELL:])


def _resample(pixels: Bytes, centres: Array, sides: Array) -> Bytes:
    """Return a tile for each square. Their centres and sides are complex numbers."""
    across, down = (((np.arange(it) + 0.5 - it / 2) / PATCH).astype("f4") for it in (PATCH, TILE))
    tile = np.stack([np.ones(PATCH * TILE, "f4"), np.tile(across, TILE), down.repeat(PATCH)])
    halvings = np.log2(np.abs(sides) / PATCH + 1e-6).clip(0).astype(int)
    tiles = np.empty((len(sides), TILE * PATCH, *pixels.shape[2:]), np.uint8)
    for level in range(halvings.max() + 1):
        centre, side = (it[halvings == level] / 2**level for it in (centres, sides))
        if len(centre):
            affine = np.column_stack([centre, side, side * 1j]).astype(np.complex64)
            x, y = affine.real.copy() @ tile, affine.imag.copy() @ tile
            own = cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            tiles[halvings == level] = own
        pixels = read_only(cv2.pyrDown(pixels))
    return tiles.reshape(-1, TILE, PATCH, *pixels.shape[2:])
