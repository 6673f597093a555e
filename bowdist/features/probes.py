"""Hashes of OpenCV's results on a fixed image, which reveal a release that computes otherwise."""

from functools import cache

import cv2
import numpy as np
import xxhash

from bowdist.arrays import Bytes
from bowdist.features.contrast import enhance
from bowdist.features.opponent import to_opponent
from bowdist.features.scaling import resize, to_gray


@cache
def opencv_probe() -> str:
    """Hash the results of the calls on which dense descriptors depend."""
    rgb = _noise()
    results = (
        *(resize(rgb, *size) for size in ((13, 9), (31, 29), (70, 90))),
        *(to_gray(rgb), to_opponent(rgb), to_opponent(rgb, 2), enhance(rgb, "clahe")),
        cv2.convertScaleAbs(rgb, alpha=0.7),
    )
    return xxhash.xxh3_64_hexdigest(b"".join(it.tobytes() for it in results))


@cache
def keypoint_probe() -> str:
    """Hash the results of the calls on which keypoints depend, short of their last digits."""
    gray = to_gray(resize(_noise(), 96, 80))
    found = sorted((*map(round, it.pt), round(it.size)) for it in cv2.SIFT.create().detect(gray))
    x, y = np.mgrid[3:70:2.75, 3:70:3.25].astype(np.float32)
    results = np.array(found), cv2.pyrDown(gray), cv2.remap(gray, x, y, cv2.INTER_LINEAR)
    return xxhash.xxh3_64_hexdigest(b"".join(it.tobytes() for it in results))


def _noise() -> Bytes:
    # NumPy promises to keep only its legacy stream.
    return np.random.RandomState(0).randint(256, size=(40, 48, 3)).astype(np.uint8)
