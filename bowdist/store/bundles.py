"""A value as `NOUN.json` and NumPy arrays, which load without Zarr and without pickle."""

import io
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from bowdist.arrays import Array
from bowdist.errors import DamagedDataError, InputError
from bowdist.storage.folder import Folder
from bowdist.store.packing import pack, unpack
from bowdist.store.records import read_checked, read_record, write_record


@dataclass(frozen=True)
class Bundle[Value]:
    """How values of one kind are kept, each in a folder that never changes."""

    kind: type[Value]
    noun: str
    format: int

    def write(self, folder: Folder, value: Value) -> None:
        content, arrays = pack(value)
        for name, array in arrays.items():
            file = io.BytesIO()
            np.save(file, np.ascontiguousarray(array), allow_pickle=False)
            folder.write(f"{name}.npy", file.getbuffer())
        write_record(folder, self._record, arrays, format=self.format, value=content)

    def read(self, folder: Folder) -> Value:
        def read_array(name: str) -> Array:
            file = io.BytesIO(folder.read(f"{name}.npy") or b"")
            array: Array = np.load(file, allow_pickle=False)
            return array

        subject = f"the {self.noun} in {folder.address}"
        stated = (folder.read_json(self._record) or {}).get("format")
        if isinstance(stated, int) and stated > self.format:
            raise InputError(f"{subject} has format {stated}: upgrade bowdist")
        try:
            if (record := read_record(folder, self._record)) is None:
                raise DamagedDataError(f"{self._record} is missing or altered")
            return unpack(
                self.kind, record["value"], lambda it: read_checked(record, it, read_array)
            )
        except DamagedDataError as error:
            raise InputError(f"{subject} is damaged: {error}") from error
        except ValidationError as error:
            raise InputError(f"{subject} is of another build of bowdist: make it again") from error

    def is_in(self, folder: Folder) -> bool:
        """Whether its writing was finished."""
        return folder.read(self._record) is not None

    @property
    def _record(self) -> str:
        return f"{self.noun}.json"
