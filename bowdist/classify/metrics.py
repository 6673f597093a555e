"""How predictions compare with labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.classify.intervals import intervals
from bowdist.registry import stored

_FIGURES = "accuracy", "mean_class_accuracy"


@stored("tally", "right images")
@dataclass(frozen=True)
class Tally:
    """The number of each class's images that a classifier got right, and the number tested."""

    right: tuple[int, ...]
    images: tuple[int, ...]

    @classmethod
    def of(cls, is_right: Array, labels: Integers, classes: int) -> Self:
        right, images = (np.bincount(it, minlength=classes) for it in (labels[is_right], labels))
        return cls(tuple(right.tolist()), tuple(images.tolist()))

    @property
    def mean_class_accuracy(self) -> float:
        pairs = zip(self.right, self.images, strict=True)
        return float(np.mean([right / images for right, images in pairs if images]))


def accuracies(labels: Integers, predicted: Integers, groups: Integers) -> dict[str, Any]:
    """Return both accuracies as JSON, with their intervals and their baselines; None if untested.

    The baselines are those of always answering the commonest class among these images.
    """
    if not len(labels):
        return dict.fromkeys([*_FIGURES, "intervals", "baselines"])
    tally = Tally.of(is_right := labels == predicted, labels, int(labels.max()) + 1)
    figures = float(is_right.mean()), tally.mean_class_accuracy
    baselines = max(tally.images) / len(labels), 1 / sum(map(bool, tally.images))
    return {
        **dict(zip(_FIGURES, figures, strict=True)),
        "intervals": dict(zip(_FIGURES, intervals(is_right, labels, groups), strict=True)),
        "baselines": dict(zip(_FIGURES, baselines, strict=True)),
    }


def measure(
    labels: Integers, predicted: Integers, groups: Integers, classes: Sequence[str]
) -> dict[str, Any]:
    """Return accuracies, precisions and recalls as JSON. One that no image defines is None."""
    right, tested, chosen = (
        np.bincount(it, minlength=len(classes))
        for it in (labels[labels == predicted], labels, predicted)
    )
    return {
        **accuracies(labels, predicted, groups),
        "classes": list(classes),
        "by_class": {
            label: {
                "images": int(tested[index]),
                "precision": _share(right[index], chosen[index]),
                "recall": _share(right[index], tested[index]),
            }
            for index, label in enumerate(classes)
        },
    }


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
