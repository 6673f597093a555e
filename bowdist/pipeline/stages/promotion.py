"""Stage: putting the new version in use, unless it is clearly worse than the current one."""

from dataclasses import replace

import numpy as np

from bowdist.arrays import Array
from bowdist.classify.metrics import Tally
from bowdist.corpus.lookup import is_in
from bowdist.corpus.names import normal
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError, warn
from bowdist.model.files import read_version
from bowdist.model.gate import Trial, is_same, object_to
from bowdist.model.history import SHORT, History, Version
from bowdist.model.model import Model
from bowdist.pipeline.run import Run
from bowdist.pipeline.stages.scores import likeliest, score_images
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache


def promote(
    run: Run, models: Folder, images: ImageTable, test: ImageTable, name: str, model: Model
) -> Version:
    """The model that was also the last one trained keeps its standing, so that a rollback lasts."""
    history = History.read(models)
    last = history.versions[-1] if history.versions else None
    if last and last.name == name:
        return last.model_copy(update={"objection": history.objection_to(name)})

    is_right = test.categories("predicted").codes == test.labels
    tally = Tally.of(is_right, test.labels, len(model.classes))
    version = Version(name=name, mean_class_accuracy=tally.mean_class_accuracy if test else None)
    if last and history.current != name:
        if last.name != history.current and _is_stored_as(model, models / last.name):
            version.objection = history.objection_to(last.name)
        else:
            version.objection = _object(run, images, test, model, models / str(history.current))
    with History.changing(models) as history:
        history.add(version)
    return version


def _is_stored_as(model: Model, version: Folder) -> bool:
    """A version's name also changes with the versions of bowdist's parts."""
    try:
        return is_same(model, read_version(version))
    except InputError:
        return False


def _object(
    run: Run, images: ImageTable, test: ImageTable, model: Model, current: Folder
) -> str | None:
    try:
        old = read_version(current)
    except InputError as error:
        warn(f"{error}; the new version takes its place")
        return None
    # No rerun needs the old model's scores, so they are not recorded as used.
    aside = replace(run, cache=Cache(run.cache.folder))
    fair, store = score_images(aside, test[_is_fair(images, test, model, old)], current, old)
    fair, numbers = fair.usable, {normal(label): at for at, label in enumerate(model.classes)}
    said = np.array([numbers.get(normal(it), -1) for it in old.classes])[
        likeliest(fair, store).classes
    ]
    new_right, old_right = (it == fair.labels for it in (fair.categories("predicted").codes, said))
    trial = Trial(fair.labels, fair.column("group"), new_right, old_right)
    return object_to(model, old, current.name[:SHORT], trial)


def _is_fair(images: ImageTable, test: ImageTable, *models: Model) -> Array:
    """Whether neither model was trained on a test image, and both or neither on its group."""
    is_seen = is_in(test.column("hash"), np.concatenate([it.training_hashes for it in models]))
    first, second = (
        is_in(
            test.column("group"),
            images.column("group")[is_in(images.column("hash"), it.training_hashes)],
        )
        for it in models
    )
    is_fair: Array = ~is_seen & (first == second)
    return is_fair
