"""Whether two thumbnails are near copies: one is laid on the other, and fine detail decides.

The best of many poses starts the method of Lucas and Kanade (1981), which fits an affine map from
coarse to fine. A map leads from the second picture's places to the first's, both from -1 to 1.

Distinct pictures can agree in their edges, stripes and any regular pattern. So the test is on the
mixed derivative, which a straight edge along either axis lacks, and on the phases of its waves
alone, of which a regular pattern has few. The less of a picture has detail, the more must agree.
"""

from itertools import product
from operator import itemgetter

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, Floats, Integers
from bowdist.search.thumbnails import SIDE, blur, local_contrast, shrink
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, load, maximum, minimum, splat, sqrt, store, total, where

# From coarse to fine: a side, the scale of the detail, and the correlation needed to go on.
_LEVELS = (16, 2.5, 0.7), (32, 2.0, 0.65), (SIDE, 1.5, 0.5)
_STILL, _LEAST_STILL = 0.15, 0.4  # If the camera hardly moved, something before it may have.
_MOST_STEPS, _LEAST_STEP = 6, 0.05  # pixels
_LANES = 16
_LANE_NUMBERS = np.arange(_LANES, dtype=np.float32)
_PAIRS_AT_ONCE = 2 * _LANES  # whose pictures stay in the CPU's cache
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
_SAMPLED = (_CELLS[..., 1] * _FINE + _CELLS[..., 0]).astype(np.uint16)  # (poses, samples)
_ENLARGING = np.asarray(cv2.resize(np.eye(_LEVELS[0][0], dtype="f4"), (_LEVELS[0][0], _FINE)))

_DOWN, _ACROSS = abs(np.fft.fftfreq(SIDE))[:, None], np.fft.rfftfreq(SIDE)
_BAND = (np.minimum(_DOWN, _ACROSS) > 0.03) & (abs(np.hypot(_DOWN, _ACROSS) - 0.3) < 0.1)


def are_near_copies(thumbnails: Bytes, pairs: Integers) -> Array:
    """Judge pairs of (images, side, side) thumbnails."""
    verdicts = np.zeros(len(pairs), bool)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        grays = thumbnails[pairs[start : start + _PAIRS_AT_ONCE]].astype(np.float32)
        for row, affine in zip(*_align(grays), strict=True):
            verdicts[start + row] = _agrees_in_detail(grays[row, 0], grays[row, 1], affine)
    return verdicts


def _align(grays: Floats) -> tuple[Integers, Floats]:
    """Return which of (pairs, 2, side, side) pictures can be laid on each other, and the maps."""
    rows = np.arange(len(grays))
    affines: Floats = np.empty(0)
    for level, (side, sigma, least) in enumerate(_LEVELS):
        pictures = local_contrast(blur(shrink(grays[rows], side), 0.6), sigma)
        starts = affines[:, None] if level else _POSES[_likely_poses(pictures)]
        correlations, affines = _refine_each(pictures, starts)
        is_still = abs(affines - np.eye(3)).max(axis=(1, 2)) < _STILL
        goes_on = correlations > np.where(is_still, _LEAST_STILL, least)
        if not len(rows := rows[goes_on]):
            return rows, affines[:0]
        affines = affines[goes_on]
    return rows, affines


def _likely_poses(pictures: Floats) -> Integers:
    """Return for each pair the pose that moves nothing, and the two that fit best."""
    fine = np.zeros((-(-len(pictures) // _LANES) * _LANES, 2, _FINE, _FINE), np.float32)
    fine[: len(pictures)] = _ENLARGING @ blur(pictures, 0.7) @ _ENLARGING.T
    groups = fine.reshape(-1, _LANES, 2, _FINE**2).transpose(0, 2, 3, 1)
    best = [_best_poses(it[0].copy(), it[1][_SAMPLED[0]].copy(), _SAMPLED) for it in groups]
    return np.hstack(best).T[: len(pictures)]


@kernel
def _best_poses(firsts: Floats, middles: Floats, sampled: Integers) -> Integers:
    """Correlate each pose of the first pictures with the second's middles, a pair to a lane."""
    zero, poses = splat(np.float32(0), _LANES), np.zeros((3, _LANES), np.int32)
    mean, best, second = zero, zero - np.inf, zero - np.inf
    for sample in range(len(middles)):
        mean += load(middles, (sample, 0), _LANES) / len(middles)
    best_pose = second_pose = splat(np.int32(0), _LANES)
    for pose in range(len(sampled)):
        sums = squares = products = zero
        for sample in range(len(middles)):
            values = load(firsts, (sampled[pose, sample], 0), _LANES)
            sums, squares = sums + values, squares + values * values
            products += values * load(middles, (sample, 0), _LANES)
        fit = (products - sums * mean) / sqrt(maximum(squares - sums * sums / len(middles), 1e-6))
        own = splat(np.int32(pose), _LANES)
        second_pose = where(fit > best, best_pose, where(fit > second, own, second_pose))
        best_pose = where(fit > best, own, best_pose)
        best, second = maximum(fit, best), maximum(minimum(fit, best), second)
    store(poses, (1, 0), best_pose)
    store(poses, (2, 0), second_pose)
    return poses


def _agrees_in_detail(first: Floats, second: Floats, affine: Floats) -> bool:
    laid, inside = _warp(first, affine)
    shared = np.asarray(cv2.erode(inside, np.ones((5, 5), np.uint8), borderValue=0), np.float32)
    details = _detail(laid, shared), _detail(second, shared)
    amount = min(float((it * it).mean()) for it in details)
    # Any two small, simple shapes can be laid on each other.
    is_moved = abs(affine - affine.round()).max() > _MOST_MOVED
    if shared.mean() < _LEAST_SHARED or amount < (_SPARSE if is_moved else _LEAST_DETAIL):
        return False
    # A sharp border would give both pictures the same waves.
    window = np.square(np.square(blur(shared, 2)))
    one, other = np.fft.rfft2(np.array(details) * window)[:, _BAND]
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
    laid, inside = np.empty((side, side), np.float32), np.empty((side, side), np.float32)
    places, corners = np.empty(_LANES, np.uint32), np.empty((4, _LANES), np.float32)
    flat, lanes = first.reshape(-1), load(_LANE_NUMBERS, 0, _LANES)
    for i in range(side):
        for j in range(0, side, _LANES):
            across, down = lanes + (j - middle), i - middle
            x = across * affine[0, 0] + (affine[0, 1] * down + affine[0, 2] * side / 2 + middle)
            y = across * affine[1, 0] + (affine[1, 1] * down + affine[1, 2] * side / 2 + middle)
            is_inside = (minimum(x, y) > -1e-9) & (maximum(x, y) < side - 1)
            x, y = where(is_inside, x, 0), where(is_inside, y, 0)
            u, v = convert(x, np.int32), convert(y, np.int32)
            store(places, 0, convert(v * side + u, np.uint32))
            for lane, at in enumerate(places):
                below = at + np.uintp(side)
                corners[0, lane], corners[1, lane] = flat[at], flat[at + np.uintp(1)]
                corners[2, lane], corners[3, lane] = flat[below], flat[below + np.uintp(1)]
            x, y = x - convert(u, np.float32), y - convert(v, np.float32)
            upper, lower = load(corners, (0, 0), _LANES), load(corners, (2, 0), _LANES)
            upper += x * (load(corners, (1, 0), _LANES) - upper)
            lower += x * (load(corners, (3, 0), _LANES) - lower)
            store(laid, (i, j), where(is_inside, upper + y * (lower - upper), 0))
            store(inside, (i, j), where(is_inside, splat(np.float32(1), _LANES), 0))
    return laid, inside


def _refine_each(pictures: Floats, starts: Floats) -> tuple[Floats, Floats]:
    """Refine each pair's few maps, and return the best correlation of each pair, with its map."""
    fits = [
        max((_refine(pair[0], pair[1], it) for it in own), key=itemgetter(0))
        for pair, own in zip(pictures, starts, strict=True)
    ]
    return np.array([it[0] for it in fits]), np.array([it[1] for it in fits])


@kernel
def _refine(first: Floats, second: Floats, affine: Floats) -> tuple[float, Floats]:
    """Improve a map by Gauss-Newton steps. Returns the correlation that it gives, and the map."""
    side, affine, correlation = len(first), affine.copy(), 0.0
    terms = np.zeros((7, side * side), np.float32)  # six slopes, and the error
    system, lanes = np.empty((6, 7)), load(_LANE_NUMBERS, 0, _LANES)
    for _ in range(_MOST_STEPS):
        laid, inside = _warp(first, affine)
        xx = yy = xy = splat(np.float32(0), _LANES)
        for i in range(1, side - 1):
            for j in range(0, side, _LANES):
                # At a row's ends the neighbours are of other rows, and are not used.
                left, right, above, below = (i, j - 1), (i, j + 1), (i - 1, j), (i + 1, j)
                used = load(inside, left, _LANES) * load(inside, right, _LANES)
                used = used * load(inside, above, _LANES) * load(inside, below, _LANES)
                used = where((lanes + j > 0) & (lanes + j < side - 1), used, 0)
                x, y = load(laid, (i, j), _LANES) * used, load(second, (i, j), _LANES) * used
                xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
                weight = used / sqrt(1 + (y - x) * (y - x))  # What moved counts less.
                u, v, at = ((lanes + j) * 2 + 1) / side - 1, (2 * i + 1) / side - 1, i * side + j
                for row, (before, after) in enumerate(((left, right), (above, below))):
                    rise = load(second, after, _LANES) - load(second, before, _LANES)
                    rise += load(laid, after, _LANES) - load(laid, before, _LANES)
                    slope = rise * weight / 4
                    for column, term in enumerate((slope * u, slope * v, slope)):
                        store(terms, (3 * row + column, at), term)
                store(terms, (6, at), (y - x) * weight)
        correlation = total(xy) / np.sqrt((total(xx) + 1e-6) * (total(yy) + 1e-6))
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
