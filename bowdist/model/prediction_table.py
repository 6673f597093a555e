"""Predictions as a CSV file: `path,label,score`, any further ranks, `error,unknown,familiarity`."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from bowdist.classify.familiarity import UNKNOWN_SHARE
from bowdist.corpus.images import Skipped
from bowdist.model.predictions import Prediction
from bowdist.storage.files import open_file
from bowdist.store.outputs import check_output
from bowdist.store.tables import csv_bytes

FAMILIARITY = "unknown", "familiarity"

_HEADER = re.compile(rb"path(,label\d*,score\d*)+,error(,unknown,familiarity)?\r\n")


def check_table_path(path: str) -> None:
    check_output(path, ".csv", _HEADER)


def table_bytes(
    predictions: Iterable[Prediction | Skipped], ranks: int, *, header: bool = True
) -> bytes:
    columns = [f"{name}{it}" for it in ("", *range(2, ranks + 1)) for name in ("label", "score")]
    rows: Iterator[list[str | float]] = (
        [it.path, *[""] * len(columns), it.reason, "", ""]
        if isinstance(it, Skipped)
        else [
            it.path or "",
            *(cell for pair in it.top for cell in pair),
            "",
            *familiarity_cells(it.familiarity),
        ]
        for it in predictions
    )
    return csv_bytes(["path", *columns, "error", *FAMILIARITY], rows, header=header)


def familiarity_cells(familiarity: float | None) -> list[str | float]:
    if familiarity is None:
        return ["", ""]
    return ["true" if familiarity < UNKNOWN_SHARE else "false", familiarity]


def labelled_paths(address: str) -> Iterator[str]:
    """Yield the paths of a table's rows that have a label, if the table is there."""
    with suppress(FileNotFoundError), open_file(address) as file:
        rows = csv.DictReader(io.TextIOWrapper(file, "utf-8", "surrogateescape", newline=""))
        yield from (row["path"] for row in rows if row.get("path") and row.get("label"))
