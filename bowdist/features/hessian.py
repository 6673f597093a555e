"""Scale- and rotation-covariant keypoints, and the gray patch around each.

A keypoint's size is twice its sigma, and its angle is that of the gradients around it, in degrees
from the x axis towards the y axis, both as in OpenCV. Each strong direction gives a keypoint.
"""

import math

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers, places_among_equals
from bowdist.features.lattice import CELL, PATCH
from bowdist.features.scale_space import ScaleSpace, sample, summit
from bowdist.features.scaling import resize
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import (
    absolute,
    convert,
    greatest,
    least,
    load,
    maximum,
    minimum,
    sqrt,
    store,
    where,
)

SQUARE_PER_SIZE = 6  # the side of the square that is described, in keypoint sizes
TILE = PATCH + 2 * CELL  # rows of a keypoint's patch, so that none sees the edge of the next

_SMALL = 200  # An image with a shorter mean side is doubled in size.
_LARGER_FIRST = 0.25  # the power of its size by which a keypoint's strength is multiplied
_PARTS, _CROWDED_WORTH = 8, 0.35  # The parts are along a side.
_DIRECTIONS = 32
_RIVAL = 0.7  # of the strongest direction, from which on another is a keypoint too
_DIRECTION_STEP = 1.1  # in sigmas, of the grid whose gradients give the direction
_PATCH_STEP = 2 * SQUARE_PER_SIZE / PATCH
_BLUR_PER_STEP = 0.75

_ALONG = np.exp(-0.5 * ((np.arange(PATCH) - (PATCH - 1) / 2) / (PATCH / 4.5)) ** 2)
_WINDOW = np.outer(_ALONG, _ALONG).astype(np.float32)


def detect(
    gray: Bytes,
    most: int,
    largest: int | None = None,
    spread: bool = False,
    *,
    upright: bool = False,
) -> tuple[Floats, Bytes]:
    """Find the strongest keypoints, in order, with the image's mean side shrunk to `largest`.

    Returns their (keypoints, 4) frames of x, y, size and angle, and their (keypoints, TILE, PATCH)
    patches, each stretched from black to white. With `spread`, those in a crowded part of the image
    count as weaker, or a caption would take nearly all.
    """
    sides, side = np.array(gray.shape[::-1]), math.sqrt(gray.size)
    zoom = min(2 if side < _SMALL else 1, (largest or math.inf) / side)
    scaled = np.maximum(1, np.rint(zoom * sides)).astype(int)
    space = ScaleSpace.of(resize(gray, *scaled.tolist()))
    points = space.extrema()
    worth = points[:, 3] * points[:, 2] ** np.float32(_LARGER_FIRST)
    if spread:
        worth[_crowded(points[:, :2] / scaled, worth, most)] *= _CROWDED_WORTH
    frames = points[np.argsort(-worth, kind="stable")[:most]]
    frames[:, 3] = 0
    if not upright:
        turned = np.empty((min(most, len(frames) * _DIRECTIONS // 2), 4), np.float32)
        frames = turned[: _orient(space, frames, _WINDOW, turned)]
    _cut_out(space, frames, tiles := np.empty((len(frames), TILE, PATCH), np.uint8))
    frames[:, :2] = (frames[:, :2] + 0.5) * sides / scaled - 0.5
    frames[:, 2] *= 2 / zoom
    frames[:, 3] = np.degrees(frames[:, 3]) % 360
    return frames, tiles


def _crowded(places: Floats, worth: Floats, most: int) -> Integers:
    """Find the points that are past their part's even share of `most`. Places are from 0 to 1."""
    parts = (places * _PARTS).astype(np.uint8) @ np.array([1, _PARTS], np.uint8)
    order = np.lexsort((-worth, parts))
    ranks = places_among_equals(parts[order])
    return order[ranks >= most / _PARTS**2]


@kernel
def _orient(space: ScaleSpace, points: Floats, window: Floats, frames: Floats) -> int:
    """Fill `frames` with a row for each strong direction of each point, and count them."""
    patch, count = np.empty((PATCH + 2, PATCH + 2), np.float32), 0
    votes, smooth = np.empty(_DIRECTIONS + 2, np.float32), np.empty(_DIRECTIONS, np.float32)
    last = _DIRECTIONS - 1
    for point in points:
        step = _DIRECTION_STEP * point[2]
        sample(space, point[0], point[1], _BLUR_PER_STEP * step, step, 0.0, patch)
        _vote(patch, window, votes)
        for at in range(_DIRECTIONS):
            near = votes[at - 1 & last] + votes[at + 1 & last]
            smooth[at] = 6 * votes[at] + 4 * near + votes[at - 2 & last] + votes[at + 2 & last]
        enough = _RIVAL * smooth.max()
        for at in range(_DIRECTIONS):
            before, peak, after = smooth[at - 1], smooth[at], smooth[at + 1 & last]
            if peak >= enough and before < peak >= after:
                frames[count, 0], frames[count, 1], frames[count, 2] = point[0], point[1], point[2]
                frames[count, 3] = (at + summit(before, peak, after)) * 2 * np.pi / _DIRECTIONS
                count += 1
                if count == len(frames):
                    return count
    return count


@kernel
def _vote(patch: Floats, window: Floats, votes: Floats) -> None:
    """Share each gradient's length between the two nearest directions."""
    turns, weights = np.empty(PATCH, np.float32), np.empty(PATCH, np.float32)
    votes[:] = 0
    for row in range(PATCH):
        dx = load(patch, (row + 1, 2), PATCH) - load(patch, (row + 1, 0), PATCH)
        dy = load(patch, (row + 2, 1), PATCH) - load(patch, (row, 1), PATCH)
        store(weights, 0, sqrt(dx * dx + dy * dy) * load(window, (row, 0), PATCH))
        across, down = absolute(dx), absolute(dy)
        ratio = minimum(across, down) / maximum(maximum(across, down), 1e-6)
        turn = ratio * (0.125 + 0.0435 * (1 - ratio))  # the arctangent, to a quarter of a degree
        turn = where(down > across, 0.25 - turn, turn)
        turn = where(dx < 0, 0.5 - turn, turn)
        store(turns, 0, where(dy < 0, 1 - turn, turn) * _DIRECTIONS)
        for column in range(PATCH):
            below = np.uint32(turns[column])
            share = weights[column] * (turns[column] - np.float32(below))
            votes[below] += weights[column] - share
            votes[below + 1] += share
    votes[0] += votes[_DIRECTIONS]


@kernel
def _cut_out(space: ScaleSpace, frames: Floats, tiles: Bytes) -> None:
    patch = np.empty((TILE, PATCH), np.float32)
    for at, frame in enumerate(frames):
        step = _PATCH_STEP * frame[2]
        sample(space, frame[0], frame[1], _BLUR_PER_STEP * step, step, 1.0 * frame[3], patch)
        low = high = load(patch, (0, 0), PATCH)
        for row in range(TILE):
            values = load(patch, (row, 0), PATCH)
            low, high = minimum(low, values), maximum(high, values)
        black, gain = least(low), 255 / max(greatest(high) - least(low), 1)
        for row in range(TILE):
            values = (load(patch, (row, 0), PATCH) - black) * gain + 0.5
            store(tiles, (at, row, 0), convert(values, np.uint8))
