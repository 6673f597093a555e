"""Listing a job's source: on the workers if its files are many, and each archive only once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from bowdist.corpus.columns import parquet_bytes, read_parquet
from bowdist.corpus.inspection import Mapper, Packed, tabulate_members
from bowdist.corpus.table import ImageTable
from bowdist.runtime.cluster import Cluster
from bowdist.runtime.needs import Needs, code_digest
from bowdist.storage.addresses import address_of, is_web
from bowdist.store.cache import Cache
from bowdist.store.keys import key_of

MOST_FILES_HERE = 50_000  # that the driver handles itself, where only their names are needed


def inspector(cluster: Cluster, source: str, cache: Cache | None = None) -> Mapper:
    """Return the map by which a source's files are inspected. It writes nothing yet."""
    cluster.require(Needs(() if is_web(source) else (address_of(source),)))

    def inspect(
        function: Callable[[Any], ImageTable], tasks: Iterable[Any]
    ) -> Iterable[ImageTable]:
        if cache and function is tabulate_members:
            return _list_archives(cluster, cache, list(tasks))
        return cluster.map_light(function, tasks, MOST_FILES_HERE)

    return inspect


def _list_archives(
    cluster: Cluster, cache: Cache, archives: Sequence[Packed]
) -> Iterator[ImageTable]:
    """Listing a tar file reads all of it. Any other build of bowdist might list it differently."""
    keys = [key_of(code_digest(), it.file, it.hints) for it in archives]
    known = cache.folder.ask_each(partial(cache.load, "listings"), keys)
    others = [it for it, data in zip(archives, known, strict=True) if data is None]
    listed = cluster.map_light(_list_archive, others, MOST_FILES_HERE)
    for key, data in zip(keys, known, strict=True):
        if data is None:
            cache.save_later("listings", key, data := next(listed))
        yield ImageTable(read_parquet(data.tobytes()))


def _list_archive(archive: Packed) -> Any:
    return np.frombuffer(parquet_bytes(tabulate_members(archive).columns), np.uint8).copy()
