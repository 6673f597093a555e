"""The promotion gate: why a new model should not replace the one in use."""

from typing import NamedTuple

import numpy as np

from bowdist.arrays import Array, Integers
from bowdist.classify.metrics import Tally
from bowdist.classify.significance import (
    beats_guessing,
    class_given_up,
    is_worse_on_other_images,
    is_worse_on_same_images,
)
from bowdist.classify.validation import FOLDS, fold_count
from bowdist.corpus.groups import count_by_class
from bowdist.corpus.names import normal
from bowdist.model.model import Model

_FEWEST_TELLING = 5  # test groups of a class; with fewer, even losing all of them may be chance
_ABOVE_CHANCE = 0.1  # what any model should keep of its accuracy, however much its folds leaked


class Trial(NamedTuple):
    """Test images: their classes among the new model's, their groups, and where each is right."""

    labels: Integers
    groups: Integers
    new_right: Array
    old_right: Array


def object_to(new: Model, old: Model, old_name: str, trial: Trial) -> str | None:
    """Say why `new` is clearly worse than `old`, if it is.

    Where the test images cannot tell, the out-of-fold figures decide.
    """
    labels, groups, new_right, old_right = trial
    if len(labels):
        counts, _ = count_by_class(labels, groups, len(new.classes))
        now, before = (Tally.of(it, labels, len(new.classes)) for it in (new_right, old_right))
        where = f"on {len(labels):,} test images"
        if is_worse_on_same_images(new_right, old_right, labels, groups):
            return _lower("mean class accuracy", now, before, where, old_name)
        if (label := class_given_up(now, before, len(labels) / counts.sum())) is not None:
            return _given_up(new.classes[label], where, old_name)
        # If the old model has fallen that far too, it is the test images' labels that changed.
        is_credible = before.mean_class_accuracy >= old.classifier.choice.accuracy / 2
        is_enough = counts.min() >= _FEWEST_TELLING
        can_tell = (is_credible and is_enough) or is_worse_on_same_images(
            old_right, new_right, labels, groups
        )
        # On labels that mean nothing, luck alone decides between two models.
        if can_tell and _has_learned(new):
            return None
    return _object_out_of_fold(new, old, old_name)


def is_same(first: Model, second: Model) -> bool:
    """Whether they were trained alike on the same images, by whichever release."""
    keys = {first.training_key, second.training_key} - {None}
    of_the_release = {"features": {"decoder", "levels"}}
    one, other = (
        (it.recipe.model_dump(exclude=of_the_release), _classes(it)) for it in (first, second)
    )
    hashes = np.sort(first.training_hashes), np.sort(second.training_hashes)
    return one == other and len(keys) <= 1 and np.array_equal(*hashes)


def _has_learned(model: Model) -> bool:
    tally = model.classifier.choice.tally
    return tally is None or beats_guessing(tally, _group_size(model))


def _classes(model: Model) -> list[str]:
    """The first release kept labels in whichever normal form they came."""
    return list(map(normal, model.classes))


def _object_out_of_fold(new: Model, old: Model, old_name: str) -> str | None:
    now, stored, where = new.classifier.choice.tally, old.classifier.choice.tally, "in validation"
    size = _group_size(new)
    if now is None or stored is None:
        now, before = _in_one_class(new), _in_one_class(old)
        is_worse = is_worse_on_other_images(now, _without_leaks(before, new, old), size)
        return _lower("accuracy", now, before, where, old_name) if is_worse else None
    # A class that is new takes the place of one that is gone, or else counts as never right.
    counts = dict(zip(_classes(old), zip(stored.right, stored.images, strict=True), strict=True))
    gone = iter([counts.pop(it) for it in set(counts) - set(new.classes)])
    pairs = zip(new.classes, now.images, strict=True)
    before = Tally(*zip(*(counts.get(it) or next(gone, (0, n)) for it, n in pairs), strict=True))
    if is_worse_on_other_images(now, least := _without_leaks(before, new, old), size):
        return _lower("mean class accuracy", now, before, where, old_name)
    if (label := class_given_up(now, least, size)) is not None and new.classes[label] in counts:
        return _given_up(new.classes[label], where, old_name)
    return None


def _group_size(model: Model) -> float:
    """The first release kept only byte-identical images together."""
    hashes = model.training_hashes
    return len(hashes) / (model.training_groups or len(np.unique(hashes)))


def _without_leaks(tally: Tally, new: Model, old: Model) -> Tally:
    """The least that the old model's validation would have shown with the new one's groups.

    Where it did not know of them, it may have been right only for having seen a group's others.
    """
    leaked = max(2 * (1 - _group_size(old) / _group_size(new)), 0)
    recalls = np.divide(tally.right, np.maximum(tally.images, 1))
    least = np.minimum(recalls, 1 / len(new.classes) + _ABOVE_CHANCE)
    right = np.maximum((recalls - leaked) / max(1 - leaked, 0.1), least) * tally.images
    return Tally(tuple(np.rint(right).astype(int).tolist()), tally.images)


def _in_one_class(model: Model) -> Tally:
    """The plain out-of-fold accuracy, which is all that the first release stored."""
    images = len(model.training_hashes)
    held_out = int(np.ceil(images * fold_count(images) / FOLDS))
    return Tally((round(model.classifier.choice.accuracy * held_out),), (held_out,))


def _lower(figure: str, now: Tally, before: Tally, where: str, old_name: str) -> str:
    return (
        f"its {figure} {where} is {now.mean_class_accuracy:.1%}, "
        f"and that of version {old_name} {before.mean_class_accuracy:.1%}"
    )


def _given_up(label: str, where: str, old_name: str) -> str:
    return f"{where} it never gets class {label!r} right, as version {old_name} mostly does"
