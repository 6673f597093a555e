"""How predictions compare with labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.registry import stored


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


def measure(labels: Integers, predicted: Integers, classes: Sequence[str]) -> dict[str, Any]:
    """Return accuracies, precisions and recalls as JSON. One that no image defines is None."""
    right, tested, chosen = (
        np.bincount(it, minlength=len(classes))
        for it in (labels[labels == predicted], labels, predicted)
    )
    recalls = right[tested > 0] / tested[tested > 0]
    return {
        "accuracy": _share(right.sum(), tested.sum()),
        "mean_class_accuracy": _share(recalls.sum(), len(recalls)),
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
