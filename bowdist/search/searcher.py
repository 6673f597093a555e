"""An open index, which fuses global vectors, local votes and verification into one ranking.

A match's score is 1 - (1 - cosine) / sqrt(1 + evidence). The evidence of its keypoints is a few
units for unrelated pictures, and tens to hundreds for the same object. The root leaves the cosine a
say among many views of one place, which all have much evidence.
"""

import cmath
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bowdist.arrays import Array, Floats, Integers
from bowdist.errors import InputError
from bowdist.features.feature_set import Picture
from bowdist.search.embedding import decoding_of
from bowdist.search.hamming import KEYPOINT, View
from bowdist.search.index import Index, advising_an_update
from bowdist.search.inverted_file import InvertedFile
from bowdist.search.ranking import Ranker
from bowdist.search.verification import Verified, verify

_BY_VOTES, _BY_COSINE = 60, 30  # candidates that are verified
_EVIDENCE_PER_VOTE, _EVIDENCE_PER_MATCH = 600.0, 4.0
_SAME_VIEW = 0.4  # the turn in radians, or the logarithm of the zoom, that is still much the same
_FEWEST_OUTLINED = 12  # inliers, which chance seldom gives
_SCORE_DIGITS = 4


class Match(NamedTuple):
    """An image that a search found.

    Attributes:
        inliers: Its keypoints that agree with the query's on one map, if it was verified.
        outline: The corners of the region that they cover, if they are many, as (x, y) in shares
            of the image's longest side.
    """

    path: str
    score: float
    inliers: int | None = None
    outline: tuple[tuple[float, float], ...] = ()


class Searcher:
    """An index, opened for one kind of `match` or for all that it has. Threads may share it."""

    def __init__(self, path: str, match: str | None = None) -> None:
        if match not in (None, "both", "object", "scene"):
            raise InputError(f"match is 'both', 'object' or 'scene', not {match!r}")
        self._path, self.index = path, Index.open(path)
        embedder, hamming = self.index.embedders()
        self.decoding = decoding_of(embedder, hamming)
        kind = "both" if embedder and hamming else "scene" if embedder else "object"
        if kind != "both" and match not in (None, kind):
            raise InputError(
                f"the index {path} can match only the {kind}: "
                "`bowdist index` with --match both adds the rest"
            )
        self._embedder = None if match == "object" else embedder
        self._hamming = None if match == "scene" else hamming
        self.catalogue = catalogue = self.index.catalogue()
        folder, segments = self.index.folder, self.index.segments
        if self._embedder and catalogue.vectors:
            self._ranker = Ranker(folder, catalogue.vectors, catalogue.codes)
        if self._hamming:
            with advising_an_update():
                self._inverted = InvertedFile(folder, segments, catalogue.contents)

    def search(
        self, pictures: Iterable[Picture], top: int, *, exact: bool = False
    ) -> list[list[Match]]:
        """Return the best matches of each picture, from the first."""
        vectors, views = list[Floats](), list[Sequence[View]]()
        for picture in pictures:
            vectors += [self._embedder.query(picture)] if self._embedder else []
            views.append(self._hamming.views(picture) if self._hamming else ())
        with advising_an_update():
            if not vectors:
                return [self._rank(None, np.empty(0, int), it, top) for it in views]
            shortlists = self._ranker.shortlists(vectors, top, exact=exact)
            return [self._rank(*it, top) for it in zip(vectors, shortlists, views, strict=True)]

    def _rank(
        self, vector: Floats | None, images: Integers, views: Sequence[View], top: int
    ) -> list[Match]:
        if views:
            all_votes = np.array([self._inverted.votes(it.voters) for it in views])
            images = np.union1d(images, _best(all_votes.max(axis=0), max(top, _BY_VOTES)))
        cosines = np.zeros(len(images)) if vector is None else self._ranker.cosines(vector, images)
        evidence, verified = np.zeros(len(images)), {}
        if views:
            votes = all_votes[:, images]
            chosen = _best(votes.max(axis=0), _BY_VOTES)
            chosen = chosen if vector is None else np.union1d(chosen, _best(cosines, _BY_COSINE))
            found = self._verify(views, images[chosen], votes[:, chosen].argmax(axis=0))
            verified = dict(zip(chosen.tolist(), found, strict=True))
            evidence += _EVIDENCE_PER_VOTE * votes.max(axis=0)
            evidence[chosen] += list(map(_evidence, found))
        evidence /= self._embedder.authority if self._embedder else 1
        scores = 1 - (1 - cosines) / np.sqrt(1 + evidence)
        return [self._match(images[it], scores[it], verified.get(it)) for it in _best(scores, top)]

    def _verify(self, views: Sequence[View], images: Integers, sides: Integers) -> list[Verified]:
        """Verify each image against the query, and against any other view that won its votes."""
        assert self.catalogue.keypoints
        keypoints = self.catalogue.keypoints.read(self.index.folder, images, KEYPOINT)
        found, mirrored = verify(views[0].keypoints, keypoints), np.flatnonzero(sides)
        others = verify(views[1].keypoints, [keypoints[it] for it in mirrored])
        for at, other in zip(mirrored, others, strict=True):
            found[at] = max(found[at], other, key=lambda it: it.weight)
        return found

    def _match(self, image: int, score: float, verified: Verified | None) -> Match:
        path = self.catalogue.paths.find(image, self._path)
        score = round(min(float(score), 1.0), _SCORE_DIGITS)
        if verified is None:
            return Match(path, score)
        return Match(path, score, len(verified.inliers), _outline(verified.inliers))


def _evidence(verified: Verified) -> float:
    """Chance turns and zooms as it likes, so a view that does neither counts up to double."""
    change = abs(cmath.log(verified.affine[0] or 1))
    return _EVIDENCE_PER_MATCH * verified.weight * (1 + math.exp(-((change / _SAME_VIEW) ** 2))) / 2


def _best(scores: Floats, count: int) -> Integers:
    """Return the places of the highest scores, in order, and of equal ones the first."""
    limit = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    places = np.flatnonzero(scores >= limit)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _outline(inliers: Array) -> tuple[tuple[float, float], ...]:
    if len(inliers) < _FEWEST_OUTLINED:
        return ()
    hull = cv2.convexHull(np.column_stack([inliers["x"], inliers["y"]]).astype(np.int32))
    return tuple(((x + 0.5) / 256, (y + 0.5) / 256) for x, y in hull.reshape(-1, 2).tolist())
