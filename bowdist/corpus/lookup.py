"""Finding numbers, such as hashes, among others: the join of the image table's columns."""

import numpy as np

from bowdist.arrays import Array, Integers, read_only
from bowdist.simd.jit import kernel

_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


def find(wanted: Integers, among: Integers) -> Integers:
    """Return the first place of each wanted number among others, or -1."""
    if not len(among) or not len(wanted):
        return np.full(len(wanted), -1)
    wanted, among = (read_only(it.astype(np.uint64, copy=False)) for it in (wanted, among))
    return _find(wanted, among, len(among).bit_length() + 1)


def is_in(values: Integers, others: Integers) -> Array:
    """As `np.isin`, which is far slower for hashes."""
    return find(values, others) >= 0


def is_among(values: Array, ranked: Array) -> Array:
    """As `is_in` for others that are sorted, with no table of them."""
    found: Array = np.searchsorted(ranked, values, "right") > np.searchsorted(ranked, values)
    return found


@kernel
def _find(wanted: Integers, among: Integers, bits: int) -> Integers:
    """A hash table that holds only places fits the CPU's cache far longer than Arrow's does."""
    slots, shift = np.full(1 << bits, -1, np.int32), np.uint64(64 - bits)

    def slot_of(number: np.uint64) -> np.int64:
        slot = np.int64(number * _SCRAMBLER >> shift)
        while slots[slot] >= 0 and among[slots[slot]] != number:
            slot = (slot + 1) & (len(slots) - 1)
        return slot

    for place in range(len(among) - 1, -1, -1):
        slots[slot_of(among[place])] = place
    places = np.empty(len(wanted), np.int64)
    for at, number in enumerate(wanted):
        places[at] = slots[slot_of(number)]
    return places
