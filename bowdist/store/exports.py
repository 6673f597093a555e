"""Parquet tables for other tools: a run's images, and where their results are in the cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bowdist.corpus.columns import (
    for_users,
    read_parquet,
    text_column,
    texts_of,
    to_arrow,
    to_numpy,
)
from bowdist.corpus.table import ImageTable
from bowdist.storage.files import open_file
from bowdist.storage.folder import Folder
from bowdist.store.shards import Shard, Store, find_in

_ROWS_AT_ONCE = 2**16


def write_parquet(folder: Folder, name: str, partitions: Iterable[Mapping[str, pa.Array]]) -> None:
    """Write a table of at least one partition, with only one in memory."""
    tables = map(pa.table, partitions)
    first = next(tables)
    with folder.writing(name) as file, pq.ParquetWriter(file, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def named_columns(images: ImageTable) -> dict[str, pa.Array]:
    """Return the path, the label and the split of each image."""
    texts = {"path": images.paths(), **{it: images.columns[it] for it in ("label", "split")}}
    return {name: for_users(it) for name, it in texts.items()}


def image_columns(images: ImageTable, stores: Mapping[str, Store]) -> Iterator[dict[str, pa.Array]]:
    """Yield the partitions of a run's image table, with each image's place in the named stores."""
    for part in images.partitions(_ROWS_AT_ONCE):
        columns = named_columns(part)
        columns |= {it: to_arrow(part.column(it)) for it in ("fold", "group", "hash", "content")}
        for name, store in stores.items():
            (codes, shards), rows = store.places(part)
            paths = for_users(text_column(it and f"{store.name}/{it}" for it in shards))
            columns[name], columns[f"{name}_row"] = paths.take(to_arrow(codes)), to_arrow(rows)
        yield columns


def paths_in(folder: Folder, name: str) -> Iterator[str]:
    """Yield the paths of a table, if it is there and sound, reading none of its other columns."""
    with suppress(OSError, ValueError), open_file((folder / name).address) as file:
        yield from texts_of(pq.ParquetFile(file).read(["path"])["path"])


def relocate(folder: Folder, name: str, shards: Mapping[str, Sequence[Shard]]) -> None:
    """Point a table of `image_columns` at the shards that its stores have after pruning."""
    try:
        table = read_parquet(folder.read(name) or b"")
    except ValueError:  # The next run writes it again.
        return
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for column in [it.removesuffix("_row") for it in columns if it.endswith("_row")]:
        store = next(filter(None, texts_of(table[column])), "").rpartition("/")[0]
        own = shards.get(store, ())
        numbers, rows, _ = find_in(own, to_numpy(table["content"]))
        paths = for_users(text_column(["", *(f"{store}/{it.name}" for it in own)]))
        columns[column] = paths.take(to_arrow(numbers + 1))
        columns[f"{column}_row"] = to_arrow(rows.astype(np.int32))
    write_parquet(folder, name, [columns])
