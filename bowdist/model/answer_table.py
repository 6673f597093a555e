"""Answers as a CSV file, which never replaces one of the user's own."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from bowdist.corpus.images import Skipped
from bowdist.errors import InputError
from bowdist.model.answers import Answer, Prediction
from bowdist.store.folder import Folder
from bowdist.store.tables import csv_bytes

_HEADER = re.compile(rb"path(,label\d*,score\d*)+,error\r\n")
_HEADER_BYTES = 2**20


def check_table_path(path: str) -> None:
    # `--out *.jpg` would otherwise replace a photograph.
    if not path.lower().endswith(".csv") or Path(path).is_dir():
        raise InputError(f"--out must name a .csv file, not {path}")
    folder, name = posixpath.split(path)
    Folder.at(folder).check_writable(path)
    start = Folder.at(folder).read(name, 0, _HEADER_BYTES)
    if start and not _HEADER.match(start):
        raise InputError(f"{path} is no table of bowdist's answers: choose another name")


def write_answers(path: str, answers: Sequence[Answer]) -> None:
    """A row for each file: `path,label,score`, then `label2,score2` and so on, and `error`."""
    ranks = max((len(it.top) for it in answers if isinstance(it, Prediction)), default=1)
    suffixes = ["", *range(2, ranks + 1)]
    columns = [f"{name}{suffix}" for suffix in suffixes for name in ("label", "score")]
    rows: list[list[str | float]] = [
        [it.path, *[""] * len(columns), it.reason]
        if isinstance(it, Skipped)
        else [it.path, *(cell for pair in it.top for cell in pair), ""]
        for it in answers
    ]
    folder, name = posixpath.split(path)
    Folder.at(folder).write(name, csv_bytes(["path", *columns, "error"], rows))
