"""A model folder: versions that never change, and a pointer to the current one."""

from bowdist.errors import InputError
from bowdist.model.format1 import migrate_model
from bowdist.model.history import RECORD, History
from bowdist.model.model import Model
from bowdist.storage.folder import Folder
from bowdist.store.bundles import read_bundle, write_bundle
from bowdist.store.work_folder import WorkFolder


def read_version(version: Folder) -> Model:
    model: Model = read_bundle(version, "model", migrate_model)
    return model


def write_version(models: Folder, name: str, model: Model) -> None:
    History.begin(models)
    write_bundle(models / name, "model", model)


def find_models(path: str) -> Folder:
    """Return the model folder that a path is, or that is in the run which it is."""
    run = WorkFolder(path)
    for models in (run.models, run.folder):
        if History.of_stored(models).versions:
            return models
    raise _no_model(run)


def find_current(path: str) -> Folder:
    """Return the version that MODEL names: a run, its model folder, or one version in that."""
    if (run := WorkFolder(path)).folder.read(RECORD) is not None:
        return run.folder
    for models in (run.models, run.folder):
        if current := History.read(models).current:
            return models / current
    raise _no_model(run)


def _no_model(run: WorkFolder) -> InputError:
    if run.exists():
        return InputError(f"{run.path} has no model yet: its training has not finished")
    return InputError(f"no model in {run.path}: name a run folder or the model folder in it")
