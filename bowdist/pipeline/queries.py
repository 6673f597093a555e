"""Searching an index with image files."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bowdist.arrays import Floats
from bowdist.corpus.images import Listed, Skipped
from bowdist.pipeline.batches import read_or_skip
from bowdist.search.index import Index, Match
from bowdist.simd.jit import THREADS


def answer_queries(index: Index, files: Sequence[Listed], top: int) -> list[list[Match] | Skipped]:
    embedder = index.embedder()

    def embed(file: Listed) -> Floats | Skipped:
        decoded = read_or_skip(file, embedder.extractor.settings.longest_side)
        return decoded if isinstance(decoded, Skipped) else embedder(decoded.pixels)

    with ThreadPoolExecutor(THREADS) as pool:
        queries = list(pool.map(embed, files))
    vectors = [it for it in queries if not isinstance(it, Skipped)]
    matches = iter(index.search(np.stack(vectors), top) if vectors else [])
    return [it if isinstance(it, Skipped) else next(matches) for it in queries]
