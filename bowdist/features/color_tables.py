"""Descriptors that sum, over a patch, a table's row for each pixel's 15-bit color.

A color's row is `R // 8 + 32 (G // 8) + 1024 (B // 8)`, and holds its votes and a mass that is at
least their sum. The descriptor is the square root of the summed votes over the summed mass, so
that Euclidean distance between descriptors is Hellinger distance between histograms.
"""

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.features.lattice import CELL, CELLS_ACROSS, PEAK, patches_along
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, load, minimum, splat, sqrt, store

COLORS = 2**15

_LANES = 16
_FULL_VOTE = 2**16 // CELL**2 - 1  # a cell's sum fits 16 bits


def table_colors() -> Floats:
    """The (32768, 3) RGB values, 0 to 1, at the middle of each row's range."""
    levels = np.arange(COLORS)[:, None] >> np.array([0, 5, 10]) & 31
    colors: Floats = (8 * levels + 3.5) / 255
    return colors


class ColorTable:
    """A descriptor from (32768, width) `votes` and (32768,) `mass`, scaled to `length`."""

    def __init__(self, votes: Floats, mass: Floats, length: int) -> None:
        self._width = votes.shape[1]
        self._length = length
        scale, columns = _FULL_VOTE / mass.max(), (self._width // _LANES + 1) * _LANES
        self._rows = np.zeros((COLORS, columns), np.uint16)
        self._rows[:, : self._width] = np.rint(votes * scale)
        self._rows[:, self._width] = np.rint(mass * scale)

    def describe(self, rgb: Bytes, stride: int) -> Bytes:
        """The (patches, width) descriptors of a (height, width, 3) image."""
        height, width, _ = rgb.shape
        columns = self._rows.shape[1]
        shape = patches_along(height, stride), patches_along(width, stride), columns
        descriptors = np.empty(shape, np.uint8)
        if descriptors.size:
            cells = np.empty((height // CELL, width // CELL, columns), np.float32)
            _pool_rows(rgb.reshape(height, -1), self._rows, cells)
            _describe_windows(cells, stride, self._width, self._length, descriptors)
        return descriptors.reshape(-1, columns)[:, : self._width]


@kernel
def _pool_rows(pixels: Bytes, table: Integers, cells: Floats) -> None:
    colors = np.empty((CELL, CELL * cells.shape[1]), np.uint16)
    for i in range(cells.shape[0]):
        for row in range(CELL):
            line = pixels[CELL * i + row]
            for x in range(colors.shape[1]):
                red, green, blue = line[3 * x], line[3 * x + 1], line[3 * x + 2]
                colors[row, x] = (red >> 3) | (green >> 3) << 5 | (blue >> 3) << 10
        for j in range(cells.shape[1]):
            for column in range(0, table.shape[1], _LANES):
                sums = splat(np.uint16(0), _LANES)
                for row in range(CELL):
                    for x in range(CELL):
                        sums += load(table, (colors[row, np.uintp(CELL * j + x)], column), _LANES)
                store(cells, (i, j, column), convert(sums, np.float32))


@kernel
def _describe_windows(cells: Floats, stride: int, mass: int, length: int, out: Bytes) -> None:
    sums = np.empty(out.shape[1:], np.float32)
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for column in range(0, out.shape[2], _LANES):
                window = splat(np.float32(0), _LANES)
                for row in range(CELLS_ACROSS):
                    for x in range(CELLS_ACROSS):
                        window += load(cells, (i * stride + row, j * stride + x, column), _LANES)
                store(sums, (j, column), window)
        for j in range(out.shape[1]):
            scale = np.float32(length * length) / max(sums[j, mass], np.float32(1))
            for column in range(0, out.shape[2], _LANES):
                value = sqrt(load(sums, (j, column), _LANES) * scale)
                store(out, (i, j, column), convert(minimum(value + 0.5, PEAK), np.uint8))
