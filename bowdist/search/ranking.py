"""The best matches of query vectors: among all of an index, or among those with near codes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.errors import DamagedDataError, InputError
from bowdist.search.catalogue import Catalogue, Codes
from bowdist.search.codes import nearest_codes
from bowdist.search.index import VECTORS
from bowdist.storage.folder import Folder
from bowdist.store.entry import Entry

_SCORE_DIGITS = 4
_CANDIDATES_PER_MATCH = 10


class Match(NamedTuple):
    path: str
    score: float


def shortlist_length(images: int, top: int) -> int:
    return _CANDIDATES_PER_MATCH * top + math.isqrt(images)


@dataclass(frozen=True)
class Ranker:
    folder: Folder
    catalogue: Catalogue

    def search(self, queries: Floats, top: int, *, exact: bool = False) -> list[list[Match]]:
        """Scores are the vectors' cosines either way."""
        codes = None if exact else self.catalogue.codes
        try:
            ranked = list(self._rerank(codes, queries, top) if codes else self._scan(queries, top))
        except DamagedDataError as error:
            raise InputError(f"{error}; `bowdist index` computes it again") from error
        return [
            [
                Match(self.catalogue.paths[image], round(min(score, 1), _SCORE_DIGITS))
                for image, score in zip(images.tolist(), scores.tolist(), strict=True)
            ]
            for images, scores in ranked
        ]

    def _scan(self, queries: Floats, top: int) -> Iterator[tuple[Integers, Floats]]:
        """One shard is in memory at a time."""
        scores, images = np.empty((len(queries), 0), "f4"), np.empty((len(queries), 0), int)
        for shard, page in self.catalogue.pages():
            vectors = Entry(self.folder / shard).read(VECTORS)[self.catalogue.rows[page]]
            scores = np.hstack([scores, queries @ vectors.astype(np.float32).T])
            images = np.hstack([images, np.tile(np.r_[page], (len(queries), 1))])
            best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
            scores, images = (np.take_along_axis(it, best, axis=1) for it in (scores, images))
        return zip(images, scores, strict=True)

    def _rerank(self, codes: Codes, queries: Floats, top: int) -> Iterator[tuple[Integers, Floats]]:
        catalogue, size = self.catalogue, queries.shape[1] * np.float16().nbytes

        def read(image: int) -> bytes:
            entry, row = Entry(self.folder / catalogue.shard_of(image)), int(catalogue.rows[image])
            return entry.read_row(VECTORS, row, size, int(codes.marks[image]))

        length = shortlist_length(len(catalogue), top)
        for query, code in zip(queries, codes.coder(queries), strict=True):
            images = nearest_codes(codes.bits, codes.inverses, code, length)
            rows = self.folder.ask_each(read, images.tolist())
            scores = np.array([np.frombuffer(it, np.float16) @ query for it in rows])
            best = np.argsort(-scores, kind="stable")[:top]
            yield images[best], scores[best]
