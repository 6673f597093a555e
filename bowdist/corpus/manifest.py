"""Corpora given as a list, with each image's path, its label and perhaps its split."""

import posixpath
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain, islice
from typing import Any, NamedTuple
from urllib.parse import urljoin

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.account import Listing
from bowdist.corpus.columns import find
from bowdist.corpus.headers import choose_column, given_columns, quoted
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.inspection import Mapper, table_of_named
from bowdist.corpus.labels import SEVERAL, label_of
from bowdist.corpus.listing import namer
from bowdist.corpus.lists import LineError, Listed, names_an_image, read_list
from bowdist.corpus.locating import Locator
from bowdist.corpus.names import UNLABELLED, rank_of, read_split_name
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import is_url, is_web
from bowdist.storage.files import locate, read_bytes

MOST_VALUE_CHARACTERS = 8192  # of a path, a label or a split

_ROWS_PROBED = 8
_TICKS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
_PLURALS = "labels", "tags", "classes"


class _Row(NamedTuple):
    line: int
    key: str
    path: str
    label: str
    split: str


class _Columns(NamedTuple):
    """The names of the columns in use. `ticked` are one-hot columns, one for each class."""

    path: str
    label: str | None = None
    split: str | None = None
    ticked: Sequence[str] = ()

    def describe(self) -> str:
        roles = {"paths": self.path, "labels": self.label, "splits": self.split}
        parts = [f"{role} in column {it!r}" for role, it in roles.items() if it]
        return ", ".join(parts + ["a column for each class"] * bool(self.ticked))


def read_manifest(
    source: str,
    mapper: Mapper,
    hints: Hints,
    *,
    is_labelled: bool = True,
    data: bytes | None = None,
) -> Listing:
    """Read a list's rows as files. Unless it `is_labelled`, only its paths count.

    A list that lies in an archive comes with its `data`.
    """
    needs_label = is_labelled and hints.label_pattern is None
    try:
        listed = read_list(
            source, read_bytes(locate(source)) if data is None else data, hints, needs_label
        )
        top = list(islice(listed.rows, _ROWS_PROBED))
        first = dict(zip(listed.names, top[0][1], strict=False)) if top else {}
        columns = _choose_columns(source, listed, first, hints, is_labelled)
        parse = partial(_parse_row, listed.names, columns)
        relative = [it.key for it in map(parse, top) if not _is_absolute(it.key)]
        home, locator = posixpath.dirname(source), Locator()
        if hints.image_folder or data is not None:
            folders = [hints.image_folder or home]
        else:
            folders = locator.find_folders(source, relative)
        files, lines = _look_up(map(parse, chain(top, listed.rows)), locator, folders, mapper)
        if needs_label:
            _check_labels(files, lines, columns.label or "")
    except LineError as error:
        unit = "row" if source.lower().endswith(".parquet") else "line"
        raise InputError(f"{source}, {unit}{str(error).removeprefix('line')}") from error
    where = "" if folders == [home] else f"; the images are in {', '.join(folders)}"
    return Listing(files, f"a list with {columns.describe()}{where}")


def _choose_columns(
    source: str, listed: Listed, first: Mapping[str, Any], hints: Hints, is_labelled: bool
) -> _Columns:
    """`first` has the first row's cells."""
    names, given = listed.names, given_columns(hints)
    try:
        path = choose_column(names, "path", hints)
        if not is_labelled and path:
            return _Columns(path)
        label, split = (choose_column(names, it, hints) for it in ("label", "split"))
    except InputError as error:
        raise LineError(listed.line or 1, error) from error
    pictured = [name for name, it in first.items() if names_an_image(it)]
    if "path" not in given and len(pictured) == 1 and (path is None or rank_of(path, "path")):
        path = pictured[0]
    if path is None:
        found = names if listed.line else list(first.values())
        raise InputError(
            f"{source} has no header row that names the images' paths, and starts with "
            f"{quoted(found)}: --column path=NAME gives that column, by its name or its number"
        )
    if split and "split" not in given and split.lower() != "split":  # `set` may mean anything.
        split = split if _split_of(_split_in(split, first)) else None
    if not is_labelled or label or hints.label_pattern is not None:
        return _Columns(path, label, split) if is_labelled else _Columns(path)

    others = [it for it in names if it and it not in (path, split) and rank_of(it, "path") is None]
    if not listed.line and len(others) == 1:
        return _Columns(path, others[0], split)
    if (
        listed.line
        and len(others) > 1
        and all(str(first.get(it)).lower() in _TICKS for it in others)
    ):
        return _Columns(path, None, split, others)
    raise InputError(
        f"{source} has no column of labels among {quoted(names)}: --column label=NAME gives the "
        "one to learn, or --label-pattern takes them from the paths"
    )


def _parse_row(names: Sequence[str], columns: _Columns, row: tuple[int, Sequence[Any]]) -> _Row:
    line, values = row[0], dict[str | None, Any](zip(names, row[1], strict=False))
    path, split = _as_text(values.get(columns.path)), _split_in(columns.split, values)
    ticks = {it: _TICKS.get(_as_text(values.get(it)).lower() or "0") for it in columns.ticked}
    for name in (name for name, it in ticks.items() if it is None):
        raise LineError(line, f"{name!r} is neither 0 nor 1: --column label=NAME gives the labels")
    try:
        value = [name for name, it in ticks.items() if it] if ticks else values.get(columns.label)
        label = label_of(value, repr(path))
    except InputError as error:
        raise LineError(line, error) from error
    for role, text in {"path": path, "label": label, "split": split}.items():
        if len(text) > MOST_VALUE_CHARACTERS:
            limit = f"the limit of {MOST_VALUE_CHARACTERS:,} characters"
            raise LineError(line, f"the {role} is longer than {limit}")
    if not path or "\0" in path:
        raise LineError(line, f"{path!r} is not a path" if path else "the path is empty")
    if split and not _split_of(split):
        raise LineError(line, f"unknown split {split!r}; use train, val or test")
    path = path.replace("\\", "/")
    key = path if _is_absolute(path) else posixpath.normpath(path)
    if ticks and _split_of(label) == UNLABELLED:  # as Roboflow marks them
        return _Row(line, key, path, "", UNLABELLED)
    return _Row(line, key, path, label, _split_of(split))


def _as_text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _split_in(column: str | None, values: Mapping[Any, Any]) -> str:
    text = _as_text(values.get(column))
    if (column or "").lower() == "is_valid" and text.lower() in _TICKS:  # as in fastai's lists
        return "val" if _TICKS[text.lower()] else "train"
    return text


@lru_cache(64)
def _split_of(name: str) -> str:
    split, rest = read_split_name(name)
    return "" if rest else split


def _is_absolute(path: str) -> bool:
    return is_url(path) or posixpath.isabs(path)


def _path_of(row: _Row, folder: str) -> str:
    if _is_absolute(row.key):
        return row.key
    if is_web(folder):
        return urljoin(f"{folder}/", row.path)
    # The key has lost any `//`, which in an object store may be part of the name.
    return posixpath.join(folder, row.path if is_url(folder) and "//" in row.path else row.key)


def _look_up(
    rows: Iterator[_Row], locator: Locator, folders: Sequence[str], mapper: Mapper
) -> tuple[ImageTable, Integers]:
    """Take each file once, however often and in whatever spelling the rows name it."""
    lines, name_file = array("L"), namer()

    def named(row: _Row) -> ImageFile:
        lines.append(row.line)
        try:
            path = locator.choose([_path_of(row, it) for it in folders])
        except InputError as error:
            raise LineError(row.line, error) from error
        return name_file(path, row.key)._replace(label=row.label, split=row.split)

    files = table_of_named(map(named, rows), mapper)
    firsts = find(files.column("stamp"), files.column("stamp"))
    labels, splits = files.categories("label").codes, files.categories("split").codes
    for row in np.flatnonzero((labels != labels[firsts]) | (splits != splits[firsts])):
        (file,) = files[row : row + 1]
        other = "split" if labels[row] == labels[firsts[row]] else f"label: it {SEVERAL}"
        raise LineError(
            lines[row], f"{file.key!r} is also on line {lines[firsts[row]]}, with another {other}"
        )
    is_first = firsts == np.arange(len(files))
    return files[is_first], np.asarray(lines)[is_first]


def _check_labels(files: ImageTable, lines: Integers, column: str) -> None:
    """Refuse a row with no label, unless its whole split has none, and one with several."""

    def refuse(rows: Any, cause: str) -> None:
        for row in np.flatnonzero(rows):
            raise LineError(int(lines[row]), f"{next(files[row : row + 1].texts('key'))!r} {cause}")

    has_none = files.has("label", "")
    for split in files.counts("split").keys() - {UNLABELLED}:
        is_in = files.has("split", split)
        if not split or has_none.all() or not has_none[is_in].all():
            refuse(has_none & is_in, "has no label")
    labels, is_plural = files.counts("label"), column.lower() in _PLURALS
    for label in labels:
        parts = set(re.split(r" ?[|;,] ?| " if is_plural else r" ?[|;,] ?", label))
        is_list = re.fullmatch(r"""\[(['"\d]).*,.*['"\d]\]""", label)
        is_declared = ("|" in label and is_plural) or column.lower() == "tags"
        if len(parts) > 1 and (parts <= labels.keys() or is_list or is_declared):
            refuse(files.has("label", label), f"{SEVERAL}: {label!r}")
