"""Images in a column of a Parquet file: bytes, or `{bytes, path}` as Hugging Face writes them."""

import posixpath
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bowdist.corpus.archives.access import Archive
from bowdist.corpus.groups import group_number
from bowdist.corpus.headers import choose_column, group_column
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.labels import class_names, label_of, named
from bowdist.corpus.names import rank_of
from bowdist.errors import InputError, UnreadableImageError
from bowdist.storage.files import locate

_LAST_READ: dict[Archive, tuple[int, pa.ChunkedArray]] = {}  # a row group's first row and images
_READING = threading.Lock()


def list_rows(
    file: IO[bytes], path: str, hints: Hints | None
) -> Iterator[tuple[str, int, int, str, int]]:
    """Yield each image's name, row, rough size, label and group, reading none of the images."""
    with naming_damage(path):
        parquet = pq.ParquetFile(file)
        schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
        if not rows or (image := image_column(schema)) is None:
            return
        others = [it for it in schema.names if it != image]
        label = choose_column(others, "label", hints) if hints else None
        group = group_column(others, hints) if hints else None
        has_names = pa.types.is_struct(kind := schema.field(image).type) and "path" in kind.names
        table = parquet.read([f"{image}.path"] * has_names + list(filter(None, {label, group})))
        names = table[image].flatten()[0].to_pylist() if has_names else repeat("")
        labels, groups = (table[it].to_pylist() if it else repeat(None) for it in (label, group))
    size, classes = max(1, file.seek(0, 2) // rows), class_names(schema, label or "")
    for row, name, value, own in zip(range(rows), names, labels, groups, strict=False):
        name = "-".join(filter(None, [f"{row:06}", posixpath.basename(name or "")]))
        yield name, row, size, label_of(named(value, classes), f"{path}/{name}"), group_number(own)


def read_rows(archive: Archive, rows: Sequence[int]) -> list[bytes]:
    """Parquet is read by whole row groups, so the last one is kept for the next task."""
    found = {}
    with _READING:
        for row in sorted(rows):
            first, images = _LAST_READ.get(archive, (0, ()))
            if not first <= row < first + len(images):
                _LAST_READ.clear()
                with archive.open() as file:
                    first, images = _LAST_READ[archive] = _read_group(file, row)
            value = images[row - first].as_py()
            found[row] = (value["bytes"] if isinstance(value, dict) else value) or b""
    return [found[it] for it in rows]


def holds_images(path: str) -> bool:
    """Whether this is a Parquet file with images in it, rather than a list of their paths."""
    if not path.lower().endswith(".parquet"):
        return False
    with Archive.at(locate(path)).open() as file, naming_damage(path):
        return image_column(pq.ParquetFile(file).schema_arrow) is not None


def other_columns(member: ImageFile) -> list[str]:
    with Archive.of(member).open() as file:
        schema = pq.ParquetFile(file).schema_arrow
    return [it for it in schema.names if it != image_column(schema)]


def image_column(schema: pa.Schema) -> str | None:
    """Of several, the one named as images usually are, or else the first."""

    def holds_bytes(kind: pa.DataType) -> bool:
        if pa.types.is_struct(kind):
            return "bytes" in kind.names
        return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    names = [it.name for it in schema if holds_bytes(it.type)]
    usual = [it for it in names if rank_of(it, "path") is not None]
    return next(iter(usual or names), None)


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is truncated, damaged, or no Parquet file") from error


def _read_group(file: IO[bytes], row: int) -> tuple[int, pa.ChunkedArray]:
    try:
        parquet = pq.ParquetFile(file)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        starts = np.cumsum([0, *(it.num_rows for it in groups)])
        group = int(np.searchsorted(starts, row, "right")) - 1
        table = parquet.read_row_group(
            group, [image_column(parquet.schema_arrow)], use_threads=False
        )
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # The disk's fault, which may pass.
            raise
        raise UnreadableImageError("damaged in its archive") from error
    return int(starts[group]), table[0]
