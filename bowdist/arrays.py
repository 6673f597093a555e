"""The arrays that pass between the packages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]


def read_only(array: Array) -> Array:
    """A contiguous view. Numba would compile each kernel twice if only some arrays were such."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
