"""Dense SIFT with a flat window, as in VLFeat, and RootSIFT.

Gradients are central differences on the image, extended by its edge pixels. A pixel's gradient
magnitude is shared linearly between the two nearest of 8 orientations (0 points right, 2 down),
and bilinearly between the four nearest cells; cell (i, j) is centred on pixel (4i + 2, 4j + 2).
That pooling is done once for the image. A descriptor is a window of 4x4 cells in the order (row,
column, orientation), each cell weighted by the mean of a Gaussian over it; it is normalised,
clamped at 0.2 and normalised again. RootSIFT is the square root of that over its sum.

A patch whose contrast is below a floor is scaled down in proportion, so that flat regions give
one word and not amplified noise.
"""

from functools import partial

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, Floats
from bowdist.features.cue import Cue
from bowdist.features.lattice import CELL, CELLS_ACROSS, LENGTH, PEAK, patches_along
from bowdist.features.symmetry import Symmetry
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import (
    absolute,
    convert,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    total,
    where,
)

ORIENTATIONS = 8
WIDTH = CELLS_ACROSS**2 * ORIENTATIONS
CLAMP = 0.2
CONTRAST_FLOOR = 5.0  # the length of the window's mean gradients, in gray levels per pixel
POOLING_GAIN = 2 * CELL**4  # by which a pooled cell exceeds its mean gradients

_WINDOW_ROW = CELLS_ACROSS * ORIENTATIONS
_LANES = 16
_MARGIN = CELL // 2 + 1  # the pooling reaches half a cell outwards, and the gradient one more
_QUADRANT = 128  # steps in the table of directions


def dense_sift(gray: Bytes, stride: int, *, root: bool, length: float = 1.0) -> Bytes:
    """The (patches, 128) descriptors of a (height, width) image, `length` long at most."""
    height, width = gray.shape
    shape = patches_along(height, stride), patches_along(width, stride), WIDTH
    descriptors = np.empty(shape, np.uint8)
    if descriptors.size:
        _describe_windows(pool_gradients(gray), _WINDOW, stride, root, length * LENGTH, descriptors)
    return descriptors.reshape(-1, WIDTH)


def pool_gradients(gray: Bytes) -> Floats:
    """Pool gradients into (rows, columns, orientations) cells, with a border of one cell."""
    padded: Array = cv2.copyMakeBorder(
        gray, _MARGIN, _MARGIN, _MARGIN, _MARGIN + _LANES, cv2.BORDER_REPLICATE
    )
    cells = np.zeros((*(side // CELL + 2 for side in gray.shape), ORIENTATIONS), np.float32)
    _pool_gradients(padded, _VOTES, cells)
    return cells


def symmetry(across: int = CELLS_ACROSS) -> Symmetry:
    """Return the symmetry of orientation histograms in a square of `across` cells a side."""
    columns = np.arange(across**2 * ORIENTATIONS)
    angles = columns * 2 * np.pi / ORIENTATIONS
    slopes = np.rint(7 * np.array([np.cos(angles), np.sin(angles)])).astype(int)
    return Symmetry.of(partial(_moved, columns.reshape(across, across, -1)), slopes)


def _orientation_votes() -> Floats:
    """Each direction's shares of the orientations, indexed as `_pool_gradients` does."""
    position = np.arange(4 * _QUADRANT + 1) / _QUADRANT - 1
    y = np.where(position > 1, 2 - position, position)
    x = np.where(position > 1, -1, 1) * (1 - np.abs(y))
    offset = np.arctan2(y, x)[:, None] * ORIENTATIONS / (2 * np.pi) - np.arange(ORIENTATIONS)
    distance = np.abs((offset + ORIENTATIONS / 2) % ORIENTATIONS - ORIENTATIONS / 2)
    votes: Floats = np.maximum(0, 1 - distance).astype(np.float32)
    return votes


def _window_weights() -> Floats:
    """The weight of each value, which also undoes the factors that the pooling leaves in."""
    centres = CELL * (np.arange(CELLS_ACROSS) - (CELLS_ACROSS - 1) / 2)
    pixels = centres[:, None] + np.arange(1 - CELL, CELL)
    along = np.exp(-0.5 * (pixels / (2 * CELL)) ** 2).mean(axis=1)
    weights = np.outer(along, along) / POOLING_GAIN
    return np.repeat(weights, ORIENTATIONS, axis=1).astype(np.float32)


def _moved(values: Array, mirrors_x: bool, mirrors_y: bool, swaps: bool) -> Array:
    turns = np.arange(ORIENTATIONS)
    if mirrors_x:
        values = values[:, ::-1][..., ORIENTATIONS // 2 - turns]
    if mirrors_y:
        values = values[::-1][..., -turns]
    return values.transpose(1, 0, 2)[..., ORIENTATIONS // 4 - turns] if swaps else values


_VOTES = _orientation_votes()
_WINDOW = _window_weights()


@kernel
def _pool_gradients(padded: Bytes, votes: Floats, cells: Floats) -> None:
    """Visit each block of pixels between four cell centres, and share its votes among them."""
    blocks_across = cells.shape[1] - 1
    magnitudes = np.empty((CELL, padded.shape[1]), np.float32)
    directions = np.empty((CELL, padded.shape[1]), np.uint32)
    for i in range(cells.shape[0] - 1):
        for row in range(CELL):
            y = CELL * i + row + 1
            for x in range(0, CELL * blocks_across, _LANES):
                left = convert(load(padded, (y, x), _LANES), np.float32)
                right = convert(load(padded, (y, x + 2), _LANES), np.float32)
                above = convert(load(padded, (y - 1, x + 1), _LANES), np.float32)
                below = convert(load(padded, (y + 1, x + 1), _LANES), np.float32)
                dx, dy = right - left, below - above
                store(magnitudes, (row, x), sqrt(dx * dx + dy * dy))
                # The position on the diamond |x| + |y| = 1 grows with the angle, and needs no atan.
                height = dy / maximum(absolute(dx) + absolute(dy), 1)
                position = where(dx < 0, 3 - height, 1 + height)
                store(directions, (row, x), convert(position * _QUADRANT + 0.5, np.uint32))

        zero = splat(np.float32(0), ORIENTATIONS)
        upper_carry = lower_carry = zero
        for j in range(blocks_across):
            # A running sum, summed again, weighs four terms 4, 3, 2, 1 with additions alone.
            whole = left = upper = upper_left = zero
            for row in range(CELL):
                running = zero
                for x in range(CELL * j, CELL * j + CELL):
                    vote = load(votes, (directions[row, np.uintp(x)], 0), ORIENTATIONS)
                    running += vote * magnitudes[row, np.uintp(x)]
                    left += running
                whole += running
                upper += whole
                upper_left += left
            lower_left = left * CELL - upper_left
            above = load(cells, (i, j, 0), ORIENTATIONS)
            store(cells, (i, j, 0), above + upper_carry + upper_left)
            store(cells, (i + 1, j, 0), lower_carry + lower_left)
            upper_carry = upper * CELL - upper_left
            lower_carry = (whole * CELL - upper) * CELL - lower_left


@kernel
def _describe_windows(
    cells: Floats, window: Floats, stride: int, root: bool, length: float, out: Bytes
) -> None:
    # Each pass covers a row of patches, so that one patch's sums need not wait for the last's.
    values = np.empty((out.shape[1], CELLS_ACROSS, _WINDOW_ROW), np.float32)
    lengths = np.empty(out.shape[1], np.float32)
    scales = np.empty(out.shape[1], np.float32)
    zero = splat(np.float32(0), _WINDOW_ROW)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            squares = zero
            for row in range(CELLS_ACROSS):
                at = (i * stride + row + 1, j * stride + 1, 0)
                # The pooling subtracts, so rounding can leave an empty bin just below zero.
                pooled = maximum(load(cells, at, _WINDOW_ROW), 0)
                value = pooled * load(window, (row, 0), _WINDOW_ROW)
                store(values, (j, row, 0), value)
                squares += value * value
            lengths[j] = np.sqrt(total(squares))

        for j in range(out.shape[1]):
            squares = zero
            for row in range(CELLS_ACROSS):
                value = minimum(load(values, (j, row, 0), _WINDOW_ROW), lengths[j] * CLAMP)
                store(values, (j, row, 0), sqrt(value) if root else value)
                squares += value if root else value * value
            contrast = min(lengths[j] / np.float32(CONTRAST_FLOOR), np.float32(1))
            scales[j] = length * contrast / np.sqrt(total(squares) + np.float32(1e-12))

        for j in range(out.shape[1]):
            for row in range(CELLS_ACROSS):
                scaled = load(values, (j, row, 0), _WINDOW_ROW) * scales[j]
                rounded = convert(minimum(scaled + 0.5, PEAK), np.uint8)
                store(out, (i, j, row * _WINDOW_ROW), rounded)


CUES = {
    name: Cue(partial(dense_sift, root=root), symmetry(), needs_color=False)
    for name, root in (("sift", False), ("root-sift", True))
}
