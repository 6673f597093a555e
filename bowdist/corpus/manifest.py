"""Corpora given as a list, with each image's path, its label and perhaps its split."""

import posixpath
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any
from urllib.parse import urljoin

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.account import Listing
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.inspection import Mapper, table_of_named
from bowdist.corpus.labels import SEVERAL
from bowdist.corpus.listing import namer
from bowdist.corpus.lists import LineError, read_list
from bowdist.corpus.locating import Locator
from bowdist.corpus.lookup import find
from bowdist.corpus.names import UNLABELLED
from bowdist.corpus.rows import Row, choose_columns, is_absolute, parse_row
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import is_url, is_web
from bowdist.storage.files import locate, read_bytes

_ROWS_PROBED = 8
_PLURALS = "labels", "tags", "classes"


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
        content = read_bytes(locate(source)) if data is None else data
        listed = read_list(source, content, hints, needs_label)
        top = list(islice(listed.rows, _ROWS_PROBED))
        first = dict(zip(listed.names, top[0][1], strict=False)) if top else {}
        columns = choose_columns(source, listed, first, hints, is_labelled)
        parse = partial(parse_row, listed.names, columns)
        relative = [it.key for it in map(parse, top) if not is_absolute(it.key)]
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


def _path_of(row: Row, folder: str) -> str:
    if is_absolute(row.key):
        return row.key
    if is_web(folder):
        return urljoin(f"{folder}/", row.path)
    # The key has lost any `//`, which in an object store may be part of the name.
    return posixpath.join(folder, row.path if is_url(folder) and "//" in row.path else row.key)


def _look_up(
    rows: Iterator[Row], locator: Locator, folders: Sequence[str], mapper: Mapper
) -> tuple[ImageTable, Integers]:
    """Take each file once, however often and in whatever spelling the rows name it."""
    lines, name_file = array("L"), namer()

    def named(row: Row) -> ImageFile:
        lines.append(row.line)
        try:
            path = locator.choose([_path_of(row, it) for it in folders])
        except InputError as error:
            raise LineError(row.line, error) from error
        return name_file(path, row.key)._replace(label=row.label, split=row.split, group=row.group)

    files = table_of_named(map(named, rows), mapper)
    firsts = find(files.column("stamp"), files.column("stamp"))
    roles = {
        f"label: it {SEVERAL}": files.categories("label").codes,
        "split": files.categories("split").codes,
        "group": files.column("group"),
    }
    for role, values in roles.items():
        for row in np.flatnonzero(values != values[firsts]):
            (file,), other = files[row : row + 1], lines[firsts[row]]
            raise LineError(
                lines[row], f"{file.key!r} is also on line {other}, with another {role}"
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
