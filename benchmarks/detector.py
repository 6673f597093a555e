"""bowdist's keypoints with RootSIFT beside OpenCV's SIFT, under known homographies, on one core.

Each takes its strongest keypoints of an image at full size. A keypoint is *repeated* if the other
image has one within 2.5 pixels of its place, and within a third of its size. A *correct match*
passes Lowe's ratio test at 0.8, and is within 3 pixels.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from benchmarks.measuring import best_seconds, describe_machine, print_table
from bowdist.arrays import Array, Bytes, Floats, read_only
from bowdist.features.cues import CUES
from bowdist.features.feature_set import Picture
from bowdist.features.sets.local import Features

type Detector = Callable[[Bytes, int], tuple[Floats, Floats]]

# Degrees turned, the change of size, and how much the far edge is foreshortened.
WARPS = {
    "turned 30°": (30, 1, 0),
    "half the size": (0, 0.5, 0),
    "turned, 0.7": (110, 0.7, 0),
    "tilted": (10, 1, 0.45),
}


def own_keypoints(rgb: Bytes, most: int) -> tuple[Floats, Floats]:
    features = Features(detector="hessian", most_keypoints=most)
    (patches,) = features.describe([Picture(read_only(rgb))], {"it": CUES["root-sift"]})
    return np.asarray(patches.frames), patches.descriptors["it"].astype(np.float32)


def opencv_keypoints(rgb: Bytes, most: int) -> tuple[Floats, Floats]:
    found, rows = cv2.SIFT.create(most).detectAndCompute(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None
    )
    return np.array([(*it.pt, it.size, it.angle) for it in found]), np.sqrt(
        rows / rows.sum(axis=1, keepdims=True)
    )


def compare(
    detect: Detector, rgb: Bytes, most: int, warp: tuple[float, float, float]
) -> tuple[float, int]:
    """Return the share of keypoints that are repeated, and the number of correct matches."""
    (angle, scale, tilt), (height, width) = warp, rgb.shape[:2]
    centring = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    turning = np.r_[cv2.getRotationMatrix2D((0, 0), angle, scale), [[tilt / width, 0, 1]]]
    homography = np.linalg.inv(centring) @ turning @ centring
    smooth = cv2.GaussianBlur(rgb, (0, 0), 0.4 / scale)
    warped: Array = cv2.warpPerspective(
        smooth, homography, (width, height), borderMode=cv2.BORDER_REPLICATE
    )
    (first, rows), (second, others) = detect(rgb, most), detect(warped, most)
    *places, depths = homography @ np.c_[first[:, :2], np.ones(len(first))].T
    mapped, sizes = np.transpose(places / depths), first[:, 2] * scale / depths**1.5
    is_seen = ((mapped > 0) & (mapped < (width, height))).all(axis=1)
    near = KDTree(second[:, :2]).query_ball_point(mapped, 2.5)
    is_repeated = [
        any(abs(np.log(second[own, 2] / size)) < np.log(4 / 3))
        for own, size in zip(near, sizes, strict=True)
    ]
    distances = cdist(rows, others)
    best, rival = np.partition(distances, 1, axis=1)[:, :2].T
    errors = np.linalg.norm(second[distances.argmin(axis=1), :2] - mapped, axis=1)
    return float(np.mean(is_repeated, where=is_seen)), int(
        ((best < 0.8 * rival) & (errors < 3)).sum()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files, of which 30 are taken")
    parser.add_argument("--keypoints", type=int, default=500)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    paths, most = sorted(arguments.photos.rglob("*.jpg")), arguments.keypoints
    images = [
        np.asarray(cv2.imread(str(it), cv2.IMREAD_COLOR_RGB))
        for it in paths[:: len(paths) // 30][:30]
    ]
    detectors = {"bowdist": own_keypoints, "OpenCV": opencv_keypoints}
    seconds = np.mean(
        [
            best_seconds(*(partial(it, rgb, most) for it in detectors.values()), rounds=3)
            for rgb in images
        ],
        axis=0,
    )
    rows = []
    for (name, detect), own in zip(detectors.items(), seconds, strict=True):
        means = (
            np.mean([compare(detect, it, most, warp) for it in images], axis=0)
            for warp in WARPS.values()
        )
        rows.append([name, f"{1000 * own:.1f}", *(f"{100 * a:.0f}; {b:.0f}" for a, b in means)])
    print(f"{describe_machine()}\n")
    print_table(("repeated, %; correct matches", "ms an image", *WARPS), rows)


if __name__ == "__main__":
    main()
