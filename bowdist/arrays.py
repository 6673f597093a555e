"""The arrays that pass between the packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Bytes = NDArray[np.uint8]
type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]
type Row = Any  # of a structured array, whose fields a kernel reads as attributes


def read_only(array: Array) -> Array:
    """Return a contiguous read-only view, so that Numba compiles each kernel only once."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def places_among_equals(ranked: Array) -> Integers:
    """Number each run of equal values in a sorted array from 0."""
    places: Integers = np.arange(len(ranked)) - np.searchsorted(ranked, ranked)
    return places
