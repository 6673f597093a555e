"""Dataclasses as JSON and named arrays, and back, with no pickle."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter
from typing_extensions import TypeForm

from bowdist.arrays import Array

_ARRAY = "$array"


def pack(value: Any) -> tuple[Any, dict[str, Array]]:
    """What JSON can hold of the value, and the arrays that it refers to."""
    arrays: dict[str, Array] = {}

    def visit(part: Any, key: str) -> Any:
        if isinstance(part, np.ndarray):
            name = f"{len(arrays)}-{key}"
            arrays[name] = part
            return {_ARRAY: name}
        if isinstance(part, BaseModel):
            return part.model_dump(mode="json")
        if is_dataclass(part):
            return {it.name: visit(getattr(part, it.name), it.name) for it in fields(part)}
        if isinstance(part, dict):
            return {name: visit(item, key) for name, item in part.items()}
        if isinstance(part, list | tuple):
            return [visit(item, key) for item in part]
        return part

    return visit(value, "values"), arrays


def unpack[Value](kind: TypeForm[Value], content: Any, read_array: Callable[[str], Array]) -> Value:
    """Rebuild a packed value. Only `kind`, never the content, says what classes are made."""

    def visit(part: Any) -> Any:
        if isinstance(part, dict):
            if isinstance(part.get(_ARRAY), str):
                return read_array(part[_ARRAY])
            return {name: visit(item) for name, item in part.items()}
        return [visit(item) for item in part] if isinstance(part, list) else part

    # Pydantic takes a configuration for a tuple, but not for a dataclass.
    config = ConfigDict(arbitrary_types_allowed=True)
    adapter = TypeAdapter(tuple[kind], config=config)  # type: ignore[valid-type]
    value: Value = adapter.validate_python([visit(content)])[0]
    return value
