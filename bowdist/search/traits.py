"""Traits that pictures share without being alike: a plain ground, and having no color."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from bowdist.arrays import Array, Bytes, Floats, read_only
from bowdist.features.patches import SCALE, X, Y

_GROUND_TOLERANCE = 16  # gray levels; JPEG's ripples are mostly less
_MARGIN = 0.04  # of the subject's mean side, so that its outline is still seen
_SMALLEST_SUBJECT = 32  # pixels
_LEAST_GROUND = 0.2  # of the area; less is not worth making a picture differ from its copies
_REACH = 0.65  # of a patch's side: how far from its middle it sees
_LEAST_HELD = 0.1  # of the patches
_FAINTEST_COLOR, _COLORED_SHARE = 10, 0.002
_GRAY_SAMPLES = 64  # along a side


class Subject(NamedTuple):
    """A picture without any wide border that has the color of all four corners.

    Attributes:
        corner: Its x and y in the whole picture.
        hull: The convex outline of all that is not ground, in its own pixels, if there is ground.
    """

    rgb: Bytes
    corner: tuple[int, int] = (0, 0)
    hull: Array | None = None

    @classmethod
    def of(cls, rgb: Bytes) -> Self:
        corners = rgb[[0, 0, -1, -1], [0, -1, 0, -1]].astype(float)
        if np.ptp(corners, axis=0).max() > _GROUND_TOLERANCE:
            return cls(rgb)
        ground = corners.mean(axis=0)
        is_ground = cv2.inRange(rgb, ground - _GROUND_TOLERANCE, ground + _GROUND_TOLERANCE)
        outlines, _ = cv2.findContours(
            cv2.bitwise_not(is_ground), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        if not outlines:
            return cls(rgb)
        hull = cv2.convexHull(np.concatenate(outlines))
        if cv2.contourArea(hull) > (1 - _LEAST_GROUND) * is_ground.size:
            return cls(rgb)
        left, top, width, height = cv2.boundingRect(hull)
        margin = max(
            round(_MARGIN * (width * height) ** 0.5), (_SMALLEST_SUBJECT - min(width, height)) // 2
        )
        x, y = max(0, left - margin), max(0, top - margin)
        return cls(
            read_only(rgb[y : top + height + margin, x : left + width + margin]),
            (x, y),
            hull - (x, y),
        )

    def holds(self, positions: Bytes, sides: Floats) -> Array | slice:
        """Choose the patches that do not see the outline, or all if those are too few.

        `sides` are those of each scale's patches, as shares of the subject's.
        """
        if self.hull is None:
            return slice(None)
        inside = np.zeros((256, 256), np.uint8)
        cv2.fillConvexPoly(inside, (self.hull * 256 // self.rgb.shape[1::-1]).astype(np.int32), 1)
        depths = cv2.distanceTransform(inside, cv2.DIST_L1, 3)[positions[:, Y], positions[:, X]]
        rows = np.flatnonzero(depths > _REACH * 256 * sides[positions[:, SCALE]])
        return rows if len(rows) >= _LEAST_HELD * len(positions) else slice(None)


def is_gray(rgb: Bytes) -> bool:
    rows, columns = (max(1, side // _GRAY_SAMPLES) for side in rgb.shape[:2])
    chroma = np.ptp(rgb[::rows, ::columns], axis=2)
    return bool((chroma >= _FAINTEST_COLOR).mean() <= _COLORED_SHARE)
