"""Whether one classifier is clearly worse than another: by a point or more, and beyond chance.

The figure is the mean class accuracy, so a small class counts as much as a large one.
"""

from statistics import NormalDist

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.classify.calibration import balanced_shares
from bowdist.classify.metrics import Tally

_LEAST_DROP = 0.01
_MOST_CHANCE = 0.05
_MOST_LUCK = 0.005  # less, since validation's figures are the best of several settings'
_TOSSES = 20_000
_ROUNDING = 1e-9


def is_worse_on_same_images(new: Array, old: Array, labels: Integers, groups: Integers) -> bool:
    """Judge by whether each was right on each image.

    This is McNemar's test with weights: the chance that a fair coin, giving each disputed group to
    one of the two, would put the new one as far behind.
    """
    weights = balanced_shares(labels)
    drop = weights[old].sum() - weights[new].sum() + _ROUNDING
    if drop < _LEAST_DROP:
        return False
    random, drops = np.random.default_rng(0), np.zeros(_TOSSES)
    leads = np.bincount(np.unique_inverse(groups).inverse_indices, weights * new - weights * old)
    for weight, count in zip(*np.unique_counts(abs(leads[leads != 0])), strict=True):
        drops += weight * (2 * random.binomial(count, 0.5, _TOSSES) - count)
    return bool(np.mean(drops > drop - 2 * _ROUNDING) < _MOST_CHANCE)


def is_worse_on_other_images(new: Tally, old: Tally, group_size: float = 1) -> bool:
    """Judge by tallies of the same classes, by the normal approximation to their difference.

    A group's images are taken to be all right or all wrong.
    """
    right, images = np.array([new.right, old.right]), np.array([new.images, old.images])
    right, images = (it[:, images.all(axis=0)] for it in (right, images))
    if not (classes := images.shape[1]):
        return False
    drop = np.diff(right / images, axis=0).mean()
    recalls = (right + 0.5) / (images + 1)  # A few images that are all right leave some doubt.
    error = np.sqrt(group_size * (recalls * (1 - recalls) / images).sum()) / classes
    return bool(drop + _ROUNDING >= _LEAST_DROP and NormalDist().cdf(-drop / error) < _MOST_CHANCE)


def beats_guessing(tally: Tally, group_size: float = 1) -> bool:
    """Whether the mean class accuracy is clearly above that of answers drawn at random."""
    images = np.array([it for it in tally.images if it])
    guess = 1 / len(tally.images)
    error = np.sqrt(group_size * guess * (1 - guess) * (1 / images).sum()) / len(images)
    return bool(NormalDist(guess, error).inv_cdf(1 - _MOST_LUCK) < tally.mean_class_accuracy)


def class_given_up(new: Tally, old: Tally, group_size: float = 1) -> int | None:
    """Find a class that the old classifier mostly got right and the new one never does.

    A class may be too small to move the mean beyond chance. It counts if the new classifier, erring
    as often as it does on the other classes, would hardly miss so many images of any class.
    """
    errors, total = sum(new.images) - sum(new.right), sum(new.images)
    for label, images in enumerate(new.images):
        lost = min(images, old.right[label])
        if not new.right[label] and lost >= max(2, min(images, old.images[label]) / 2):
            rate = (errors - images + 1) / (total - images + 2)
            if (
                2 * old.right[label] >= old.images[label]
                and len(new.images) * rate ** (lost / group_size) < _MOST_CHANCE
            ):
                return label
    return None
