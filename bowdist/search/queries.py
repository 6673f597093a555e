"""Searching an index with image files, or with a box in each."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain
from typing import NamedTuple, Self

from PIL.Image import Image

from bowdist.corpus.decode import MAX_SIDE, limit_size
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.corpus.inspection import look_up_images
from bowdist.corpus.reading import read_or_skip
from bowdist.errors import InputError
from bowdist.features.feature_set import Decoding, Picture
from bowdist.report.sheet import TILE_SIDE, Tile, draw_sheet
from bowdist.search.searcher import Match, Searcher
from bowdist.simd.jit import THREADS

_QUERIES_AT_ONCE = 64
_SMALLEST_BOX = 16


class Box(NamedTuple):
    """A part of an upright image, in its own pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def of(cls, given: str | Sequence[float]) -> Self:
        try:
            edges = given.split(",") if isinstance(given, str) else given
            box = cls(*(round(float(it)) for it in edges))
        except TypeError, ValueError, OverflowError:
            raise InputError(f"a box is LEFT,TOP,RIGHT,BOTTOM in pixels, not {given!r}") from None
        if min(box.right - box.left, box.bottom - box.top) < _SMALLEST_BOX:
            raise InputError(
                f"the box {given!r} is LEFT,TOP,RIGHT,BOTTOM: RIGHT must be at least "
                f"{_SMALLEST_BOX} more than LEFT, and BOTTOM than TOP"
            )
        return box

    @staticmethod
    def whole(decoding: Decoding) -> Decoding:
        """Return how to decode an image from which a box is to be cut."""
        return decoding._replace(longest_side=MAX_SIDE)

    def cut(self, picture: Picture, decoding: Decoding) -> Picture:
        (left, top, right, bottom), (height, width, _) = (
            (max(0, it) for it in self),
            picture.rgb.shape,
        )
        if not (part := picture.rgb[top:bottom, left:right]).size:
            raise InputError(f"the box is outside the image's {width}x{height} pixels")
        return Picture(limit_size(part, decoding.longest_side))


def answer_queries(
    searcher: Searcher,
    files: Sequence[ImageFile],
    top: int,
    *,
    exact: bool = False,
    box: Box | None = None,
) -> Iterator[list[Match] | Skipped]:
    def answer(some: Sequence[ImageFile]) -> list[list[Match] | Skipped]:
        faults: list[Skipped | None] = []

        def pictures() -> Iterator[Picture]:
            for file in some:
                picture = _read(file, searcher.decoding, box)
                faults.append(picture if isinstance(picture, Skipped) else None)
                if isinstance(picture, Picture):
                    yield picture

        matches = iter(searcher.search(pictures(), top, exact=exact))
        return [it or next(matches) for it in faults]

    size = min(_QUERIES_AT_ONCE, -(-len(files) // THREADS)) if exact else 1
    pool = ThreadPoolExecutor(THREADS)
    try:
        yield from chain.from_iterable(pool.map(answer, batched(files, size, strict=False)))
    finally:
        pool.shutdown(cancel_futures=True)


def draw_matches(
    searcher: Searcher,
    files: Sequence[ImageFile],
    answers: Sequence[list[Match] | Skipped],
    box: Box | None = None,
) -> Image:
    """Draw a contact sheet: each readable query, and then its matches."""
    decoding = searcher.decoding._replace(longest_side=TILE_SIDE)

    def of_match(match: Match) -> Tile:
        caption = f"{match.score:.3f}" + f", {match.inliers} inliers" * bool(match.outline)
        return tile_of(look_up_images([match.path])[0], decoding, caption)._replace(
            outline=match.outline
        )

    return draw_sheet(
        [tile_of(file, decoding, "query", box), *map(of_match, matches)]
        for file, matches in zip(files, answers, strict=True)
        if not isinstance(matches, Skipped)
    )


def tile_of(file: ImageFile, decoding: Decoding, caption: str, box: Box | None = None) -> Tile:
    picture = _read(file, decoding, box)
    return Tile(None if isinstance(picture, Skipped) else picture.rgb, caption, file.path)


def _read(file: ImageFile, decoding: Decoding, box: Box | None) -> Picture | Skipped:
    picture = read_or_skip(file, Box.whole(decoding) if box else decoding)
    try:
        return box.cut(picture, decoding) if box and isinstance(picture, Picture) else picture
    except InputError as error:
        return Skipped(file.path, str(error))
