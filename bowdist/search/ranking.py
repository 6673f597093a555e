"""The best matches of query vectors: among all of an index, or among those with near codes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.errors import DamagedDataError, InputError
from bowdist.search.catalogue import VECTORS, Catalogue, Codes
from bowdist.search.codes import nearest_codes
from bowdist.storage.folder import Folder
from bowdist.store.shards import row_checksum, withdraw
from bowdist.store.zarr_groups import chunk_of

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

    def vectors(self, images: Integers, width: int) -> Floats:
        """Read the vectors of some images of one shard, and check them."""
        catalogue, size = self.catalogue, width * np.float16().nbytes
        shard, rows = (
            self.folder / catalogue.shards[catalogue.shard_numbers[images[0]]],
            catalogue.rows[images],
        )
        span = np.empty((rows.max() + 1 - rows.min(), width), np.float16)
        is_whole = shard.fill(chunk_of(VECTORS), span.data.cast("B"), int(rows.min()) * size)
        vectors: Floats = span[rows - rows.min()]
        if not is_whole or list(map(row_checksum, vectors)) != catalogue.checksums[images].tolist():
            raise withdraw(shard, f"a row of {VECTORS}")
        return vectors

    def _scan(self, queries: Floats, top: int) -> Iterator[tuple[Integers, Floats]]:
        """One shard is in memory at a time."""
        scores, images = np.empty((len(queries), 0), "f4"), np.empty((len(queries), 0), int)
        for _, page in self.catalogue.pages():
            vectors = self.vectors(page, queries.shape[1])
            scores = np.hstack([scores, queries @ vectors.astype(np.float32).T])
            images = np.hstack([images, np.tile(page, (len(queries), 1))])
            best = np.argsort(-scores, axis=1, kind="stable")[:, :top]
            scores, images = (np.take_along_axis(it, best, axis=1) for it in (scores, images))
        return zip(images, scores, strict=True)

    def _rerank(self, codes: Codes, queries: Floats, top: int) -> Iterator[tuple[Integers, Floats]]:
        length = shortlist_length(len(self.catalogue), top)
        for query, code in zip(queries, codes.coder(queries), strict=True):
            images = nearest_codes(codes.bits, codes.inverses, code, length)
            rows = self.folder.ask_each(partial(self.vectors, width=len(query)), images[:, None])
            scores = np.array([it[0] @ query for it in rows])
            best = np.argsort(-scores, kind="stable")[:top]
            yield images[best], scores[best]
