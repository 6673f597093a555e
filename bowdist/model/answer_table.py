"""Answers as a CSV file."""

import csv
import io
import re
from collections.abc import Sequence

from bowdist.corpus.images import Skipped
from bowdist.model.answers import Answer, Prediction
from bowdist.store.outputs import check_output, write_output
from bowdist.store.tables import csv_bytes

_HEADER = re.compile(rb"path(,label\d*,score\d*)+,error\r\n")


def check_table_path(path: str) -> None:
    check_output(path, ".csv", _HEADER)


def labelled_paths(table: bytes) -> list[str]:
    """The paths of a table's rows that have a label."""
    rows = csv.DictReader(io.StringIO(table.decode(errors="surrogateescape"), newline=""))
    return [row["path"] for row in rows if row.get("path") and row.get("label")]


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
    write_output(path, csv_bytes(["path", *columns, "error"], rows))
