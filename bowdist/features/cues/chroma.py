"""The gradients of the two opponent color channels, side by side and equally long.

`chroma-sift` is their RootSIFT, as in the OpponentSIFT of van de Sande, Gevers and Snoek (2010).
Color changes slowly, so `chroma-quarters` pools over the patch's 2x2 quarters and not its 4x4
cells, with no window and no clamp, in a quarter of the bytes.
"""

import math

import cv2
import numpy as np

from bowdist.arrays import Bytes, Floats
from bowdist.features.cue import Cue
from bowdist.features.cues import sift
from bowdist.features.cues.sift import CONTRAST_FLOOR, ORIENTATIONS, POOLING_GAIN
from bowdist.features.lattice import LENGTH, PEAK, patches_along
from bowdist.features.opponent import to_opponent
from bowdist.features.symmetry import Symmetry
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import convert, load, maximum, minimum, sqrt, store, total

_GAIN = 2  # Color edges are fainter than those of intensity.
_SHARE = math.sqrt(0.5)  # of the length, for each channel
_FLOOR = 2.7 * CONTRAST_FLOOR * POOLING_GAIN  # SIFT's, for sums of four cells with no window


def chroma_sift(rgb: Bytes, stride: int) -> Bytes:
    return np.hstack([sift.dense_sift(it, stride, root=True, length=_SHARE) for it in _planes(rgb)])


def chroma_quarters(rgb: Bytes, stride: int) -> Bytes:
    rows, columns = (patches_along(side, stride) for side in rgb.shape[:2])
    descriptors = np.empty((rows, columns, 2, 4, ORIENTATIONS), np.uint8)
    for channel, plane in enumerate(_planes(rgb)):
        _describe_quarters(sift.pool_gradients(plane), stride, channel, descriptors)
    return descriptors.reshape(-1, 2 * 4 * ORIENTATIONS)


def _planes(rgb: Bytes) -> list[Bytes]:
    return [np.asarray(it, np.uint8) for it in cv2.split(to_opponent(rgb, _GAIN))[1:]]


@kernel
def _describe_quarters(cells: Floats, stride: int, channel: int, out: Bytes) -> None:
    """Overwrites each cell with the quarter that starts there."""
    for y in range(1, cells.shape[0] - 2):
        for x in range(1, cells.shape[1] - 2):
            upper = load(cells, (y, x, 0), ORIENTATIONS) + load(cells, (y, x + 1, 0), ORIENTATIONS)
            lower = load(cells, (y + 1, x, 0), ORIENTATIONS)
            lower += load(cells, (y + 1, x + 1, 0), ORIENTATIONS)
            store(cells, (y, x, 0), maximum(upper + lower, 0))
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            y, x = i * stride + 1, j * stride + 1
            a, b = load(cells, (y, x, 0), ORIENTATIONS), load(cells, (y, x + 2, 0), ORIENTATIONS)
            c = load(cells, (y + 2, x, 0), ORIENTATIONS)
            d = load(cells, (y + 2, x + 2, 0), ORIENTATIONS)
            contrast = min(total(a * a + b * b + c * c + d * d) / _FLOOR**2, 1)
            scale = contrast * (_SHARE * LENGTH) ** 2 / (total(a + b + c + d) + 1e-12)
            for quarter, sums in enumerate((a, b, c, d)):
                rounded = convert(minimum(sqrt(sums * scale) + 0.5, PEAK), np.uint8)
                store(out, (i, j, channel, quarter, 0), rounded)


CUES = {
    "chroma-sift": Cue(chroma_sift, Symmetry.join([sift.symmetry()] * 2, [1, 1])),
    "chroma-quarters": Cue(chroma_quarters, Symmetry.join([sift.symmetry(2)] * 2, [1, 1])),
}
