"""CSV files whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)[=+\-@\t\r]")


def csv_bytes(columns: Sequence[str], rows: Iterable[Sequence[str | float]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(*pair) for pair in zip(columns, row, strict=True)] for row in rows)
    return text.getvalue().encode(errors="surrogateescape")


def _cell(column: str, value: str | float) -> str | float:
    if isinstance(value, str) and _FORMULA.match(value):
        return ("./" if column == "path" else "'") + value  # A path must still open its file.
    return value
