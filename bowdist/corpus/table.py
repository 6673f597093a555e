"""The image table: a row for each file of a corpus, in Arrow columns.

Listing gives the columns of `ImageFile`. Stages add their own, such as `hash`, `fold` and where
each result is stored, so that a split, a fold, a sample and a task's partition are all just rows of
this one table.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowdist.arrays import Array, Integers
from bowdist.corpus.columns import (
    POOL,
    Categories,
    read_stream,
    stream_bytes,
    text_column,
    texts_of,
    to_arrow,
    to_categories,
    to_numpy,
    whole,
)
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.errors import InputError

ROWS_AT_ONCE = 2048
# A column that a job may add to the sorted table, since numbers sort far sooner than keys do.
KEY_RANK = "key rank"

_MOST_KEY_BYTES = 2**31 - 1  # Arrow's offsets have 32 bits.
_CATEGORIES = "label", "split", "fault", "mask", "archive"
_NUMBERS = {
    "stamp": np.uint64,
    "size": np.int64,
    "mask_size": np.uint32,
    "offset": np.int64,
    "group": np.uint32,
}


class ImageTable:
    """Rows of files. `classes` are the whole corpus's labels, whichever rows these are.

    A path and an address are kept as their folder, which many rows share, and the end of the key.
    """

    def __init__(self, columns: pa.Table, classes: tuple[str, ...] = ()) -> None:
        self.columns, self.classes = columns, classes

    @classmethod
    def of(cls, files: Iterable[ImageFile]) -> ImageTable:
        return cls.concat(map(_tabulate, batched(files, ROWS_AT_ONCE, strict=False)))

    @classmethod
    def concat(cls, tables: Iterable[ImageTable], classes: tuple[str, ...] = ()) -> ImageTable:
        parts = [it.columns for it in tables] or [_tabulate(()).columns]
        columns = pa.concat_tables(parts)
        del parts
        if "key" in columns.column_names and columns["key"].nbytes > _MOST_KEY_BYTES:
            raise InputError(
                f"the paths of {len(columns):,} files are over the limit of "
                f"{_MOST_KEY_BYTES / 1e9:.1f} GB: divide the corpus, or shorten its names"
            )
        for at, name in enumerate(columns.column_names):  # One at a time, to hold none twice.
            joined = columns.select([at]).unify_dictionaries(POOL).combine_chunks(POOL)
            columns = columns.set_column(at, name, joined[0])
        return cls(columns, classes)

    def extended(self, others: ImageTable) -> ImageTable:
        """Add the rows of another table, and keep the columns that both have."""
        if not others:
            return self
        names = [it for it in self.columns.column_names if it in others]
        return self.concat([it.select(*names) for it in (self, others)], self.classes)

    def __len__(self) -> int:
        return int(self.columns.num_rows)

    def __getitem__(self, rows: Array | slice) -> ImageTable:
        """Take the rows of a mask, a slice, or a list of places."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        elif rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return ImageTable(pc.take(self.columns, to_arrow(rows), memory_pool=POOL), self.classes)

    def __iter__(self) -> Iterator[ImageFile]:
        for part in self.partitions():
            texts = [part.texts(it) for it in ("key", "folder", "home")]
            others: list[Iterable[Any]] = [
                part.column(it).tolist() if it in _NUMBERS else part.texts(it)
                for it in ImageFile._fields[3:]
            ]
            endings = part.column("ending").tolist()
            for key, folder, home, ending, *rest in zip(*texts, endings, *others, strict=True):
                name = key[len(key) - ending :]
                yield ImageFile(folder + name, home + name, key, *rest)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (stream_bytes(self.columns), self.classes)

    def __contains__(self, name: str) -> bool:
        return name in self.columns.column_names

    def partitions(self, size: int = ROWS_AT_ONCE) -> Iterator[ImageTable]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def column(self, name: str) -> Array:
        return to_numpy(self.columns[name])

    def categories(self, name: str) -> Categories:
        return to_categories(self.columns[name])

    def texts(self, name: str) -> Iterator[str]:
        return texts_of(self.columns[name])

    def paths(self) -> pa.Array:
        """Return a column of the paths that users know the files by."""
        names = pc.replace_substring_regex(whole(self.columns["key"]), "(?s)^.*/", "")
        folders = whole(self.columns["folder"]).cast(pa.binary())
        nothing = pc.binary_slice(names, 0, 0)
        is_named = to_arrow(self.column("ending")).cast(pa.bool_())
        return pc.binary_join_element_wise(folders, pc.if_else(is_named, names, nothing), nothing)

    def has(self, name: str, value: str) -> Array:
        """Return a mask of the rows whose category is this value."""
        codes, values = self.categories(name)
        mask: Array = np.array([it == value for it in values], bool)[codes]
        return mask

    def counts(self, name: str) -> dict[str, int]:
        """Count the rows of each category that has any."""
        codes, values = self.categories(name)
        counts: dict[str, int] = {}
        for value, count in zip(values, np.bincount(codes).tolist(), strict=False):
            if count:
                counts[value] = counts.get(value, 0) + count
        return counts

    def select(self, *names: str) -> ImageTable:
        return ImageTable(self.columns.select(list(names)), self.classes)

    def with_columns(self, columns: Mapping[str, Array | Categories]) -> ImageTable:
        table = self.columns.drop_columns([it for it in columns if it in self])
        for name, column in columns.items():
            table = table.append_column(name, to_arrow(column))
        return ImageTable(table, self.classes)

    def with_texts(self, name: str, texts: Mapping[int, str]) -> ImageTable:
        """Set the category of some rows."""
        codes, values = self.categories(name)
        numbers = {it: len(values) + at for at, it in enumerate(dict.fromkeys(texts.values()))}
        codes = codes.copy()
        codes[list(texts)] = [numbers[it] for it in texts.values()]
        return self.with_columns({name: Categories(codes, [*values, *numbers])})

    def renamed(self, name: str, names: Mapping[str, str]) -> ImageTable:
        """Give some categories of a column other names, which may join them."""
        codes, values = self.categories(name)
        numbers: dict[str, int] = {}
        places = [numbers.setdefault(names.get(it, it), len(numbers)) for it in values]
        return self.with_columns({name: Categories(np.array(places, int)[codes], list(numbers))})

    def reading_order(self) -> Integers:
        """Return the order in which to read the files: each archive's from its start."""
        return np.lexsort((self.column("offset"), self.categories("archive").codes))

    def key_order(self) -> Integers:
        if KEY_RANK in self:
            return np.argsort(self.column(KEY_RANK))
        return to_numpy(pc.sort_indices(whole(self.columns["key"]), memory_pool=POOL))

    def by_key(self) -> ImageTable:
        """Sort the rows by their keys, and take the classes from the usable ones' labels."""
        order = self.key_order()
        table = self if (order[:-1] < order[1:]).all() else self[order]
        codes, values = table.categories("label")
        labels = {
            values[it] for it in np.flatnonzero(np.bincount(codes, table.has("fault", ""))).tolist()
        } - {""}
        return ImageTable(table.columns, tuple(sorted(labels, key=_natural_order)))

    @property
    def labels(self) -> Integers:
        """Each row's place among `classes`. A row without a label counts as the first class."""
        codes, values = self.categories("label")
        numbers = {label: at for at, label in enumerate(self.classes)}
        labels: Integers = np.array([numbers.get(it, 0) for it in values], int)[codes]
        return labels

    @property
    def usable(self) -> ImageTable:
        return self[self.has("fault", "")]

    @property
    def unusable(self) -> ImageTable:
        return self[~self.has("fault", "")]

    @property
    def training(self) -> ImageTable:
        """If these rows come first, as they do in a run, they are not copied."""
        is_training = self.has("split", "train")
        if (count := int(is_training.sum())) and is_training[:count].all():
            return ImageTable(self.columns.slice(0, count), self.classes)
        return self[is_training]

    @property
    def test(self) -> ImageTable:
        return self[self.has("split", "test")]

    def skipped(self) -> Iterator[Skipped]:
        return (Skipped(it.path, it.fault) for it in self.unusable)


def _received(data: pa.Buffer, classes: tuple[str, ...]) -> ImageTable:
    return ImageTable(read_stream(data), classes)


def _tabulate(files: tuple[ImageFile, ...]) -> ImageTable:
    names = [it.key.rpartition("/")[2] for it in files]
    pairs = zip(files, names, strict=True)
    names = [
        name if it.path.endswith(name) and it.address.endswith(name) else "" for it, name in pairs
    ]
    texts = {
        "folder": map(str.removesuffix, (it.path for it in files), names, strict=True),
        "home": map(str.removesuffix, (it.address for it in files), names, strict=True),
        **{name: [getattr(it, name) for it in files] for name in _CATEGORIES},
    }
    columns = {
        "key": text_column(it.key for it in files),
        "ending": to_arrow(np.array(list(map(len, names)), np.uint16)),
        **{name: text_column(it).dictionary_encode() for name, it in texts.items()},
        **{
            k: to_arrow(np.array([getattr(it, k) for it in files], kind))
            for k, kind in _NUMBERS.items()
        },
    }
    return ImageTable(pa.table(columns))


def _natural_order(label: str) -> tuple[list[str | int], str]:
    """Put "2" before "10"."""
    pieces = re.split(r"(\d+)", label)
    return [int(piece) if piece.isdecimal() else piece for piece in pieces], label
