"""Whether one picture is a copy of another: keypoints align the two, and their pixels decide.

Keypoints alone would join pictures that share only a logo or a caption, and thumbnails alone would
miss a copy that is cropped or turned. A copy agrees in most of its coarse detail. It may have
something added, such as a caption, but no fine detail *replaced* by other detail of like strength,
as the words of two invoices or the pictures in two screenshots are.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np
import simplejpeg

from bowdist.arrays import Array, Bytes, Floats
from bowdist.corpus.decode import limit_size
from bowdist.features.feature_set import Picture
from bowdist.features.scaling import resize, to_gray
from bowdist.search.hamming import HammingEmbedder
from bowdist.search.traits import Subject
from bowdist.search.verification import verify

_FINE_SIDE, _COARSE_SIDE, _QUALITY = 384, 96, 70
_LEAST_SUBJECT = 0.01  # of a picture's area, or it is nearly blank
_FEWEST_INLIERS = 4
_LEAST_HELD = 0.7  # the share of one picture that the other must show
_LEAST_SHOWN = 0.125  # and the share of that other which this must fill
_WINDOW = 9  # pixels a side, within which two thumbnails are correlated
_LEAST_DETAIL = 4 * _WINDOW**2  # pixels
_AGREEING, _CONFLICTING = 0.7, 0.5  # correlations
_FAINTEST, _FAINTEST_SLOPES = 4.0, 6.0  # mean squares of gray levels, below which a window is flat
_LIKE_STRENGTH = 6.0  # a ratio of mean squares
_LEAST_AGREEMENT, _MOST_REPLACED = 0.5, 0.09  # shares of the detail


class Fingerprint(NamedTuple):
    """What is kept of a picture's subject. `thumbnail` has the bytes of a gray JPEG file."""

    keypoints: Array
    mirrored: Array
    thumbnail: Bytes

    @classmethod
    def of(cls, hamming: HammingEmbedder, picture: Picture) -> Self:
        rgb = Subject.of(picture.rgb).rgb
        if rgb.size < _LEAST_SUBJECT * picture.rgb.size:
            rgb = rgb[:1, :1]
        gray = limit_size(to_gray(rgb), _FINE_SIDE)
        thumbnail = simplejpeg.encode_jpeg(gray[..., None], _QUALITY, "GRAY", "Gray")
        straight, mirrored = hamming.embed(Picture(rgb))
        return cls(straight, mirrored, np.frombuffer(thumbnail, np.uint8))

    def likeness(self, other: Fingerprint, is_mirrored: bool) -> float:
        """Return the share of the detail in which a copy agrees with this, or 0 for no copy."""
        own = self.mirrored if is_mirrored else self.keypoints
        ((_, inliers, (a, b, c)),) = verify(own[:, None], [other.keypoints])
        if len(inliers) < _FEWEST_INLIERS:
            return 0.0
        first, second = (
            simplejpeg.decode_jpeg(it.thumbnail.data, "GRAY")[..., 0] for it in (self, other)
        )
        columns = np.array([a + b, 1j * (a - b), c])
        between = np.array([columns.real, columns.imag, (0, 0, 1)])
        mirror = np.array([[-1, 0, 255], [0, 1, 0], [0, 0, 1]]) if is_mirrored else np.eye(3)
        affine = _to_pixels(second) @ between @ mirror @ np.linalg.inv(_to_pixels(first))
        if not (overlay := _lay_over(first, second, affine)):
            return 0.0
        if (agreement := _agreement(*overlay)) < _LEAST_AGREEMENT:
            return 0.0
        replaced = _replaced(*overlay)
        return min(agreement, 1 - replaced) if replaced <= _MOST_REPLACED else 0.0


def _to_pixels(thumbnail: Bytes) -> Floats:
    """Return the map from keypoints' places, each of which is the middle of its step."""
    scale = max(thumbnail.shape) / 256
    return np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])


def _lay_over(first: Bytes, second: Bytes, affine: Floats) -> tuple[Floats, Floats, Bytes] | None:
    """Cut out what two pictures share, at the smaller one's scale, with a mask of it."""
    if not 1e-4 < (shrink := abs(np.linalg.det(affine))) < 1e4:
        return None
    if shrink > 1:
        first, second, shrink, affine = second, first, 1 / shrink, np.linalg.inv(affine)
    size, areas = second.shape[::-1], (shrink * first.size, second.size)
    shared = np.asarray(cv2.warpAffine(np.ones_like(first), affine[:2], size), np.uint8)
    if np.count_nonzero(shared) < max(_LEAST_HELD * min(areas), _LEAST_SHOWN * max(areas)):
        return None
    laid = cv2.warpAffine(
        _smooth(first, shrink**-0.5), affine[:2], size, borderMode=cv2.BORDER_REPLICATE
    )
    x, y, width, height = cv2.boundingRect(shared)
    box = np.s_[y : y + height, x : x + width]
    return np.asarray(laid, np.float32)[box], _smooth(second, 1)[box], shared[box]


def _agreement(first: Floats, second: Floats, shared: Bytes) -> float:
    height, width = (
        max(1, round(it * min(1, _COARSE_SIDE / max(shared.shape)))) for it in shared.shape
    )
    inner = _inner(resize(shared, width, height))
    weights = inner / np.maximum(_window_mean(inner), 1e-6)
    coarse = (
        _smooth(cv2.resize(it, (width, height), interpolation=cv2.INTER_AREA), 1)
        for it in (first, second)
    )
    x, y = (
        it - _window_mean(it * weights) / np.maximum(_window_mean(weights), 1e-6) for it in coarse
    )
    xx, yy, xy = (_window_mean(it * weights) for it in (x * x, y * y, x * y))
    has_detail = (inner > 0) & (np.maximum(xx, yy) > _FAINTEST)
    agrees = has_detail & (xy > _AGREEING * np.sqrt((xx + 0.1) * (yy + 0.1)))
    return int(agrees.sum()) / max(int(has_detail.sum()), _LEAST_DETAIL)


def _replaced(first: Floats, second: Floats, shared: Bytes) -> float:
    """Compare the slopes across and down apart, for any two lines of text agree in one of them."""
    inner, detail, conflicts = _inner(shared), 0, 0
    for direction in (1, 0), (0, 1):
        x, y = (
            np.asarray(cv2.Sobel(it, -1, *direction, ksize=1)) * inner for it in (first, second)
        )
        xx, yy, xy = map(_window_mean, (x * x, y * y, x * y))
        weaker, stronger = np.minimum(xx, yy), np.maximum(xx, yy)
        is_like = (weaker > _FAINTEST_SLOPES) & (stronger < _LIKE_STRENGTH * weaker)
        conflicts += int((is_like & (xy * abs(xy) < _CONFLICTING**2 * xx * yy)).sum())
        detail += int((weaker > _FAINTEST_SLOPES).sum())
    return conflicts / max(detail, _LEAST_DETAIL)


def _inner(mask: Bytes) -> Floats:
    return np.asarray(cv2.erode(mask, np.ones((5, 5), np.uint8), borderValue=0), np.float32)


def _smooth(pixels: Array, step: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.8 * step))


def _window_mean(values: Floats) -> Floats:
    return np.asarray(cv2.blur(values, (_WINDOW, _WINDOW)))
