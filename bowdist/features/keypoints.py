"""Describing an image at the keypoints of OpenCV's SIFT detector.

SIFT cues are OpenCV's own descriptors. Every other cue describes the same square of the image,
turned as the keypoint is and resampled to one patch.
"""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from bowdist.arrays import Bytes, read_only
from bowdist.features.cue import Cue
from bowdist.features.lattice import CELLS_ACROSS, PATCH
from bowdist.features.patches import Patches, locate
from bowdist.features.scaling import to_gray
from bowdist.features.segmentation import Foreground

_SQUARE_PER_SIZE = 6  # the side of the square that OpenCV describes, in keypoint sizes
_MOST_KEYPOINTS = 20_000
# Far laxer than OpenCV's own: a histogram needs more points than a match does.
_CONTRAST_THRESHOLD, _EDGE_THRESHOLD = 0.0, 100


def describe_keypoints(
    rgb: Bytes, cues: Mapping[str, Cue], upright: bool, foreground: Foreground
) -> Patches:
    gray = to_gray(rgb)
    height, width = gray.shape
    detector = cv2.SIFT.create(_MOST_KEYPOINTS, 3, _CONTRAST_THRESHOLD, _EDGE_THRESHOLD)
    # Even a flat image has one patch.
    found = detector.detect(gray) or [cv2.KeyPoint(width / 2, height / 2, 4, 0)]
    octaves = {(it.pt[0], it.pt[1], it.size, 0 if upright else it.angle): it.octave for it in found}
    keypoints = [cv2.KeyPoint(*key, octave=octaves[key]) for key in sorted(octaves)]
    _, values = detector.compute(gray, keypoints)

    descriptors = {}
    for name, cue in cues.items():
        if cue.of_opencv_sift:
            descriptors[name] = cue.of_opencv_sift(np.asarray(values, np.float32))
        else:
            strip = _resample(rgb if cue.needs_color else gray, keypoints)
            descriptors[name] = np.ascontiguousarray(cue.describe(strip, CELLS_ACROSS))
    x, y = np.array([it.pt for it in keypoints]).T
    return Patches(locate(x / width, y / height, (0, 0), 0, foreground), descriptors)


def _resample(pixels: Bytes, keypoints: Sequence[cv2.KeyPoint]) -> Bytes:
    """The keypoints' squares, one below the other."""
    offsets = (np.arange(PATCH) + 0.5) / PATCH - 0.5
    square = (offsets + 1j * offsets[:, None]).ravel() * _SQUARE_PER_SIZE
    points = np.array(
        [
            complex(*it.pt) + square * it.size * np.exp(1j * np.radians(it.angle))
            for it in keypoints
        ],
        np.complex64,
    )
    x, y = points.real.copy(), points.imag.copy()
    tiles = cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return read_only(tiles.reshape(-1, PATCH, *pixels.shape[2:]))
