"""Shortlists: the words that are worth comparing with the descriptors near each of a few guides.

The guides are a small codebook. A sample shows how often each guide and each word are nearest to
the same descriptor, and the commonest such pairs are listed.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bowdist.arrays import Array, Bytes, Integers
from bowdist.registry import stored
from bowdist.simd.jit import kernel

TILE = 16  # words that any CPU compares at once


@stored("shortlists", "guides listed")
@dataclass(frozen=True)
class Shortlists:
    """The words that a descriptor is compared with, listed for each guide that may be nearest."""

    guides: Bytes
    listed: Array  # (guides, words) bool

    @classmethod
    def of_meetings(cls, guides: Bytes, meetings: Array, recall: float) -> Self:
        """Make the cheapest lists that hold the share `recall` of the (guides, words) meetings."""
        # A word on a list costs work for each of the guide's descriptors.
        worth = meetings / np.maximum(meetings.sum(axis=1, keepdims=True), 1)
        ranked = np.argsort(-worth[meetings > 0], kind="stable")
        enough = np.searchsorted(meetings[meetings > 0][ranked].cumsum(), recall * meetings.sum())
        lengths = (worth >= worth[meetings > 0][ranked[enough]]).sum(axis=1, keepdims=True)
        places = np.argsort(np.argsort(-meetings, axis=1, kind="stable"), axis=1)
        listed = places < TILE * np.maximum(1, -(-lengths // TILE))
        listed[meetings.argmax(axis=0), np.arange(meetings.shape[1])] = True
        return cls(guides, listed)

    def beside(self, words: Integers, others: Integers) -> Self:
        """Also list each of some words wherever the other one in its place is listed."""
        listed = self.listed.copy()
        listed[:, words] |= listed[:, others]
        return replace(self, listed=listed)


def cut_into_tiles(listed: Array, lanes: int) -> tuple[Integers, Integers]:
    """Return each list's first tile of `lanes` words, and all the tiles' words.

    A list's last tile is filled up with the number that follows the last word.
    """
    lengths = listed.sum(axis=1)
    firsts = np.cumsum([0, *-(-lengths // lanes)])
    guides, own = np.nonzero(listed)
    words = np.full(firsts[-1] * lanes, listed.shape[1])
    words[np.arange(len(own)) + (firsts[1:] * lanes - lengths.cumsum())[guides]] = own
    return firsts, words


@kernel
def group_rows(guides: Integers, count: int) -> tuple[Integers, Integers]:
    """Return the rows' numbers in the order of their guides, and the bounds of each guide's."""
    stops, order = np.zeros(count + 2, np.intp), np.empty(len(guides), np.uint32)
    for guide in guides:
        stops[guide + 2] += 1
    for guide in range(count):
        stops[guide + 2] += stops[guide + 1]
    for row, guide in enumerate(guides):
        order[stops[guide + 1]] = row
        stops[guide + 1] += 1
    return order, stops[:-1]
