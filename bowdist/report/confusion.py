"""A confusion matrix as the cells that a page draws."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

MOST_CLASSES = 120


class Cell(NamedTuple):
    row: int
    column: int
    images: int
    share: float  # of the row's class


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix. Of too many classes to read, it holds those with most mistakes."""

    classes: list[str]
    cells: list[Cell]
    commonest: list[tuple[tuple[str, str], int]]  # mistakes: the label, the prediction, how many

    @classmethod
    def of(cls, pairs: Counter[tuple[str, str]], classes: Sequence[str]) -> Self:
        """`pairs` counts the test images by their label and their prediction."""
        mistakes = Counter({pair: count for pair, count in pairs.items() if pair[0] != pair[1]})
        involved = Counter(label for pair in mistakes.elements() for label in pair)
        chosen = set(sorted(classes, key=lambda label: -involved[label])[:MOST_CLASSES])
        places = {label: at for at, label in enumerate(it for it in classes if it in chosen)}
        totals = Counter(label for label, _ in pairs.elements())
        cells = [
            Cell(places[label], places[predicted], count, count / totals[label])
            for (label, predicted), count in pairs.items()
            if label in places and predicted in places
        ]
        return cls(list(places), cells, mistakes.most_common(10))
