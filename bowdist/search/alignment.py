"""Whether two thumbnails are near copies: one is laid on the other, and fine detail decides.

The best of many poses starts the method of Lucas and Kanade (1981), which fits an affine map from
coarse to fine. A map leads from the second picture's places to the first's, both from -1 to 1.

Distinct pictures can agree in their edges, stripes and any regular pattern. So the test is on the
mixed derivative, which a straight edge along either axis lacks, and on the phases of its waves
alone, of which a regular pattern has few. The less of a picture has detail, the more must agree.
"""

from itertools import product

import cv2
import numpy as np

from bowdist.arrays import Bytes, Floats, Integers
from bowdist.search.thumbnails import SIDE, blur, local_contrast, shrink
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import load, splat, total

# From coarse to fine: a side, the scale of the detail, and the correlation needed to go on.
_LEVELS = (16, 2.5, 0.7), (32, 2.0, 0.65), (SIDE, 1.5, 0.5)
_STILL, _LEAST_STILL = 0.15, 0.4  # If the camera hardly moved, something before it may have.
_MOST_STEPS, _LEAST_STEP = 6, 0.05  # pixels
_LANES = 16
_LEAST_SHARED = 0.3  # of the picture
_FAINTEST = 0.5  # the mean square of a mixed derivative that counts as half a detail
_LEAST_DETAIL, _SPARSE = 0.02, 0.15  # shares of the picture
_MOST_NEEDED = 0.9
_MOST_MOVED = 0.05

_FINE, _SAMPLES = 48, 8  # sides of the grid on which poses are tried, and of each one's samples
_POSES = np.array(
    [
        [[mirror * turn.real, -turn.imag, x], [mirror * turn.imag, turn.real, y], [0, 0, 1]]
        for mirror, angle, zoom in product((1, -1), range(0, 360, 15), (1, 0.8, 1.25))
        for turn in [zoom * np.exp(1j * np.radians(angle))]
        for x, y in product((0, -0.14, 0.14), repeat=2)
    ]
)
_GRID = np.array([(x, y, 1) for y, x in product(np.linspace(-0.66, 0.66, _SAMPLES), repeat=2)])
_CELLS = ((_GRID @ _POSES.mT + 1) * _FINE / 2).clip(0, _FINE - 1).astype(np.intp)
_SAMPLED = np.ascontiguousarray((_CELLS[..., 1] * _FINE + _CELLS[..., 0]).T)  # (samples, poses)

_DOWN, _ACROSS = abs(np.fft.fftfreq(SIDE))[:, None], np.fft.rfftfreq(SIDE)
_BAND = (np.minimum(_DOWN, _ACROSS) > 0.03) & (abs(np.hypot(_DOWN, _ACROSS) - 0.3) < 0.1)


def are_near_copies(thumbnails: Bytes, pairs: Integers) -> list[bool]:
    """Judge pairs of (images, side, side) thumbnails. It is quickest if they are in order."""
    grays, verdicts = thumbnails.astype(np.float32), []
    coarse = _level(shrink(grays, _LEVELS[0][0]), 0)
    sampled = [cv2.resize(it, (_FINE, _FINE)).ravel() for it in blur(coarse, 0.7)]
    for own in np.split(pairs, np.flatnonzero(np.diff(pairs[:, 0])) + 1):
        first, others = own[0, 0], own[:, 1]
        middles = np.array([sampled[it][_SAMPLED[:, 0]] for it in others])
        for second, poses in zip(others, _best_poses(sampled[first], middles), strict=True):
            fits = (
                _refine(coarse[first], coarse[second], _POSES[it]) for it in sorted({0, *poses})
            )
            verdicts.append(
                _goes_on_agreeing(grays[first], grays[second], *max(fits, key=lambda it: it[0]))
            )
    return verdicts


def _level(gray: Floats, level: int) -> Floats:
    return local_contrast(blur(gray, 0.6), _LEVELS[level][1])


def _best_poses(first: Floats, others: Floats) -> Integers:
    posed = first.take(_SAMPLED, mode="wrap")  # which is quicker than checking
    posed -= posed.mean(axis=0)
    fits = others @ posed / np.sqrt(np.einsum("ij,ij->j", posed, posed) + 1e-9)
    return np.argpartition(-fits, 2)[:, :2]


def _goes_on_agreeing(first: Floats, second: Floats, correlation: float, affine: Floats) -> bool:
    for level, (side, _, least) in enumerate(_LEVELS):
        if level:
            one, other = _level(shrink(np.array([first, second]), side), level)
            correlation, affine = _refine(one, other, affine)
        if not correlation > (_LEAST_STILL if abs(affine - np.eye(3)).max() < _STILL else least):
            return False
    laid, inside = _warp(first, affine)
    shared = np.asarray(cv2.erode(inside, np.ones((5, 5), np.uint8), borderValue=0), np.float32)
    details = _detail(laid, shared), _detail(second, shared)
    amount = min(float((it * it).mean()) for it in details)
    # Any two small, simple shapes can be laid on each other.
    is_moved = abs(affine - affine.round()).max() > _MOST_MOVED
    if shared.mean() < _LEAST_SHARED or amount < (_SPARSE if is_moved else _LEAST_DETAIL):
        return False
    # A sharp border would give both pictures the same waves.
    one, other = np.fft.rfft2(np.array(details) * blur(np.pad(shared[2:-2, 2:-2], 2), 2) ** 4)[
        :, _BAND
    ]
    products = one * other.conj()
    agreement = (products.real / (abs(products) + 1e-6)).mean()
    return bool(agreement > min(0.25 + 0.11 / amount, _MOST_NEEDED))


def _detail(gray: Floats, shared: Floats) -> Floats:
    mixed = np.asarray(cv2.Sobel(gray, -1, 1, 1, scale=0.25)) * shared
    detail: Floats = mixed / np.sqrt(np.asarray(cv2.blur(mixed * mixed, (7, 7))) + _FAINTEST)
    return detail


@kernel
def _warp(first: Floats, affine: Floats) -> tuple[Floats, Floats]:
    """Return the first picture at the second's pixels, and 1 where it has any."""
    side, middle = len(first), (len(first) - 1) / 2
    laid, inside = np.zeros_like(first), np.zeros_like(first)
    for i in range(side):
        x = affine[0, 1] * (i - middle) - affine[0, 0] * middle + affine[0, 2] * side / 2 + middle
        y = affine[1, 1] * (i - middle) - affine[1, 0] * middle + affine[1, 2] * side / 2 + middle
        for j in range(side):
            if 0 <= x < side - 1 and 0 <= y < side - 1:
                u, v = np.uint32(x), np.uint32(y)
                upper = first[v, u] + (x - u) * (first[v, u + 1] - first[v, u])
                lower = first[v + 1, u] + (x - u) * (first[v + 1, u + 1] - first[v + 1, u])
                laid[i, j], inside[i, j] = upper + (y - v) * (lower - upper), 1
            x, y = x + affine[0, 0], y + affine[1, 0]
    return laid, inside


@kernel
def _refine(first: Floats, second: Floats, affine: Floats) -> tuple[float, Floats]:
    """Improve a map by Gauss-Newton steps. Returns the correlation that it gives, and the map."""
    side, affine, correlation = len(first), affine.copy(), 0.0
    terms = np.zeros((7, side * side), np.float32)  # six slopes, and the error
    system = np.empty((6, 7))
    for _ in range(_MOST_STEPS):
        laid, inside = _warp(first, affine)
        xx = yy = xy = np.float32(1e-6)
        for i in range(1, side - 1):
            for j in range(1, side - 1):
                used = inside[i - 1, j] * inside[i + 1, j] * inside[i, j - 1] * inside[i, j + 1]
                x, y = laid[i, j] * used, second[i, j] * used
                xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
                weight = used / np.sqrt(
                    np.float32(1) + (y - x) * (y - x)
                )  # What moved counts less.
                across = second[i, j + 1] - second[i, j - 1] + laid[i, j + 1] - laid[i, j - 1]
                down = second[i + 1, j] - second[i - 1, j] + laid[i + 1, j] - laid[i - 1, j]
                u, v, at = (2 * j + 1) / side - 1, (2 * i + 1) / side - 1, i * side + j
                for row, slope in ((0, across * weight / 4), (3, down * weight / 4)):
                    terms[row, at], terms[row + 1, at] = slope * u, slope * v
                    terms[row + 2, at] = slope
                terms[6, at] = (y - x) * weight
        correlation = xy / np.sqrt(xx * yy)
        for a in range(6):
            for b in range(a, 7):
                sums = splat(np.float32(0), _LANES)
                for at in range(0, side * side, _LANES):
                    sums += load(terms, (a, at), _LANES) * load(terms, (b, at), _LANES)
                system[a, b] = total(sums)
            system[a, a] += side / 10
        step = _solve(system)
        for row in range(2):
            x, y = affine[row, 0], affine[row, 1]
            for column in range(3):
                affine[row, column] += (x * step[column] + y * step[3 + column]) * 2 / side
        if max(step.max(), -step.min()) < _LEAST_STEP:
            break
    return correlation, affine


@kernel
def _solve(system: Floats) -> Floats:
    """Solve a positive definite system, given as its upper half and then its right side."""
    size = len(system)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            for column in range(row, size + 1):
                system[row, column] -= (
                    system[pivot, row] / system[pivot, pivot] * system[pivot, column]
                )
    solution = np.zeros(size)
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            system[row, size] -= system[row, column] * solution[column]
        solution[row] = system[row, size] / system[row, row]
    return solution
