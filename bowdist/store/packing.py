"""Values as tagged JSON and named arrays, and back, with no pickle.

An object is `{"$": its tag, ...}`. Only the classes that are registered as `stored` can be made,
and their tags and keys do not follow their names in Python.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from bowdist.arrays import Array
from bowdist.registry import STORED, TAGS
from bowdist.settings import Part, Settings

TAG, ARRAY, MAP = "$", "$array", "map"


def pack(value: Any) -> tuple[Any, dict[str, Array]]:
    """Return what JSON can hold of a value, and the arrays that it refers to."""
    arrays: dict[str, Array] = {}

    def visit(part: Any, key: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name := f"{len(arrays)}-{key}"] = part
            return {ARRAY: name}
        if isinstance(part, Mapping):
            return {TAG: MAP, "items": [[name, visit(it, key)] for name, it in part.items()]}
        if isinstance(part, list | tuple):
            return [visit(it, key) for it in part]
        if part is None or isinstance(part, str | int | float):
            return part
        tag, items = stored_form(part)
        if isinstance(part, Settings):
            return {TAG: tag, "settings": part.model_dump(mode="json")}
        return {TAG: tag} | {name: visit(it, name) for name, it in items.items()}

    return visit(value, "values"), arrays


def unpack(content: Any, read_array: Callable[[str], Array | None]) -> Any:
    """Rebuild a packed value, with tuples for its lists. Raises ValueError or TypeError."""

    def visit(part: Any) -> Any:
        if isinstance(part, list):
            return tuple(map(visit, part))
        if not isinstance(part, dict):
            return part
        if ARRAY in part:
            return read_array(part[ARRAY])
        if part[TAG] == MAP:
            return {name: visit(it) for name, it in part["items"]}
        kind = STORED[part[TAG]]
        if issubclass(kind, Settings):
            return (kind.of_kind if issubclass(kind, Part) else kind.model_validate)(
                part["settings"]
            )
        names = dict(zip(TAGS[kind][1], (it.name for it in fields(kind)), strict=True))
        # A key that is not known may change the answers, so it must not be ignored.
        return kind(
            **{str(names.get(key, key)): visit(it) for key, it in part.items() if key != TAG}
        )

    return visit(content)


def stored_form(value: Any) -> tuple[str, dict[str, Any]]:
    """Return an object's tag, and its fields by their stored keys."""
    if isinstance(value, Settings):  # A kind of part has the tag of its base.
        return next(TAGS[it][0] for it in type(value).__mro__ if it in TAGS), dict(value)
    if type(value) not in TAGS:
        raise TypeError(f"{type(value).__name__} cannot be stored: decorate it with `stored`")
    tag, keys = TAGS[type(value)]
    return tag, dict(zip(keys, (getattr(value, it.name) for it in fields(value)), strict=True))
