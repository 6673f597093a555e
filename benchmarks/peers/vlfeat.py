"""VLFeat 0.9 (Debian's libvlfeat1) through ctypes."""

import ctypes
import ctypes.util
from functools import cache

import numpy as np

from bowdist.arrays import Array


class _DenseSiftFilter(ctypes.Structure):
    """The head of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("image_size", ctypes.c_int * 2),
        ("steps", ctypes.c_int * 2),
        ("first_pixel", ctypes.c_int * 2),
        ("last_pixel", ctypes.c_int * 2),
        ("geometry", ctypes.c_int * 5),
        ("flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("count", ctypes.c_int),
        ("width", ctypes.c_int),
        ("frames", ctypes.c_void_p),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


def is_installed() -> bool:
    return ctypes.util.find_library("vl") is not None


@cache
def _library() -> ctypes.CDLL:
    if not is_installed():
        raise SystemExit("this needs VLFeat: install Debian's libvlfeat1")
    library = ctypes.CDLL(ctypes.util.find_library("vl"))
    library.vl_dsift_new_basic.restype = ctypes.POINTER(_DenseSiftFilter)
    library.vl_set_num_threads(ctypes.c_size_t(1))
    return library


class DenseSift:
    """Flat-window SIFT of 16-pixel patches every 8 pixels, for images of one size.

    A margin of 2 pixels gives the same patches as bowdist's.
    """

    def __init__(self, height: int, width: int) -> None:
        self._filter = _library().vl_dsift_new_basic(width, height, 8, 4)
        self._filter.contents.flat_window = 1
        self._filter.contents.first_pixel[:] = 2, 2
        self._filter.contents.last_pixel[:] = width - 2, height - 2

    def __call__(self, gray: Array) -> Array:
        pixels = np.ascontiguousarray(gray, np.float32)
        _library().vl_dsift_process(self._filter, ctypes.c_void_p(pixels.ctypes.data))
        result = self._filter.contents
        return np.ctypeslib.as_array(result.descriptors, (result.count, result.width)).copy()

    def __del__(self) -> None:
        _library().vl_dsift_delete(self._filter)


def fisher_vector(points: Array, priors: Array, means: Array, variances: Array) -> Array:
    """The improved Fisher vector of float32 points under a float32 mixture."""
    single, improved = 1, 3
    vector = np.empty(2 * means.size, np.float32)
    components, dimensions = map(ctypes.c_size_t, means.shape)
    at = [
        ctypes.c_void_p(array.ctypes.data) for array in (vector, means, variances, priors, points)
    ]
    _library().vl_fisher_encode(
        at[0],
        single,
        at[1],
        dimensions,
        components,
        *at[2:],
        ctypes.c_size_t(len(points)),
        improved,
    )
    return vector
