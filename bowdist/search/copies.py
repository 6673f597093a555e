"""Whether one picture is a copy of another: keypoints align the two, and their pixels decide.

Keypoints alone would join pictures that share only a logo or a caption, and thumbnails alone would
miss a copy that is cropped or turned.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, Floats
from bowdist.features.feature_set import Picture
from bowdist.features.scaling import resize, to_gray
from bowdist.search.hamming import HammingEmbedder
from bowdist.search.traits import Subject
from bowdist.search.verification import verify

THUMBNAIL_SIDE = 96
LEAST_SCORE = 0.5

_FEWEST_INLIERS = 4
_LEAST_HELD = 0.7  # the share of one picture that the other must show
_LEAST_SHOWN = 0.1  # and the share of that other which this must fill
_WINDOW = 9  # pixels a side, within which two thumbnails are correlated
_LEAST_CORRELATION = 0.7
_FAINTEST = 4.0  # the variance of gray levels below which a window is flat
_LEAST_DETAIL = 4 * _WINDOW**2  # pixels


class Fingerprint(NamedTuple):
    """What is kept of a picture's subject.

    Attributes:
        thumbnail: Gray and square, with the picture at the top left and 0 only outside it.
    """

    keypoints: Array
    mirrored: Array
    thumbnail: Bytes

    @classmethod
    def of(cls, hamming: HammingEmbedder, picture: Picture) -> Self:
        rgb = Subject.of(picture.rgb).rgb
        height, width = (
            max(1, round(it * THUMBNAIL_SIDE / max(rgb.shape[:2]))) for it in rgb.shape[:2]
        )
        thumbnail = np.zeros((THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.uint8)
        thumbnail[:height, :width] = np.maximum(resize(to_gray(rgb), width, height), 1)
        straight, mirrored = hamming.embed(Picture(rgb))
        return cls(straight, mirrored, thumbnail)

    def likeness(self, other: Fingerprint, is_mirrored: bool) -> float:
        """Return the share of the detail, where both show the same place, that they agree on."""
        own = self.mirrored if is_mirrored else self.keypoints
        ((_, inliers, (a, b, c)),) = verify(own[:, None], [other.keypoints])
        if len(inliers) < _FEWEST_INLIERS:
            return 0.0
        scale = THUMBNAIL_SIDE / 256
        shift = (scale - 1) / 2 * (1 + 1j)  # A place is the middle of its step, as a pixel is.
        columns = np.array(
            [a + b, 1j * (a - b), scale * c + shift - a * shift - b * shift.conjugate()]
        )
        thumbnail = self.thumbnail[:, ::-1] if is_mirrored else self.thumbnail
        return _agreement(thumbnail, other.thumbnail, np.array([columns.real, columns.imag]))


def _agreement(first: Bytes, second: Bytes, affine: Floats) -> float:
    """Compare two thumbnails at the size of the one that shows things smaller."""
    if not 0 < (shrink := np.linalg.det(affine[:, :2])) < np.inf:
        return 0.0
    if shrink > 1:
        first, second, shrink = second, first, 1 / shrink
        affine = np.asarray(cv2.invertAffineTransform(affine), float)
    laid = cv2.warpAffine(_smooth(first, shrink**-0.5), affine, second.shape)
    is_covered = cv2.warpAffine(np.sign(first), affine, second.shape, flags=cv2.INTER_NEAREST)
    shared = is_covered & np.sign(second)
    areas = shrink * np.count_nonzero(first), np.count_nonzero(second)
    if np.count_nonzero(shared) < max(_LEAST_HELD * min(areas), _LEAST_SHOWN * max(areas)):
        return 0.0
    inner = cv2.erode(shared, np.ones((5, 5), np.uint8), borderValue=0).astype(np.float32)
    counts = np.maximum(_window_mean(inner), 1e-6)
    x, y = (it - _window_mean(it * inner) / counts for it in (laid, _smooth(second, 1)))
    xx, yy, xy = (_window_mean(it * inner) / counts for it in (x * x, y * y, x * y))
    has_detail = (inner > 0) & (np.maximum(xx, yy) > _FAINTEST)
    agrees = has_detail & (xy > _LEAST_CORRELATION * np.sqrt((xx + 0.1) * (yy + 0.1)))
    return int(agrees.sum()) / max(int(has_detail.sum()), _LEAST_DETAIL)


def _smooth(thumbnail: Bytes, step: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(thumbnail.astype(np.float32), (0, 0), 0.8 * step))


def _window_mean(values: Floats) -> Floats:
    return np.asarray(cv2.blur(values, (_WINDOW, _WINDOW)))
