"""Keys, which name results by all that decides them, and checksums."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import xxhash

from bowdist.arrays import Array
from bowdist.settings import Settings
from bowdist.store.packing import stored_form


def key_of(*inputs: Any) -> str:
    """Name the result of these inputs: data, other keys, and parts with their versions.

    Settings that have their default are left out, so adding a setting changes no key.
    """
    return digest(_essence(inputs))


def digest(content: Any) -> str:
    """Hash anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(content, sort_keys=True).encode())


def checksum(array: Array) -> str:
    values = xxhash.xxh3_128_hexdigest(np.ascontiguousarray(array).data)
    return digest([array.dtype.str, array.shape, values])


def _essence(part: Any) -> Any:
    if isinstance(part, np.ndarray):
        return checksum(part)
    if isinstance(part, Mapping):
        return {name: _essence(it) for name, it in part.items()}
    if isinstance(part, list | tuple):
        return list(map(_essence, part))
    if part is None or isinstance(part, str | int | float):
        return part
    tag, items = stored_form(part)
    declared: Iterable[Any] = (
        type(part).model_fields.values() if isinstance(part, Settings) else fields(part)
    )
    chosen = {
        key: it
        for (key, it), field in zip(items.items(), declared, strict=True)
        if key == "kind" or isinstance(it, Settings | np.ndarray) or it != field.default
    }
    dependencies = part.dependencies() if hasattr(part, "dependencies") else None
    return [tag, getattr(part, "version", 1), dependencies, _essence(chosen)]
