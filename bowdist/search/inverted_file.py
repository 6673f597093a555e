"""The inverted file: which segments it has, and their votes for a catalogue's images.

Segments never change. An update adds some for its new images, and a dropped image stays in its
segment, unheeded, until that is written again.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.corpus.lookup import find, is_among
from bowdist.errors import InputError
from bowdist.search.hamming import KEYPOINT
from bowdist.search.places import Places
from bowdist.search.segments import Contents, Segment, write_segment
from bowdist.storage.folder import Folder
from bowdist.store.keys import key_of

SEGMENTS = "segments"

_SEGMENT_IMAGES = 2**14  # of which one is built in a worker's memory
_MOST_SMALL = 8  # segments that are under half full; with more, some are merged


class InvertedFile:
    """Open segments, and the place in them of each of some images."""

    def __init__(self, index: Folder, names: Sequence[str], contents: Integers) -> None:
        self.segments = index.ask_each(lambda it: Segment(index / SEGMENTS / it), names)
        self.places = find(contents, np.concatenate([it.contents.images for it in self.segments]))

    def votes(self, voters: Array) -> Floats:
        return np.concatenate([it.votes(voters) for it in self.segments])[self.places]


class NewSegment(NamedTuple):
    """A segment that is to be written: its images' content hashes, and their stored keypoints."""

    contents: Integers
    keypoints: Places

    @property
    def name(self) -> str:
        return key_of(self.keypoints.store, self.keypoints.array, self.contents)

    def write(self, index: Folder, words: int) -> None:
        if not _read(index, self.name):  # An update that died may have written it.
            images = self.keypoints.read(index, np.arange(len(self.contents)), KEYPOINT)
            write_segment(index / SEGMENTS / self.name, words, self.contents, images)


def plan_segments(
    index: Folder, names: Iterable[str], contents: Integers, keypoints: Places, least_live: float
) -> tuple[list[str], list[NewSegment]]:
    """Return the segments that still serve these images, and those that are needed besides.

    One is dropped if it is damaged, of another codebook, or if under `least_live` of it is in use.
    """
    wanted, rows = np.unique(contents, return_index=True)
    live: dict[str, Integers] = {}
    for name in names:
        if (own := _read(index, name)) and name == NewSegment(own.images, keypoints).name:
            is_live = is_among(own.images, wanted)
            if is_live.mean() >= least_live:
                live[name] = own.images[is_live]

    def missing() -> Integers:
        return rows[~is_among(wanted, np.sort(np.concatenate([wanted[:0], *live.values()])))]

    small = [it for it in live if 2 * len(live[it]) < _SEGMENT_IMAGES]
    if (count := len(missing())) and len(small) >= _MOST_SMALL:
        # Like with like, so that an image is written again only a few times.
        for number, name in enumerate(sorted(small, key=lambda it: len(live[it]))):
            if not number or len(live[name]) <= 2 * count:
                count += len(live.pop(name))
    new = keypoints.in_stored_order(missing())
    parts = np.array_split(new, -(-len(new) // _SEGMENT_IMAGES)) if len(new) else []
    return list(live), [NewSegment(contents[it], keypoints[it]) for it in parts]


def _read(index: Folder, name: str) -> Contents | None:
    with suppress(InputError):  # It is missing or damaged.
        return Contents.read(index / SEGMENTS / name)
    return None
