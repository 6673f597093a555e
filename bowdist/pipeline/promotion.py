"""Stage: putting the new version in use, unless it is clearly worse than the current one."""

import numpy as np

from bowdist.arrays import Array
from bowdist.classify.metrics import measure
from bowdist.errors import InputError
from bowdist.model.answers import Prediction
from bowdist.model.files import read_version
from bowdist.model.history import SHORT, History, Version
from bowdist.pipeline.evaluation import Answers
from bowdist.pipeline.labelling import label_on
from bowdist.pipeline.run import Run
from bowdist.pipeline.shard_set import ShardSet
from bowdist.store.run_folder import RunFolder

_LEAST_DROP = 0.01
_MOST_CHANCE = 0.05


def promote(run: Run, out: RunFolder, test: ShardSet, name: str, answers: Answers) -> Version:
    """A version that was also the last one trained is left as it is, so that a rollback stands."""
    new = [answers[image.key][0] for image in test.images]
    out.answers.write_json(f"{name}.json", dict(zip(map(str, test.marks), new, strict=True)))
    history = History.read(out.models)
    if history.versions and history.versions[-1].name == name:
        return history.versions[-1]
    labels = [image.label for image in test.images]
    accuracy = measure(labels, new, test.classes)["mean_class_accuracy"]
    version = Version(name=name, mean_class_accuracy=accuracy)
    if labels and history.current not in (None, name):
        version.objection = _object(run, out, test, str(history.current), new)
    with History.changing(out.models) as history:
        history.add(version)
    return version


def is_clearly_worse(new: Array, old: Array) -> bool:
    """From whether each was right on each image: by a point or more, and beyond chance.

    The chance is McNemar's: that a fair coin would give so few of the disputed images to the new.
    """
    won, disputed = int((new & ~old).sum()), int((new != old).sum())
    if disputed - 2 * won < max(1, _LEAST_DROP * len(new)):
        return False
    from scipy.special import bdtr

    return bool(bdtr(won, disputed, 0.5) < _MOST_CHANCE)


def _object(run: Run, out: RunFolder, test: ShardSet, current: str, new: list[str]) -> str | None:
    try:
        seen = np.isin(test.marks, read_version(out.models / current).training_marks)
    except InputError:
        return None  # Any sound model is better than a damaged one.
    known = out.answers.read_json(f"{current}.json") or {}
    marks = list(map(str, test.marks))
    fair = [row for row in range(len(marks)) if not seen[row]]
    unknown = {marks[row]: test.images[row] for row in fair if marks[row] not in known}
    said = label_on(run.cluster, out.models / current, list(unknown.values()), 1)
    known |= {
        k: it.top[0][0] for k, it in zip(unknown, said, strict=True) if isinstance(it, Prediction)
    }
    new_right = np.array([new[row] == test.images[row].label for row in fair], bool)
    old_right = np.array([known.get(marks[row]) == test.images[row].label for row in fair], bool)
    if not is_clearly_worse(new_right, old_right):
        return None
    return (
        f"right on {new_right.mean():.1%} of {len(fair):,} test images, "
        f"where version {current[:SHORT]} is on {old_right.mean():.1%}"
    )
