"""A segment of the inverted file: for each word, those of some images that have it.

A query's vote for an image is the selective match kernel (Tolias, Avrithis and Jégou, 2013), over
only those matches that agree on how the image is turned (Jégou, Douze and Schmid, 2008). It depends
on no other image, and so not on how the images fall into segments.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from bowdist.arrays import Array, Floats, Integers, Row
from bowdist.errors import DamagedDataError
from bowdist.registry import stored
from bowdist.search.hamming import BITS, TURNS, distance, one_for_each_word
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import greatest, load, store
from bowdist.storage.folder import Folder
from bowdist.storage.spans import Spans
from bowdist.store.bundles import read_bundle, write_bundle

POSTING = np.dtype([("signature", "<u8"), ("image", "<u2")])

_NOUN, _POSTINGS = "segment", "postings"
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_FARTHEST = 23  # bits
_WEIGHTS = ((1 - 2 * np.arange(_FARTHEST + 1) / BITS) ** 2).astype(np.float32)
_UPRIGHT = 1.25  # Most pictures of one thing are the same way up, so such votes count more.
_FEWEST_WORDS = 50  # are added to a picture's, or one with few would win by a chance match


@stored(_NOUN, "contents lengths stops checksums")
@dataclass(frozen=True)
class Contents:
    """A segment's table of contents.

    Attributes:
        images: Their content hashes, in the order of their numbers in the postings.
        lengths: Each image's number of postings.
        stops: (words + 1,) the bounds of each word's list, in postings.
        checksums: Of each list.
    """

    images: Integers
    lengths: Integers
    stops: Integers
    checksums: Integers

    @classmethod
    def read(cls, folder: Folder) -> Self:
        contents: Self = read_bundle(folder, _NOUN, dict)
        return contents


def write_segment(folder: Folder, words: int, contents: Integers, images: Iterable[Array]) -> None:
    """Invert the KEYPOINTs of the images with these content hashes."""
    voters = [one_for_each_word(it) for it in images]
    counts = np.zeros(words + 1, np.int64)
    for own in voters:
        np.add.at(counts, own["word"] + 1, 1)
    stops = counts.cumsum()
    postings, checksums = np.empty(stops[-1], POSTING), np.zeros(words, np.uint64)
    ends = stops.copy()
    for number, own in enumerate(voters):
        _post(own, number, ends, postings, checksums)
    folder.write(_POSTINGS, postings.view(np.uint8).data)
    lengths = np.array(list(map(len, voters)), np.uint16)
    write_bundle(folder, _NOUN, Contents(contents, lengths, stops.astype(np.uint32), checksums))


class Segment:
    """An open segment."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self.contents = folder, Contents.read(folder)
        self._postings = Spans(folder, _POSTINGS)
        self._scales = (self.contents.lengths + np.float32(_FEWEST_WORDS)) ** np.float32(-0.5)

    def votes(self, voters: Array) -> Floats:
        """Return each image's likeness to a query's voters, from 0 to a little over 1."""
        by_turn = np.zeros((len(self._scales), TURNS), np.float32)
        postings, starts, counts = self._lists(words := voters["word"].astype(np.intp))
        checksums = _vote(voters["signature"].copy(), postings, starts, counts, by_turn)
        self._check(words, checksums)
        votes: Floats = _best_turns(by_turn) * self._scales / np.sqrt(len(voters) + _FEWEST_WORDS)
        return votes

    def lists(self, words: Integers) -> list[Array]:
        """Return the POSTINGs of some rising words."""
        postings, starts, counts = self._lists(words)
        lists = [postings[at : at + count] for at, count in zip(starts, counts, strict=True)]
        self._check(words, np.array(list(map(_sum_up, lists)), np.uint64))
        return lists

    def _lists(self, words: Integers) -> tuple[Array, Integers, Integers]:
        starts, stops = (self.contents.stops[it].astype(np.int64) for it in (words, words + 1))
        found = self._postings.read(starts * POSTING.itemsize, stops * POSTING.itemsize)
        if found is None:
            raise self._withdraw()
        data, places = found
        whole = len(data) - len(data) % POSTING.itemsize
        return data[:whole].view(POSTING), places // POSTING.itemsize, stops - starts

    def _check(self, words: Integers, checksums: Integers) -> None:
        if not np.array_equal(checksums, self.contents.checksums[words]):
            raise self._withdraw()

    def _withdraw(self) -> DamagedDataError:
        """Remove its record, so that it is written again, and return the error."""
        with suppress(OSError):  # A reader may have no right to.
            self._folder.remove(f"{_NOUN}.json")
        fault = "a list is missing, or does not match its checksum"
        return DamagedDataError(f"{self._folder.address} is damaged: {fault}")


@kernel
def _checksum(posting: Row) -> np.uint64:
    """A list's checksum is the sum of these, which costs its scan almost nothing."""
    return np.uint64(posting.signature + (np.uint64(posting.image) + np.uint64(1)) * _SCRAMBLE)


@kernel
def _sum_up(postings: Array) -> np.uint64:
    checksum = np.uint64(0)
    for at in range(len(postings)):
        checksum += _checksum(postings[at])
    return checksum


@kernel
def _post(voters: Array, image: int, ends: Integers, postings: Array, checksums: Integers) -> None:
    for at in range(len(voters)):
        word = voters[at].word
        posting = postings[ends[word]]
        posting.signature, posting.image = voters[at].signature, image
        checksums[word] += _checksum(posting)
        ends[word] += 1


@kernel
def _vote(
    signatures: Integers, postings: Array, starts: Integers, counts: Integers, by_turn: Floats
) -> Integers:
    checksums, last = np.empty(len(starts), np.uint64), np.uint64(len(by_turn) - 1)
    near = np.empty(counts.max() + 1 if len(counts) else 0, np.uint32)
    for number, signature in enumerate(signatures):
        own = postings[starts[number] : starts[number] + counts[number]]
        checksum = count = np.uint64(0)
        for at in range(len(own)):  # with no branch, for none could be predicted
            checksum += _checksum(own[at])
            near[count] = at
            count += np.uint64(distance(own[at].signature, signature) <= _FARTHEST)
        checksums[number] = checksum
        for at in near[:count]:
            # A damaged number must not lead out of the array before the checksum tells.
            image, other = min(np.uint64(own[at].image), last), own[at].signature
            turn = (other >> np.uint64(BITS)) - (signature >> np.uint64(BITS))
            by_turn[image, turn % np.uint64(TURNS)] += _WEIGHTS[distance(other, signature)]
    return checksums


@kernel
def _best_turns(by_turn: Floats) -> Floats:
    """Return each row's greatest sum of three neighbouring turns."""
    best, ring = np.empty(len(by_turn), np.float32), np.empty(2 * TURNS, np.float32)
    for image in range(len(by_turn)):
        row = load(by_turn, (image, 0), TURNS)
        store(ring, 0, row)
        store(ring, TURNS, row)
        upright = _UPRIGHT * (ring[TURNS - 1] + ring[0] + ring[1])
        best[image] = max(greatest(row + load(ring, 1, TURNS) + load(ring, 2, TURNS)), upright)
    return best
