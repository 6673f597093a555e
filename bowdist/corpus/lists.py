"""The rows of a list of images: delimited text, JSON Lines or Parquet."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from bowdist.corpus.archives.parquet import naming_damage
from bowdist.corpus.headers import candidates
from bowdist.corpus.images import Hints
from bowdist.corpus.labels import class_names, named
from bowdist.corpus.names import FOREIGN_SUFFIXES, IMAGE_SUFFIXES
from bowdist.errors import InputError
from bowdist.storage.text import decode_text

LIST_SUFFIXES = ".csv", ".tsv", ".txt", ".lst", ".jsonl", ".ndjson", ".parquet"
MOST_ROW_BYTES = 1_000_000

_DELIMITERS = ",;\t "
_MOST_LINES_ABOVE = 10_000
_LONG_ROW = f"the row is longer than the limit of {MOST_ROW_BYTES:,} bytes"
_SUFFIX = "|".join(map(re.escape, (*IMAGE_SUFFIXES, *FOREIGN_SUFFIXES)))
_NAMES_AN_IMAGE = re.compile(rf"(?:{_SUFFIX})(?=[\s,;\"]|$)", re.IGNORECASE)


class Listed(NamedTuple):
    """A list's columns, and its rows with their line numbers.

    Without a header, `line` is 0 and the columns' names are their numbers from 1.
    """

    names: Sequence[str]
    line: int
    rows: Iterator[tuple[int, Sequence[Any]]]


class LineError(InputError):
    """A fault in a list, to which its reader adds the name of the file."""

    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


def read_list(source: str, data: bytes, hints: Hints, needs_label: bool) -> Listed:
    if source.lower().endswith(".parquet"):
        return _read_parquet(data, source)
    lines = _read_lines(data, source)
    if source.lower().endswith((".jsonl", ".ndjson")):
        return _read_json_lines(lines)
    return _read_delimited(lines, hints, needs_label)


def names_an_image(text: object) -> bool:
    return isinstance(text, str) and _NAMES_AN_IMAGE.search(text) is not None


def _read_lines(data: bytes, source: str) -> Iterator[str]:
    # Searching backwards from each limit skips most lines, and copies nothing.
    start = 0
    while (limit := start + MOST_ROW_BYTES + 1) <= len(data):
        if (end := max(data.rfind(it, start, limit) for it in (b"\n", b"\r"))) < 0:
            raise LineError(len(data[:start].splitlines()) + 1, _LONG_ROW)
        start = end + 1
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_BYTES))
    try:
        yield from io.TextIOWrapper(io.BytesIO(data), "utf-8-sig")
    except UnicodeDecodeError:
        decode_text(data, source)  # names the line


def _read_delimited(lines: Iterator[str], hints: Hints, needs_label: bool) -> Listed:
    """The header is the line that names the columns best. It also settles the delimiter."""
    top, headers = list[str](), list[tuple[Any, ...]]()
    for number, line in enumerate(islice(lines, _MOST_LINES_ABOVE), start=1):
        top.append(line)
        for delimiter in _DELIMITERS:
            names = _cells_of(line, delimiter)
            (rank, paths), (_, labels) = (candidates(names, it, hints) for it in ("path", "label"))
            if paths and not names_an_image(line) and not paths[0].isdecimal():
                fit = needs_label and not labels, delimiter == " ", rank, number, -len(names)
                headers.append((fit, number, delimiter, names))
        if headers and (names_an_image(line) or not any(min(headers)[0][:3])):
            break
    if headers:
        _, number, delimiter, names = min(headers)
    else:
        first = next((it for it in top if it.strip()), "")
        number, delimiter = 0, next((it for it in _DELIMITERS if it in first.strip()), ",")
        names = [str(at + 1) for at in range(len(_cells_of(first, delimiter)))]
    return Listed(names, number, _split_rows(chain(top[number:], lines), number, delimiter, names))


def _cells_of(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):  # A line that is no CSV is no header.
        return [it.strip() for it in next(_records([line], delimiter), [])]
    return []


def _records(lines: Any, delimiter: str, **options: Any) -> Any:
    lines = map(_quote_path, lines) if delimiter == " " else lines
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **options)


def _quote_path(line: str) -> str:
    """Where spaces part the cells, a path that comes first may still hold some."""
    line = line.strip()
    suffix = None if '"' in line else _NAMES_AN_IMAGE.search(line)
    return f'"{line[: suffix.end()]}"{line[suffix.end() :]}' if suffix else line


def _split_rows(
    lines: Iterator[str], above: int, delimiter: str, names: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the records below the header, each with the number of the line on which it starts."""
    records, line = _records(lines, delimiter, strict=True), above + 1
    header = [it.lower() for it in names]
    try:
        for cells in records:
            cells = [it.strip() for it in cells]
            if any(cells[len(names) :]):
                raise LineError(
                    line,
                    f"more cells than the {'header' if above else 'first row'} has; an image may "
                    f"have only one label, and values that hold {delimiter!r} must be quoted",
                )
            if any(cells) and not (above and [it.lower() for it in cells] == header):
                yield line, cells
            line = above + records.line_num + 1
    except csv.Error as error:
        cause = f"a quotation mark is out of place ({error})"
        if "field limit" in str(error):
            cause = f"{_LONG_ROW}, or a quotation mark is not closed"
        raise LineError(line, cause) from error


def _read_json_lines(lines: Iterator[str]) -> Listed:
    def parse(line: int, text: str) -> tuple[int, dict[str, Any]]:
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(text), dict):
                return line, record
        raise LineError(line, "not a JSON object")

    records = (parse(*it) for it in enumerate(lines, start=1) if it[1].strip())
    top = list(islice(records, _MOST_LINES_ABOVE))
    names = list(dict.fromkeys(key for _, it in top for key in it))
    return Listed(names, 1, ((line, list(map(it.get, names))) for line, it in chain(top, records)))


def _read_parquet(data: bytes, source: str) -> Listed:
    def rows() -> Iterator[Sequence[Any]]:
        namers: list[Callable[[Any], Any]] = [
            partial(named, names=class_names(schema, it)) for it in schema.names
        ]
        with naming_damage(source):
            for batch in file.iter_batches(4096):
                columns = zip(namers, batch.columns, strict=True)
                yield from zip(*(map(name, it.to_pylist()) for name, it in columns), strict=True)

    with naming_damage(source):
        schema = (file := pq.ParquetFile(io.BytesIO(data))).schema_arrow
    return Listed(schema.names, 1, enumerate(rows(), start=1))
