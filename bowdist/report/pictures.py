"""Small pictures, and values of patches spread over their image."""

import base64
import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageOps

from bowdist.arrays import Array, Bytes, Floats
from bowdist.features.patches import X, Y

_GRID = 64
_BLUR = 1.0  # cells


def square(rgb: Bytes, side: int) -> Bytes:
    """The middle of a picture."""
    return np.asarray(ImageOps.fit(Image.fromarray(rgb), (side, side), Image.Resampling.BILINEAR))


def strip(tiles: Sequence[Bytes], gap: int = 2) -> Bytes:
    spaced = [np.pad(it, ((0, 0), (gap, 0), (0, 0)), constant_values=255) for it in tiles]
    return np.hstack(spaced)[:, gap:]


def data_url(rgb: Bytes) -> str:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def spread(positions: Bytes, values: Array, rgb: Bytes) -> Floats:
    """At each of a picture's pixels, the mean value of the patches near it."""
    x, y = positions.T[[X, Y]].astype(int) * _GRID // 256
    sums, counts = (
        np.bincount(y * _GRID + x, it, _GRID**2).reshape(_GRID, _GRID).astype(np.float32)
        for it in (values, None)
    )
    # The wide blur fills in where there are no patches, as along the edges.
    sums, counts = (
        cv2.GaussianBlur(it, (0, 0), _BLUR) + 1e-3 * cv2.GaussianBlur(it, (0, 0), 6 * _BLUR)
        for it in (sums, counts)
    )
    return stretch(sums / np.maximum(counts, 1e-12), rgb)


def stretch(grid: Array, rgb: Bytes) -> Floats:
    """To (height, width, 1)."""
    stretched = cv2.resize(grid.astype(np.float32), rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return np.asarray(stretched, np.float32)[..., None]


def blend(below: Array, above: Array | Sequence[float], opacity: Floats) -> Bytes:
    blended: Bytes = (below + (np.asarray(above, np.float32) - below) * opacity.clip(0, 1)).astype(
        np.uint8
    )
    return blended
