"""What a model says of image files."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from bowdist.arrays import Floats
from bowdist.corpus.images import Skipped
from bowdist.errors import InputError
from bowdist.store.folder import Folder
from bowdist.store.tables import csv_bytes

_SCORE_DIGITS = 6


@dataclass(frozen=True)
class Prediction:
    path: str
    top: list[tuple[str, float]]  # labels and their probabilities, the likeliest first
    was_trained_on: bool = False

    @classmethod
    def rank(cls, path: str, scores: Floats, classes: Sequence[str], count: int) -> Self:
        best = np.argsort(-scores, kind="stable")[:count]
        return cls(path, [(classes[at], round(float(scores[at]), _SCORE_DIGITS)) for at in best])


Answer: TypeAlias = Prediction | Skipped


def check_table_path(path: str) -> None:
    # `--out *.jpg` would otherwise replace a photograph.
    if not path.lower().endswith(".csv") or Path(path).is_dir():
        raise InputError(f"--out must name a .csv file, not {path}")
    Folder.at(posixpath.dirname(path)).check_writable(path)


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
