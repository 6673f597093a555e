"""A Gaussian scale space, and the blobs and saddles in it.

An octave is the image at one size, blurred to FIRST_SIGMA * 2 ** (level / STEPS) of its own pixels
for STEPS + 2 levels. The next octave is every other pixel of level STEPS, so pixel (x, y) of octave
n is pixel (x * 2 ** n, y * 2 ** n) of the first. A keypoint is a maximum, among its 26 neighbours
in place and level, of the size of the Hessian's determinant times sigma ** 4 (Lindeberg, 1998).
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import (
    absolute,
    convert,
    greatest,
    load,
    maximum,
    minimum,
    store,
    total,
    where,
)

STEPS = 3
FIRST_SIGMA = 1.25
FAINTEST = 0.5  # A blob's strength is a quarter of its contrast, in gray levels.

_LEVELS = STEPS + 2
_LANES = 32
_OWN_SIGMA = 0.5  # of a sharp image
_SMALLEST_SIDE = 12
_BORDER = 3  # pixels, in which the Hessian would be that of the repeated edge
_SIGMAS = FIRST_SIGMA * 2 ** (np.arange(_LEVELS) / STEPS)
_GAINS = (_SIGMAS**4).astype(np.float32)
_RISING = np.arange(_LANES, dtype=np.float32)
_FIRST, _SLOPE = np.array([[1, 0], [-1, 1]], np.float32)  # of two neighbours' weights


class ScaleSpace(NamedTuple):
    """All octaves in one array.

    Attributes:
        shapes: (octaves, 4): where each starts, its height, its width, and the length of its rows,
            which leaves room for vectors to pass their ends.
    """

    values: Floats
    shapes: Integers

    @classmethod
    def of(cls, gray: Bytes) -> Self:
        (height, width), start, shapes = gray.shape, 0, []
        while min(height, width) >= _SMALLEST_SIDE:
            shapes.append((start, height, width, width + _LANES + 1))
            start += _LEVELS * height * shapes[-1][-1]
            height, width = (height + 1) // 2, (width + 1) // 2
        space = cls(np.empty(start, np.float32), np.array(shapes, np.intp).reshape(-1, 4))
        first: Floats | Bytes = gray
        for number, (_, _, width, _) in enumerate(shapes):
            levels = space.octave(number)
            unblurred = levels[0 if number else 1]
            unblurred[:, :width], unblurred[:, width:] = first, 0
            if not number:
                _blur(unblurred, width, _FIRST_TAPS, levels[0])
            for level, taps in enumerate(_TAPS):
                _blur(levels[level], width, taps, levels[level + 1])
            first = levels[STEPS, ::2, :width:2]
        return space

    def octave(self, number: int) -> Floats:
        """Return its (levels, height, row length) values."""
        start, height, _, length = self.shapes[number]
        return self.values[start : start + _LEVELS * height * length].reshape(-1, height, length)

    def extrema(self) -> Floats:
        """Return (keypoints, 4): x, y and sigma in the image's pixels, and strength."""
        parts = [np.empty((0, 4), np.float32)]
        for number, (_, height, width, _) in enumerate(self.shapes):
            found = np.empty((height * width // 2, 4), np.float32)  # No two maxima are neighbours.
            count = _find_extrema(self.octave(number), width, _GAINS, found)
            parts.append(found[:count] * np.array([2**number] * 3 + [1], np.float32))
        return np.concatenate(parts)


@kernel
def sample(
    space: ScaleSpace, x: float, y: float, blur: float, step: float, angle: float, out: Floats
) -> None:
    """Fill `out` with a turned grid about (x, y), from the level that is nearest in `blur`."""
    depth = max(0, round(STEPS * np.log2(blur / FIRST_SIGMA)))
    number = min(depth // STEPS, len(space.shapes) - 1)
    start, height, width, length = space.shapes[number]
    above = space.values[start + min(depth - STEPS * number, _LEVELS - 1) * height * length :]
    below, shrink = above[length:], 0.5**number
    cos, sin = step * shrink * np.cos(angle), step * shrink * np.sin(angle)
    rows, columns = out.shape
    offsets = load(_RISING, 0, _LANES) + (1 - columns) / 2
    places, shares = np.empty(_LANES, np.uint32), np.empty((2, _LANES), np.float32)
    for row in range(rows):
        down = row + (1 - rows) / 2
        at_x = minimum(maximum(offsets * cos + (x * shrink - down * sin), 0), width - 1.01)
        at_y = minimum(maximum(offsets * sin + (y * shrink + down * cos), 0), height - 1.01)
        left, top = convert(at_x, np.uint32), convert(at_y, np.uint32)
        store(places, 0, top * length + left)
        store(shares, (0, 0), at_x - convert(left, np.float32))
        store(shares, (1, 0), at_y - convert(top, np.float32))
        for column in range(columns):
            upper = load(above, places[column], 2)
            pair = upper + (load(below, places[column], 2) - upper) * shares[1, column]
            out[row, column] = total(
                pair * (load(_FIRST, 0, 2) + load(_SLOPE, 0, 2) * shares[0, column])
            )


def _taps(before: float, after: float) -> Floats:
    """Return the middle and one side of the Gaussian that leads from one blur to another."""
    sigma = np.sqrt(after**2 - before**2)
    taps = np.exp(-0.5 * (np.arange(round(3 * sigma) + 1) / sigma) ** 2)
    normalised: Floats = (taps / (2 * taps.sum() - 1)).astype(np.float32)
    return normalised


_FIRST_TAPS, *_TAPS = (_taps(*it) for it in pairwise([_OWN_SIGMA, *_SIGMAS]))


@kernel
def _blur(image: Floats, width: int, taps: Floats, out: Floats) -> None:
    height, radius = len(image), len(taps) - 1
    row = np.zeros(image.shape[1] + 2 * radius, np.float32)
    for y in range(height):
        for x in range(0, width, _LANES):
            sums = load(image, (y, x), _LANES) * taps[0]
            for step in range(1, radius + 1):
                above = load(image, (max(y - step, 0), x), _LANES)
                sums += (above + load(image, (min(y + step, height - 1), x), _LANES)) * taps[step]
            store(row, radius + x, sums)
        row[:radius], row[radius + width :] = row[radius], row[radius + width - 1]
        out[y, width:] = 0  # Whatever was in that memory might be slow to compute with.
        for x in range(radius, radius + width, _LANES):
            sums = load(row, x, _LANES) * taps[0]
            for step in range(1, radius + 1):
                sums += (load(row, x - step, _LANES) + load(row, x + step, _LANES)) * taps[step]
            store(out, (y, x - radius), sums)


@kernel
def _find_extrema(levels: Floats, width: int, gains: Floats, found: Floats) -> int:
    # The responses of the last three rows, and the greatest of each with its two neighbours.
    responses = np.zeros((3, _LEVELS, levels.shape[2] + 1), np.float32)
    widened, peaks, count = np.zeros_like(responses), np.empty(_LANES, np.float32), 0
    for last in range(_BORDER - 1, levels.shape[1] - _BORDER + 1):
        up, row, down = (last + 1) % 3, (last + 2) % 3, last % 3
        for level in range(_LEVELS):
            _respond(levels[level], last, width, gains[level], responses[down, level])
            for x in range(1, width - 1, _LANES):
                left = load(responses, (down, level, x - 1), _LANES)
                sides = maximum(left, load(responses, (down, level, x + 1), _LANES))
                own = load(responses, (down, level, x), _LANES)
                store(widened, (down, level, x), maximum(sides, own))
        if last <= _BORDER:
            continue
        for level in range(1, STEPS + 1):
            for start in range(_BORDER, width - _BORDER, _LANES):
                rival = maximum(load(responses, (row, level, start - 1), _LANES), FAINTEST**2)
                rival = maximum(rival, load(responses, (row, level, start + 1), _LANES))
                for other in (up, down):
                    rival = maximum(rival, load(widened, (other, level, start), _LANES))
                for other in range(3):
                    rival = maximum(rival, load(widened, (other, level - 1, start), _LANES))
                    rival = maximum(rival, load(widened, (other, level + 1, start), _LANES))
                own = load(responses, (row, level, start), _LANES)
                own = where(own > rival, own, 0)
                if not greatest(own):
                    continue
                store(peaks, 0, own)
                for x in range(start, min(start + _LANES, width - _BORDER)):
                    if peaks[x - start]:
                        _refine(responses, last - 1, level, x, found[count])
                        count += 1
    return count


@kernel
def _refine(responses: Floats, y: int, level: int, x: int, out: Floats) -> None:
    up, row, down = (y - 1) % 3, y % 3, (y + 1) % 3
    peak = responses[row, level, x]
    out[0] = x + summit(responses[row, level, x - 1], peak, responses[row, level, x + 1])
    out[1] = y + summit(responses[up, level, x], peak, responses[down, level, x])
    deeper = summit(responses[row, level - 1, x], peak, responses[row, level + 1, x])
    out[2], out[3] = FIRST_SIGMA * np.exp2((level + deeper) / STEPS), np.sqrt(peak)


@kernel
def _respond(image: Floats, y: int, width: int, gain: float, out: Floats) -> None:
    for x in range(1, width - 1, _LANES):
        twice = load(image, (y, x), _LANES) * 2
        xx = load(image, (y, x - 1), _LANES) + load(image, (y, x + 1), _LANES) - twice
        yy = load(image, (y - 1, x), _LANES) + load(image, (y + 1, x), _LANES) - twice
        rising = load(image, (y - 1, x - 1), _LANES) + load(image, (y + 1, x + 1), _LANES)
        falling = load(image, (y - 1, x + 1), _LANES) + load(image, (y + 1, x - 1), _LANES)
        xy = (rising - falling) * 0.25
        store(out, x, absolute(xx * yy - xy * xy) * gain)


@kernel
def summit(before: float, peak: float, after: float) -> float:
    """Return how far from a peak the parabola through it and its two neighbours is highest."""
    return (after - before) / (2 * (2 * peak - before - after))
