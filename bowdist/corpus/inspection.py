"""From listed names to the image table, a partition at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import batched

from bowdist.corpus.images import ImageFile
from bowdist.corpus.listing import files_below, inspect_found, inspect_named
from bowdist.corpus.table import ROWS_AT_ONCE, ImageTable
from bowdist.errors import InputError

# Applies a function to partitions in order: Python's own `map`, or one that uses workers.
type Mapper = Callable[
    [Callable[[ImageTable], ImageTable], Iterable[ImageTable]], Iterable[ImageTable]
]


def table_below(folder: str, mapper: Mapper = map) -> ImageTable:
    """List every image at any depth below a folder, in no order."""
    return _inspect(inspect_found, files_below(folder), mapper)


def table_of_named(files: Iterable[ImageFile], mapper: Mapper = map) -> ImageTable:
    """Inspect named files. The table has a row for each, in their order."""
    return _inspect(inspect_named, files, mapper)


def as_corpus(images: ImageTable) -> ImageTable:
    """Sort a listed table by key and find its classes. Refuse to lose a whole class silently."""
    images = images.by_key()
    for file in images.unusable:
        if file.label and file.label not in images.classes:
            raise InputError(
                f"class {file.label!r} has no usable image ({file.path}: {file.fault})"
            )
    return images


def _inspect(
    inspect: Callable[[ImageTable], list[ImageFile]], files: Iterable[ImageFile], mapper: Mapper
) -> ImageTable:
    partitions = map(ImageTable.of, batched(files, ROWS_AT_ONCE, strict=False))
    return ImageTable.concat(mapper(partial(inspect_partition, inspect), partitions))


def inspect_partition(
    inspect: Callable[[ImageTable], list[ImageFile]], files: ImageTable
) -> ImageTable:
    return ImageTable.of(inspect(files))
