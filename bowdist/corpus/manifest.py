"""Corpora listed in a CSV file with the columns `path,label[,split]`."""

import csv
import io
import posixpath
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urljoin

import numpy as np

from bowdist.corpus.columns import find
from bowdist.corpus.images import SPLIT_OF_NAME, ImageFile
from bowdist.corpus.inspection import Mapper, as_corpus, table_of_named
from bowdist.corpus.listing import namer
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import is_url, is_web
from bowdist.storage.files import locate, read_bytes
from bowdist.storage.text import decode_text

MOST_ROW_BYTES = 1_000_000
MOST_VALUE_CHARACTERS = 8192  # of a path, a label or a split

_DELIMITERS = ",;\t"
_LONG_ROW = f"the row is longer than the limit of {MOST_ROW_BYTES:,} bytes"
_COLUMNS = "path", "label", "split"


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    is_labelled: bool


class _Row(NamedTuple):
    line: int
    key: str
    path: str
    label: str
    split: str


class _LineError(Exception):
    """A fault in the manifest, to which `read_manifest` adds the name of the file."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def read_manifest(source: str, mapper: Mapper, *, is_labelled: bool = True) -> ImageTable:
    """Read a manifest's rows as a corpus. Unless it `is_labelled`, only its paths count."""
    try:
        lines = _read_lines(source)
        if (header := _find_header(lines, is_labelled)) is None:
            columns = "columns 'path' and 'label'" if is_labelled else "column 'path'"
            raise InputError(f"{source} has no header row that names the {columns}")
        return _look_up(_parse_rows(lines, header), source, mapper)
    except _LineError as error:
        raise InputError(f"{source}, {error}") from error


def _read_lines(source: str) -> Iterator[str]:
    data = read_bytes(locate(source))
    # Searching backwards from each limit skips most lines, and copies nothing.
    start = 0
    while (limit := start + MOST_ROW_BYTES + 1) <= len(data):
        if (end := max(data.rfind(it, start, limit) for it in (b"\n", b"\r"))) < 0:
            raise _LineError(len(data[:start].splitlines()) + 1, _LONG_ROW)
        start = end + 1
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_BYTES))
    try:
        yield from io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")
    except UnicodeDecodeError:
        decode_text(data, source)  # names the line


def _find_header(lines: Iterator[str], is_labelled: bool) -> _Header | None:
    """The first line that names the required columns. It also settles the delimiter."""
    for number, line in enumerate(lines, start=1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):  # A line that is no CSV is no header.
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                names = [cell.strip().lower() for cell in cells]
                if "path" in names and ("label" in names or not is_labelled):
                    return _Header(number, delimiter, names, is_labelled)
    return None


def _parse_rows(lines: Iterator[str], header: _Header) -> Iterator[_Row]:
    for column in _COLUMNS:
        if header.names.count(column) > 1:
            raise _LineError(header.line, f"two columns are named {column!r}")
    for line, cells in _split_cells(lines, header):
        is_header_again = [cell.lower() for cell in cells] == header.names
        if any(cells) and not is_header_again:
            yield _parse_row(line, cells, header)


def _split_cells(lines: Iterator[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The records below the header, each with the number of the line on which it starts."""
    records = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in records:
            yield line, [cell.strip() for cell in cells]
            line = header.line + records.line_num + 1
    except csv.Error as error:
        cause = f"a quotation mark is out of place ({error})"
        if "field limit" in str(error):
            cause = f"{_LONG_ROW}, or a quotation mark is not closed"
        raise _LineError(line, cause) from error


def _parse_row(line: int, cells: list[str], header: _Header) -> _Row:
    if any(cells[len(header.names) :]):
        raise _LineError(
            line, f"more cells than the header has; quote values that hold {header.delimiter!r}"
        )
    values = dict(zip(header.names, cells, strict=False))
    path, label, split = (values.get(column, "") for column in _COLUMNS)
    # Kinds of space that look alike, or padding that does not show, must not make two classes.
    label = " ".join(label.replace("\0", " ").split())
    label, split = (label, split) if header.is_labelled else ("", "")
    for column, value in zip(_COLUMNS, (path, label, split), strict=True):
        if len(value) > MOST_VALUE_CHARACTERS:
            raise _LineError(
                line,
                f"the {column} is longer than the limit of {MOST_VALUE_CHARACTERS:,} characters",
            )
    if not path or (header.is_labelled and not label):
        raise _LineError(line, f"{path!r} has no label" if path else "the path is empty")
    if "\0" in path:
        raise _LineError(line, f"{path!r} is not a path")
    if split and split.lower() not in SPLIT_OF_NAME:
        raise _LineError(line, f"unknown split {split!r}; use train, val or test")

    path = path.replace("\\", "/")
    key = path if _is_absolute(path) else posixpath.normpath(path)
    return _Row(line, key, path, label, SPLIT_OF_NAME.get(split.lower(), ""))


def _is_absolute(path: str) -> bool:
    return is_url(path) or posixpath.isabs(path)


def _path_of(row: _Row, source: str) -> str:
    if _is_absolute(row.key):
        return row.key
    if is_web(source):
        return urljoin(source, row.path)
    # The key has lost any `//`, which in an object store may be part of the name.
    return posixpath.join(
        posixpath.dirname(source), row.path if is_url(source) and "//" in row.path else row.key
    )


def _look_up(rows: Iterator[_Row], source: str, mapper: Mapper) -> ImageTable:
    """Take each file once, however often and in whatever spelling the rows name it."""
    lines, name_file = array("L"), namer()

    def named(row: _Row) -> ImageFile:
        lines.append(row.line)
        return name_file(_path_of(row, source), row.key)._replace(label=row.label, split=row.split)

    files = table_of_named(map(named, rows), mapper)
    firsts = find(files.column("stamp"), files.column("stamp"))
    labels, splits = files.categories("label").codes, files.categories("split").codes
    for row in np.flatnonzero((labels != labels[firsts]) | (splits != splits[firsts])):
        (file,), column = (
            files[row : row + 1],
            "split" if labels[row] == labels[firsts[row]] else "label",
        )
        raise _LineError(
            lines[row], f"{file.key!r} is also on line {lines[firsts[row]]}, with another {column}"
        )
    return as_corpus(files[firsts == np.arange(len(files))])
