"""An audit's findings, as rows of audit.csv and as examples for the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.table import ROWS_AT_ONCE, ImageTable

KINDS = {
    "two labels": "The same picture, or a near copy of it, has another label.",
    "doubtful label": "The other images firmly contradict this label.",
    "across split": "This test image has a near copy, or another of its group, in training.",
    "outlier": "This image is far from all the others.",
    "blank": "This image shows nothing.",
    "size shortcut": "A class has image sizes of its own, and may come from another source.",
    "format shortcut": "A class has a file format of its own, and may come from another source.",
}
_EXAMPLES = 8  # of each kind


class Finding(NamedTuple):
    """What was found of the image in a row of the table, and the row of any other that it names."""

    row: int
    kind: str
    detail: str
    other: int | None = None


@dataclass(frozen=True)
class Audit:
    """What deserves a look in a table of images. Findings of pairs may be many, and so are columns.

    Attributes:
        findings: Those of single images, the most telling first.
        relabelled: For each row, that of a copy with another label, or -1.
        leaks: For each row, that of a training image that gives it away, or -1.
    """

    images: ImageTable
    findings: Sequence[Finding]
    relabelled: Integers
    leaks: Integers

    @property
    def counts(self) -> dict[str, int]:
        counts = {kind: sum(it.kind == kind for it in self.findings) for kind in KINDS}
        return counts | {kind: int((it >= 0).sum()) for kind, it in self._pairs.items()}

    @property
    def examples(self) -> list[Finding]:
        return [it for kind in KINDS for it in islice(self._of_kind(kind), _EXAMPLES)]

    @property
    def pictured(self) -> ImageTable:
        rows = {row for it in self.examples for row in (it.row, it.other) if row is not None}
        return self.images[np.array(sorted(rows), int)]

    def rows(self) -> Iterator[tuple[str, str, str]]:
        """Yield each finding's path, kind and detail."""
        for kind in KINDS:
            for some in batched(self._of_kind(kind), ROWS_AT_ONCE, strict=False):
                files = self.images[np.array([it.row for it in some])]
                yield from (
                    (file.path, kind, it.detail) for file, it in zip(files, some, strict=True)
                )

    @property
    def _pairs(self) -> dict[str, Integers]:
        return {"two labels": self.relabelled, "across split": self.leaks}

    def _of_kind(self, kind: str) -> Iterator[Finding]:
        if (others := self._pairs.get(kind)) is None:
            yield from (it for it in self.findings if it.kind == kind)
            return
        rows, hashes = np.flatnonzero(others >= 0), self.images.column("hash")
        for row, file in zip(rows.tolist(), self.images[others[rows]], strict=True):
            other, is_leak = int(others[row]), others is self.leaks
            relation = "in one group with" if is_leak else "a near copy of"
            relation = "the same bytes as" if hashes[row] == hashes[other] else relation
            where = "in training" if is_leak else f"labelled {file.label!r}"
            yield Finding(row, kind, f"{relation} {file.path}, which is {where}", other)
