"""A model or a part of an index as `NOUN.json` and NumPy arrays, in a folder that never changes."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import ValidationError

from bowdist.arrays import Array
from bowdist.errors import DamagedDataError, InputError, UnknownPartError
from bowdist.storage.folder import Folder
from bowdist.store.keys import checksum
from bowdist.store.packing import pack, unpack
from bowdist.store.records import read_record, write_record

FORMAT = 2


def write_bundle(folder: Folder, noun: str, value: Any) -> None:
    content, arrays = pack(value)

    def write_array(name: str) -> None:
        header, array = io.BytesIO(), np.ascontiguousarray(arrays[name])
        np.lib.format.write_array_header_1_0(
            header, np.lib.format.header_data_from_array_1_0(array)
        )
        folder.write(f"{name}.npy", header.getvalue(), array.ravel().view(np.uint8).data)

    folder.ask_each(write_array, arrays)
    checksums = {name: checksum(it) for name, it in arrays.items()}
    write_record(folder, f"{noun}.json", {"format": FORMAT, "value": content, "arrays": checksums})


def read_bundle(
    folder: Folder, noun: str, migrate: Callable[[Any], Any], *, without: str | None = None
) -> Any:
    """Read a value, or raise InputError that says why not.

    `migrate` turns the content of format 1 into that of format 2. The arrays whose key is
    `without` are not read, and become None.
    """
    subject = f"the {noun} in {folder.address}"
    if (record := read_record(folder, f"{noun}.json")) is None:
        stated = (folder.read_json(f"{noun}.json") or {}).get("format")
        if not isinstance(stated, int) or stated <= FORMAT:
            raise InputError(f"{subject} is damaged: {noun}.json is missing or altered")
        record = {"format": stated}
    if record["format"] > FORMAT:
        raise InputError(f"{subject} has format {record['format']}: upgrade bowdist")

    def read_array(name: str) -> Array | None:
        if name.partition("-")[2] == without:
            return None
        with suppress(EOFError, ValueError):
            array: Array = np.load(
                io.BytesIO(folder.read(f"{name}.npy") or b""), allow_pickle=False
            )
            if checksum(array) == record["arrays"][name]:
                return array
        raise DamagedDataError(f"the array {name} is missing, or does not match its checksum")

    try:
        content = migrate(record["value"]) if record["format"] == 1 else record["value"]
        arrays = folder.ask_each(read_array, names := list(record["arrays"]))
        return unpack(content, dict(zip(names, arrays, strict=True)).__getitem__)
    except DamagedDataError as error:
        raise InputError(f"{subject} is damaged: {error}") from error
    except (ValueError, TypeError) as error:
        faults = error.errors() if isinstance(error, ValidationError) else []
        for cause in (error, *(it.get("ctx", {}).get("error") for it in faults)):
            if isinstance(cause, UnknownPartError):
                _, kind, name = cause.args
                raise InputError(
                    f"{subject} needs the {kind} {name!r}: install the package that provides it"
                ) from error
        raise InputError(
            f"{subject} has parts or settings of a newer bowdist: upgrade it"
        ) from error
