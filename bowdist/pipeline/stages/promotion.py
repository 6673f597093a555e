"""Stage: putting the new version in use, unless it is clearly worse than the current one."""

import numpy as np

from bowdist.classify.metrics import measure
from bowdist.errors import InputError, warn
from bowdist.model.answers import Prediction
from bowdist.model.files import read_version
from bowdist.model.gate import is_same, object_to
from bowdist.model.history import SHORT, History, Version
from bowdist.model.model import Model
from bowdist.pipeline.shards.shard_set import ShardSet
from bowdist.pipeline.stages.evaluation import Verdicts
from bowdist.pipeline.stages.prediction import label_on
from bowdist.pipeline.stages.run import Run
from bowdist.storage.folder import Folder
from bowdist.store.run_folder import RunFolder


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
    version = Version(name=name, mean_class_accuracy=accuracy)
    if last and history.current != name:
        if last.name != history.current and _is_stored_as(model, out.models / last.name):
            version.objection = history.objection_to(last.name)
        else:
            version.objection = _object(run, out, test, model, str(history.current), new)
    with History.changing(out.models) as history:
        history.add(version)
    return version


def _is_stored_as(model: Model, version: Folder) -> bool:
    """A version's name also changes with the dates of its images' files."""
    try:
        return is_same(model, read_version(version))
    except InputError:
        return False


def _object(
    run: Run, out: RunFolder, test: ShardSet, model: Model, current: str, new: list[str]
) -> str | None:
    try:
        old = read_version(out.models / current)
    except InputError as error:
        warn(f"{error}; the new version takes its place")
        return None
    seen = np.isin(test.marks, old.training_marks) | np.isin(test.marks, model.training_marks)
    known = out.answers.read_json(f"{current}.json") or {}
    marks = list(map(str, test.marks))
    fair = [row for row in range(len(marks)) if not seen[row]]
    unknown = {marks[row]: test.images[row] for row in fair if marks[row] not in known}
    said = label_on(run.cluster, out.models / current, list(unknown.values()), 1)
    known |= {
        k: it.top[0][0] for k, it in zip(unknown, said, strict=True) if isinstance(it, Prediction)
    }
    fair = [row for row in fair if marks[row] in known]
    new_right = np.array([new[row] == test.images[row].label for row in fair], bool)
    old_right = np.array([known[marks[row]] == test.images[row].label for row in fair], bool)
    return object_to(model, old, current[:SHORT], test.labels[fair], new_right, old_right)
