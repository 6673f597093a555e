"""The mean and the deviation of the three opponent channels in each quarter of the patch.

Square roots spend more of the range on the weak colors that most patches have.
The quarters are nearly alike, so their average is stored, and then their three Haar differences
(left and right, top and bottom, the diagonals), magnified: a whitening that needs no training.
"""

import numpy as np

from bowdist.arrays import Array, Bytes, Floats
from bowdist.features.cue import Cue
from bowdist.features.lattice import CELL, patches_along
from bowdist.features.opponent import to_opponent
from bowdist.features.symmetry import Symmetry
from bowdist.simd.jit import kernel

WIDTH = 4 * 6

_INTENSITY_WEIGHT = 0.4
_MEAN_GAIN, _DEVIATION_GAIN, _DIFFERENCE_GAIN = 2.4, 6.0, 3.0
_OFFSET = 28.0  # the most that a signed value can be, for a length within LENGTH


def _moved(mirrors_x: bool, mirrors_y: bool, swaps: bool) -> Array:
    values = np.arange(WIDTH).reshape(4, -1)
    values = np.where(np.c_[[False, mirrors_x, mirrors_y, mirrors_x != mirrors_y]], ~values, values)
    return values[[0, 2, 1, 3]] if swaps else values


def color_moments(rgb: Bytes, stride: int) -> Bytes:
    height, width, _ = rgb.shape
    rows, columns = patches_along(height, stride), patches_along(width, stride)
    cells = np.empty((height // CELL, width // CELL, 6), np.float32)
    _sum_cells(to_opponent(rgb).reshape(height, -1), cells)
    descriptors = np.empty((rows, columns, 4, 6), np.uint8)
    _describe_quarters(cells, stride, descriptors)
    return descriptors.reshape(-1, WIDTH)


@kernel
def _sum_cells(pixels: Bytes, cells: Floats) -> None:
    """Each cell's three sums, about mid-gray, and its three sums of squares."""
    sums, squares = np.empty((2, pixels.shape[1]), np.int32)
    for i in range(cells.shape[0]):
        sums[:] = squares[:] = 0
        for row in range(CELL):
            for x, pixel in enumerate(pixels[CELL * i + row]):
                value = np.int32(np.int32(pixel) - 128)
                sums[x] += value
                squares[x] += value * value
        for j in range(cells.shape[1]):
            for channel in range(3):
                x = 3 * CELL * j + channel
                cells[i, j, channel] = sums[x] + sums[x + 3] + sums[x + 6] + sums[x + 9]
                cells[i, j, 3 + channel] = (
                    squares[x] + squares[x + 3] + squares[x + 6] + squares[x + 9]
                )


@kernel
def _describe_quarters(cells: Floats, stride: int, out: Bytes) -> None:
    # A quarter serves up to four patches, so each is described once.
    step = 2 - stride % 2
    quarters = np.empty((cells.shape[0] - 1, cells.shape[1] - 1, 6), np.float32)
    for i in range(0, quarters.shape[0], step):
        for j in range(0, quarters.shape[1], step):
            for channel in range(3):
                mean = square = np.float32(0)
                for row, column in ((i, j), (i, j + 1), (i + 1, j), (i + 1, j + 1)):
                    mean += cells[row, column, channel] / np.float32(4 * CELL**2)
                    square += cells[row, column, 3 + channel] / np.float32(4 * CELL**2)
                weight = np.float32(_INTENSITY_WEIGHT if channel == 0 else 1)
                deviation = np.sqrt(max(square - mean * mean, np.float32(0)))
                root = np.copysign(np.sqrt(abs(mean) * weight), mean)
                quarters[i, j, channel] = root * _MEAN_GAIN + _OFFSET
                quarters[i, j, 3 + channel] = np.sqrt(deviation * weight) * _DEVIATION_GAIN
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            y, x = i * stride, j * stride
            for k in range(6):
                a, b = quarters[y, x, k], quarters[y, x + 2, k]
                c, d = quarters[y + 2, x, k], quarters[y + 2, x + 2, k]
                out[i, j, 0, k] = (a + b + c + d) / 4 + 0.5
                for row, difference in enumerate((a - b + c - d, a + b - c - d, a - b - c + d), 1):
                    value = min(max(difference * (_DIFFERENCE_GAIN / 4), -_OFFSET), _OFFSET)
                    out[i, j, row, k] = value + (_OFFSET + 0.5)


# The gradient is that of the intensity: right less left, and bottom less top.
_SYMMETRY = Symmetry.of(_moved, -np.eye(WIDTH, dtype=int)[[6, 12]], round(2 * _OFFSET))

CUES = {"color-moments": Cue(color_moments, _SYMMETRY)}
