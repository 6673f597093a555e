"""Searching an index with image files."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL.Image import Image

from bowdist.arrays import Floats
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.corpus.inspection import look_up_images
from bowdist.corpus.reading import read_or_skip
from bowdist.report.sheet import TILE_SIDE, Tile, draw_sheet
from bowdist.search.index import Index
from bowdist.search.ranking import Match, Ranker
from bowdist.simd.jit import THREADS


def answer_queries(
    index: Index, files: Sequence[ImageFile], top: int, *, exact: bool = False
) -> list[list[Match] | Skipped]:
    embedder, ranker = index.embedder(), Ranker(index.folder, index.catalogue())

    def embed(file: ImageFile) -> Floats | Skipped:
        decoded = read_or_skip(file, embedder.decoding)
        return decoded if isinstance(decoded, Skipped) else next(embedder.embed([decoded]))

    with ThreadPoolExecutor(THREADS) as pool:
        queries = list(pool.map(embed, files))
    vectors = [it for it in queries if not isinstance(it, Skipped)]
    matches = iter(ranker.search(np.stack(vectors), top, exact=exact) if vectors else [])
    return [it if isinstance(it, Skipped) else next(matches) for it in queries]


def draw_matches(
    index: Index, files: Sequence[ImageFile], answers: Sequence[list[Match] | Skipped]
) -> Image:
    """A contact sheet: each readable query, and then its matches."""

    decoding = index.embedder().decoding._replace(longest_side=TILE_SIDE)

    def tile(path: str, caption: str) -> Tile:
        decoded = read_or_skip(look_up_images([path])[0], decoding)
        return Tile(None if isinstance(decoded, Skipped) else decoded.rgb, caption, path)

    return draw_sheet(
        [tile(file.path, "query"), *(tile(it.path, f"{it.score:.3f}") for it in matches)]
        for file, matches in zip(files, answers, strict=True)
        if not isinstance(matches, Skipped)
    )
