"""Stage: putting the new version in use, unless it is clearly worse than the current one."""

import numpy as np

from bowdist.arrays import Array
from bowdist.classify.metrics import measure
from bowdist.errors import InputError
from bowdist.model.answers import Prediction
from bowdist.model.files import read_version
from bowdist.model.history import SHORT, History, Version
from bowdist.model.model import Model
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.stages.evaluation import Verdicts
from bowdist.pipeline.stages.prediction import label_on
from bowdist.pipeline.stages.run import Run
from bowdist.store.fingerprints import digest_of
from bowdist.store.run_folder import RunFolder

_LEAST_DROP = 0.01
_MOST_CHANCE = 0.05


def promote(
    run: Run, out: RunFolder, test: ShardSet, name: str, model: Model, answers: Verdicts
) -> Version:
    """The model that was also the last one trained keeps its standing, so that a rollback lasts."""
    new = [answers[image.key][0] for image in test.images]
    out.answers.write_json(f"{name}.json", dict(zip(map(str, test.marks), new, strict=True)))
    history = History.read(out.models)
    last = history.versions[-1] if history.versions else None
    if last and last.name == name:
        return last.model_copy(update={"objection": history.objection_to(name)})
    labels = [image.label for image in test.images]
    accuracy = measure(labels, new, test.classes)["mean_class_accuracy"]
    version = Version(name=name, content=digest_of(model), mean_class_accuracy=accuracy)
    if last and last.content == version.content and history.current != name:
        version.objection = history.objection_to(last.name)
    elif labels and history.current not in (None, name):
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
