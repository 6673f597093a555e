"""How far the scores of the likeliest labels can be relied on."""

from typing import Any

import numpy as np

from bowdist.arrays import Array, Floats, Integers

ACCURACIES = 0.95, 0.99
THRESHOLDS = 0.5, 0.7, 0.9, 0.99

_BINS = 15


def calibration(scores: Floats, is_right: Array) -> dict[str, Any]:
    """Return the expected calibration error, and the bins of equal width that have any image."""
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
    images, sums, right = (np.bincount(bins, it) for it in (None, scores, is_right))
    return {
        "error": float(abs(sums - right).sum() / len(scores)),
        "bins": [
            {"images": int(count), "score": float(total / count), "accuracy": float(good / count)}
            for count, total, good in zip(images, sums, right, strict=True)
            if count
        ],
    }


def acceptance(scores: Floats, is_right: Array) -> list[dict[str, Any]]:
    """For each of ACCURACIES, find the least score from which answers are right so often."""
    thresholds, places = np.unique_inverse(-scores)
    images, right = (np.bincount(places, it).cumsum() for it in (None, is_right))
    found = []
    for accuracy in ACCURACIES:
        reached = np.flatnonzero(right >= accuracy * images - 1e-9)[-1:]
        count, threshold = (
            int(images[reached].sum()),
            next(iter((-thresholds[reached]).tolist()), None),
        )
        found.append(
            {
                "accuracy": accuracy,
                "threshold": threshold,
                "images": count,
                "share": count / len(scores),
            }
        )
    return found


def by_threshold(
    labels: Integers, predicted: Integers, scores: Floats, classes: int
) -> list[list[tuple[float | None, float | None]]]:
    """Return each class's precision and recall if only scores from each of THRESHOLDS on count."""
    tested, columns = np.bincount(labels, minlength=classes).tolist(), []
    for threshold in THRESHOLDS:
        masks = scores >= threshold, (scores >= threshold) & (predicted == labels)
        chosen, right = (np.bincount(predicted[it], minlength=classes).tolist() for it in masks)
        counts = zip(right, chosen, tested, strict=True)
        columns.append(
            [(n / said if said else None, n / size if size else None) for n, said, size in counts]
        )
    return list(map(list, zip(*columns, strict=True)))
