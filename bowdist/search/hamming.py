"""Hamming embedding: a picture's keypoints, each as a word and a binary signature.

The residuals of a picture's descriptors from one word are added up, and the signature is the signs
of the sum's projections (Tolias, Avrithis and Jégou, 2013). Above its BITS bits are four of the
keypoint's angle. The projection turns the words' principal axes at random. Words are sought in it
too, which halves that work; and it is of small integers, so all is the same on every CPU.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from bowdist.arrays import Array, Bytes, Floats, Integers
from bowdist.codebook.nearest import WordFinder
from bowdist.features.cues import CUES
from bowdist.features.feature_set import Picture
from bowdist.features.sets.local import Features
from bowdist.registry import stored
from bowdist.search.traits import Subject
from bowdist.simd.jit import kernel
from bowdist.simd.vectors import count_ones, splat, total

CUE = "root-sift"
BITS = 60
TURNS = 16  # steps of the angle in a signature
SIZES_PER_OCTAVE = 16
# x and y are in 256ths of the picture's longest side, and the angle in 256ths of a turn. The size
# is that side over 2 ** (size / SIZES_PER_OCTAVE).
KEYPOINT = np.dtype(
    [
        ("signature", "<u8"),
        ("word", "<u2"),
        ("x", "u1"),
        ("y", "u1"),
        ("size", "u1"),
        ("angle", "u1"),
    ]
)

_STEP, _TOP = 384, 32  # Projections are rounded to narrow bytes, with their spread about 6 steps.
_GROUPS = 8  # of words, each of which gives a query's keypoint its nearest
_VOTING = 3  # of those, the ones whose lists are read
_QUERY_KEYPOINTS, _MIRRORED_KEYPOINTS = 2, 0.5  # times as many as are stored of a picture
_UPSIDE_DOWN = CUES[CUE].symmetry.sources[2]  # A keypoint in a mirror has its patch like this.


class View(NamedTuple):
    """A query, or its mirror image.

    Attributes:
        voters: Keypoints that are compared with the inverted file, one for each word.
        keypoints: (keypoints, words) of KEYPOINT, each with its own signature for several words.
    """

    voters: Array
    keypoints: Array


@stored("hamming", "features centres projection sample_size")
@dataclass(frozen=True)
class HammingEmbedder:
    """`sample_size` is the number of images from which the (words, 128) centres were learned."""

    features: Features
    centres: Bytes
    projection: Integers
    sample_size: int

    version: ClassVar[int] = 1

    @classmethod
    def of(cls, features: Features, centres: Bytes, sample_size: int) -> Self:
        # A descriptor that a word was learned from may be that word, and have no residual. The
        # words' mirror images serve as well, and were learned from none.
        mirrored = np.ascontiguousarray(centres[:, _UPSIDE_DOWN])
        centred = mirrored - mirrored.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, -BITS:]
        turn = np.linalg.qr(np.random.RandomState(0).standard_normal((BITS, BITS)))[0]
        projection = np.rint(127 * axes @ turn).astype(np.int8)
        return cls(features, mirrored, projection, sample_size)

    def dependencies(self) -> object:
        return CUES[CUE].version

    def embed(self, picture: Picture) -> Iterator[Array]:
        """Yield a picture's KEYPOINTs in the order of their words, and then its mirror image's."""
        straight = self._describe(picture, self.features.most_keypoints)
        for places, descriptors in straight, self._in_mirror(*straight):
            points = self._project(descriptors)
            words = self._finder.nearest(self._narrow(points))[0][:, None]
            yield _aggregate(*self._assign(places, points, words))

    def views(self, picture: Picture) -> list[View]:
        """Describe a query and its mirror image, with more keypoints and more words for each."""
        straight = self._describe(picture, _QUERY_KEYPOINTS * self.features.most_keypoints)
        views = []
        for (places, descriptors), voting in (straight, _VOTING), (self._in_mirror(*straight), 1):
            points = self._project(descriptors)
            keypoints, residuals = self._assign(places, points, self._near_words(points))
            voters = _aggregate(keypoints[:, :voting], residuals[:, :voting])
            views.append(View(one_for_each_word(voters), keypoints))
        return views

    def _describe(self, picture: Picture, most: int) -> tuple[Array, Bytes]:
        """Return KEYPOINTs that have only their frames, and descriptors, from the strongest."""
        subject, corner, _ = Subject.of(picture.rgb)
        features = self.features.model_copy(update={"most_keypoints": most})
        (patches,) = features.describe([Picture(subject)], {CUE: CUES[CUE]})
        assert patches.frames is not None
        # A picture with no keypoints is given one patch, which would match every other such.
        frames = patches.frames if len(patches) > 1 else patches.frames[:0]
        places, side = np.zeros(len(frames), KEYPOINT), max(picture.rgb.shape[:2])
        places["x"], places["y"] = ((frames[:, :2] + corner + 0.5) * 256 / side).clip(0, 255).T
        places["size"] = np.rint(SIZES_PER_OCTAVE * np.log2(side / frames[:, 2])).clip(0, 255)
        places["angle"] = np.rint(frames[:, 3] * 256 / 360) % 256
        return places, patches.descriptors[CUE][: len(places)]

    def _in_mirror(self, places: Array, descriptors: Bytes) -> tuple[Array, Bytes]:
        mirrored = places[: int(_MIRRORED_KEYPOINTS * self.features.most_keypoints)].copy()
        mirrored["x"], mirrored["angle"] = 255 - mirrored["x"], 128 - mirrored["angle"]
        return mirrored, np.ascontiguousarray(descriptors[: len(mirrored), _UPSIDE_DOWN])

    def _near_words(self, points: Floats) -> Integers:
        """Return each group's nearest word, from the nearest of all, for the work of one search."""
        narrow = self._narrow(points)
        found = np.array([it.nearest(narrow) for it in self._group_finders])
        words = found[:, 0].T * _GROUPS + np.arange(len(found))
        return np.take_along_axis(words, np.argsort(found[:, 1].T, axis=1, kind="stable"), axis=1)

    def _assign(self, places: Array, points: Floats, words: Integers) -> tuple[Array, Floats]:
        """Give keypoints their (keypoints, k) words. Also return the projected residuals."""
        keypoints = places[:, None].repeat(words.shape[1], axis=1)
        residuals = points[:, None] - self._projected_centres[words]
        keypoints["word"] = words
        keypoints["signature"] = _sign(residuals, keypoints["angle"])
        return keypoints, residuals

    def _project(self, descriptors: Bytes) -> Floats:
        return descriptors.astype(np.float32) @ self.projection.astype(np.float32)  # exact

    def _narrow(self, points: Floats) -> Bytes:
        narrow: Bytes = ((points - self._lowest) / np.float32(_STEP)).clip(0, _TOP).astype(np.uint8)
        return narrow

    @cached_property
    def _lowest(self) -> Floats:
        middle = self._project(self.centres.mean(axis=0).astype(np.uint8))
        return middle - np.float32(_STEP * _TOP // 2)

    @cached_property
    def _projected_centres(self) -> Floats:
        return self._project(self.centres)

    @cached_property
    def _finder(self) -> WordFinder:
        return WordFinder(self._narrow(self._projected_centres))

    @cached_property
    def _group_finders(self) -> list[WordFinder]:
        narrow = self._narrow(self._projected_centres)
        return [WordFinder(narrow[it::_GROUPS].copy()) for it in range(min(_GROUPS, len(narrow)))]


def as_rows(keypoints: Array) -> Bytes:
    """Return KEYPOINTs as a matrix, which a store takes."""
    return keypoints.view(np.uint8).reshape(-1, KEYPOINT.itemsize)


def one_for_each_word(keypoints: Array) -> Array:
    """Keep the first of each run of keypoints with one word, which share their signature."""
    return keypoints[np.flatnonzero(np.diff(keypoints["word"].astype(np.int32), prepend=-1))]


def _aggregate(keypoints: Array, residuals: Floats) -> Array:
    """Sort keypoints by word, and give those of each word the signature of their sum."""
    order = np.argsort(keypoints["word"], axis=None, kind="stable")
    keypoints = keypoints.ravel()[order]
    sums = residuals.reshape(-1, BITS)[order]
    _add_runs(keypoints["word"].copy(), sums)
    keypoints["signature"] = _sign(sums, keypoints["angle"])
    return keypoints


def _sign(residuals: Floats, angles: Bytes) -> Integers:
    bits = np.zeros((*residuals.shape[:-1], 64), bool)
    np.greater(residuals, 0, out=bits[..., :BITS])
    turns = (angles + np.uint8(128 // TURNS)) // (256 // TURNS)
    signs = np.packbits(bits, bitorder="little").view("<u8").reshape(angles.shape)
    signatures: Integers = signs | turns.astype(np.uint64) << np.uint64(BITS)
    return signatures


@kernel
def _add_runs(words: Integers, rows: Floats) -> None:
    """Replace each row by the sum of those with its word, which are its neighbours."""
    for row in range(1, len(rows)):
        for column in range(BITS * (words[row] == words[row - 1])):
            rows[row, column] += rows[row - 1, column]
    for row in range(len(rows) - 1, 0, -1):
        for column in range(BITS * (words[row] == words[row - 1])):
            rows[row - 1, column] = rows[row, column]


@kernel
def distance(first: int, second: int) -> np.intp:
    """Count the bits in which two signatures differ, but for those of their angles."""
    return np.intp(total(count_ones(splat((first ^ second) << np.uint64(64 - BITS), 1))))
