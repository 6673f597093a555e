"""CSV files whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import batched

from bowdist.storage.folder import Folder

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)[=+\-@\t\r]")
_ROWS_AT_ONCE = 4096

type Cells = Iterable[Sequence[str | float]]


def csv_bytes(columns: Sequence[str], rows: Cells, *, header: bool = True) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([columns] if header else [])
    by_column = zip(columns, zip(*rows, strict=True), strict=False)
    writer.writerows(zip(*(_as_text(*it) for it in by_column), strict=True))
    # A file's name may hold bytes that are not UTF-8, for which readers would refuse the table.
    return (
        text.getvalue().encode(errors="surrogateescape").decode(errors="backslashreplace").encode()
    )


def write_csv(folder: Folder, name: str, columns: Sequence[str], rows: Cells) -> None:
    """Write a table of any length in little memory."""
    with folder.writing(name) as file:
        file.write(csv_bytes(columns, ()))
        for some in batched(rows, _ROWS_AT_ONCE, strict=False):
            file.write(csv_bytes(columns, some, header=False))


def _as_text(column: str, cells: Sequence[str | float]) -> list[str | float]:
    mark = "./" if column == "path" else "'"  # A path must still open its file.
    return [mark + it if isinstance(it, str) and _FORMULA.match(it) else it for it in cells]
