"""A model folder: versions that never change, and a pointer to the current one."""

from bowdist.errors import InputError
from bowdist.model.history import History
from bowdist.model.model import Model
from bowdist.storage.folder import Folder
from bowdist.store.bundles import Bundle
from bowdist.store.run_folder import RunFolder

VERSION = Bundle(Model, "model", format=1)


def read_version(version: Folder) -> Model:
    return VERSION.read(version)


def find_models(path: str) -> Folder:
    """The model folder that a path is, or that is in the run which it is."""
    run = RunFolder(path)
    for models in (run.models, run.folder):
        if History.of_stored(models).versions:
            return models
    raise _no_model(path)


def _no_model(path: str) -> InputError:
    if RunFolder(path).exists():
        return InputError(f"{path} has no model yet: its training has not finished")
    return InputError(f"no model in {path}: name a run folder or the model folder in it")


def find_current(path: str) -> Folder:
    """The version that MODEL names: a run, its model folder, or one version in that."""
    if VERSION.is_in(Folder.at(path)):
        return Folder.at(path)
    run = RunFolder(path)
    for models in (run.models, run.folder):
        if current := History.read(models).current:
            return models / current
    raise _no_model(path)
