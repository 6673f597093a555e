"""An open index in a program."""

import os
from collections.abc import Sequence

from bowdist.api.images import Images, Source, in_batches, list_sources, read_source
from bowdist.errors import InputError
from bowdist.features.feature_set import Picture
from bowdist.search.index import Index
from bowdist.search.queries import Box
from bowdist.search.searcher import Match, Searcher
from bowdist.simd.jit import THREADS


class SearchIndex:
    """An index that stays open. Several threads may search it at once."""

    def __init__(self, path: str, match: str | None) -> None:
        self._searcher, self._match = Searcher(path, match), match

    def __len__(self) -> int:
        return len(self._searcher.catalogue)

    def search(
        self,
        images: Images,
        top: int = 10,
        box: Sequence[float] | None = None,
        exact: bool = False,
    ) -> list[list[Match]]:
        """Return the best matches of each path, RGB array or PIL image. One counts as a list.

        `box` is (left, top, right, bottom) in the pixels of each, and only that part is sought.
        """
        if not hasattr(top, "__index__") or top < 1:
            raise InputError(f"top is a whole number from 1 on, not {top!r}")
        sources, part = list_sources(images), None if box is None else Box.of(box)

        def answer(some: Sequence[Source]) -> list[list[Match]]:
            searcher = self._searcher
            try:
                return searcher.search((_read(it, searcher, part) for it in some), top, exact=exact)
            except InputError:
                # Updating and pruning remove the files of earlier versions.
                if Index.read(searcher.index.folder) == searcher.index:
                    raise
                self._searcher = Searcher(searcher.index.folder.address, self._match)
                return answer(some)

        return [it for batch in in_batches(answer, sources, THREADS) for it in batch]


def open_index(path: str | os.PathLike[str], match: str | None = None) -> SearchIndex:
    """Open an index, to match the same "object", a similar "scene", or all that it can."""
    return SearchIndex(os.fspath(path), match)


def _read(source: Source, searcher: Searcher, box: Box | None) -> Picture:
    picture = read_source(source, Box.whole(searcher.decoding) if box else searcher.decoding)
    return box.cut(picture, searcher.decoding) if box else picture
