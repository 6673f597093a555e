"""Corpora listed in a CSV file with the columns `path,label[,split]`."""

import csv
import io
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from bowdist.corpus.addresses import is_url
from bowdist.corpus.images import SIDE_OF_SPLIT, Corpus, Example, ImageFile, Side, gather_corpus
from bowdist.corpus.listing import look_up_images
from bowdist.corpus.text import read_text
from bowdist.errors import InputError

_DELIMITERS = ",;\t"
_COLUMNS = "path", "label", "split"


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    is_labelled: bool


class _Row(NamedTuple):
    line: int
    key: str
    label: str
    side: Side | None


class _LineError(Exception):
    """A fault in the manifest, to which `read_manifest` adds the name of the file."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def read_manifest(source: str, *, is_labelled: bool = True) -> Corpus:
    """Unless it `is_labelled`, only its paths count."""
    lines = io.StringIO(read_text(source), newline=None).readlines()
    header = _find_header(lines, is_labelled)
    if header is None:
        columns = "columns 'path' and 'label'" if is_labelled else "column 'path'"
        raise InputError(f"{source} has no header row that names the {columns}")
    try:
        return _look_up(list(_parse_rows(lines, header)), posixpath.dirname(source))
    except _LineError as error:
        raise InputError(f"{source}, {error}") from error


def _find_header(lines: list[str], is_labelled: bool) -> _Header | None:
    """The first line that names the required columns. It also settles the delimiter."""
    for number, line in enumerate(lines, start=1):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):  # A line that is no CSV is no header.
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                names = [cell.strip().lower() for cell in cells]
                if "path" in names and ("label" in names or not is_labelled):
                    return _Header(number, delimiter, names, is_labelled)
    return None


def _parse_rows(lines: list[str], header: _Header) -> Iterator[_Row]:
    for column in _COLUMNS:
        if header.names.count(column) > 1:
            raise _LineError(header.line, f"two columns are named {column!r}")
    for line, cells in _split_cells(lines, header):
        is_header_again = [cell.lower() for cell in cells] == header.names
        if any(cells) and not is_header_again:
            yield _parse_row(line, cells, header)


def _split_cells(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The records below the header, each with the number of the line on which it starts."""
    records = csv.reader(
        lines[header.line :], delimiter=header.delimiter, skipinitialspace=True, strict=True
    )
    line = header.line + 1
    try:
        for cells in records:
            yield line, [cell.strip() for cell in cells]
            line = header.line + records.line_num + 1
    except csv.Error as error:
        raise _LineError(line, f"a quotation mark is out of place ({error})") from error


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
    if not path or (header.is_labelled and not label):
        raise _LineError(line, f"{path!r} has no label" if path else "the path is empty")
    if "\0" in path:
        raise _LineError(line, f"{path!r} is not a path")
    if split and split.lower() not in SIDE_OF_SPLIT:
        raise _LineError(line, f"unknown split {split!r}; use train, val or test")

    path = path.replace("\\", "/")
    key = path if _is_absolute(path) else posixpath.normpath(path)
    return _Row(line, key, label, SIDE_OF_SPLIT.get(split.lower()))


def _is_absolute(path: str) -> bool:
    return is_url(path) or posixpath.isabs(path)


def _look_up(rows: list[_Row], folder: str) -> Corpus:
    """Take each file once, however often and in whatever spelling the rows name it."""
    keys = [row.key for row in rows]
    files = look_up_images(
        {key: key if _is_absolute(key) else posixpath.join(folder, key) for key in keys}
    )
    first_rows: dict[str, _Row] = {}
    for row in rows:
        file = files[row.key]
        first = first_rows.setdefault(file.address if isinstance(file, ImageFile) else row.key, row)
        if (row.label, row.side) != (first.label, first.side):
            column = "label" if row.label != first.label else "split"
            raise _LineError(
                row.line, f"{row.key!r} is also on line {first.line}, with another {column}"
            )
    return gather_corpus(
        Example(files[row.key], row.label, row.side) for row in first_rows.values()
    )
