"""A model folder: versions that never change, and a pointer to the current one.

A version is `model.json` and NumPy arrays, which load without Zarr and without pickle.
"""

import io
from typing import TypeVar

import numpy as np

from bowdist.arrays import Array
from bowdist.errors import DamagedDataError, InputError
from bowdist.model.history import POINTER, History
from bowdist.model.model import Describer, Model
from bowdist.store.folder import Folder
from bowdist.store.packing import pack, unpack
from bowdist.store.records import read_checked, read_record, write_record
from bowdist.store.run_folder import RunFolder

Kind = TypeVar("Kind", bound=Describer)

FORMAT = 1

_RECORD = "model.json"


def write_files(version: Folder, model: Describer) -> None:
    content, arrays = pack(model)
    for name, array in arrays.items():
        file = io.BytesIO()
        np.save(file, np.ascontiguousarray(array), allow_pickle=False)
        version.write(f"{name}.npy", file.getvalue())
    write_record(version, _RECORD, arrays, format=FORMAT, model=content)


def read_version(version: Folder) -> Model:
    return read_files(Model, version)


def read_files(kind: type[Kind], version: Folder) -> Kind:
    def read_array(name: str) -> Array:
        array: Array = np.load(io.BytesIO(version.read(f"{name}.npy") or b""), allow_pickle=False)
        return array

    stated = (version.read_json(_RECORD) or {}).get("format")
    if isinstance(stated, int) and stated > FORMAT:
        raise InputError(f"the model in {version.address} has format {stated}: upgrade bowdist")
    try:
        if (record := read_record(version, _RECORD)) is None:
            raise DamagedDataError(f"{_RECORD} is missing or altered")
        return unpack(kind, record["model"], lambda name: read_checked(record, name, read_array))
    except DamagedDataError as error:
        raise InputError(f"the model in {version.address} is damaged: {error}") from error


def is_version(folder: Folder) -> bool:
    """Whether its writing was finished."""
    return folder.read(_RECORD) is not None


def find_models(path: str) -> Folder:
    """The model folder that a path is, or that is in the run which it is."""
    run = RunFolder(path)
    for models in (run.folder, run.models):
        if History.read(models).current:
            return models
        if models.read(POINTER) is not None:
            raise InputError(f"the model in {path} is damaged: {POINTER} names no version")
    if run.exists():
        raise InputError(f"{path} has no model yet: its training has not finished")
    raise InputError(f"no model in {path}: name a run folder or the model folder in it")


def find_current(path: str) -> Folder:
    """The version that MODEL names: a run, its model folder, or one version in that."""
    if is_version(Folder.at(path)):
        return Folder.at(path)
    models = find_models(path)
    return models / str(History.read(models).current)
