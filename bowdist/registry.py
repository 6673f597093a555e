"""Finding parts by name, in bowdist and in other packages, and naming classes in stored files."""

import pkgutil
import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from bowdist.errors import InputError, UnknownPartError

ENTRY_POINTS = "bowdist.parts"


class Registry[Part](dict[str, Part]):
    """Parts by name. A name that bowdist lacks is looked for in the other installed packages.

    Args:
        noun: What messages call such a part.
        table: The name of the dictionary in which a module may list its own.
    """

    def __init__(self, noun: str, table: str = "") -> None:
        self._noun, self._table = noun, table

    def discover(self, package: str) -> None:
        """Import each module of a package, so that a new part needs only its own file."""
        for found in pkgutil.iter_modules(sys.modules[package].__path__):
            self._adopt(import_module(f"{package}.{found.name}"))

    def __missing__(self, name: str) -> Part:
        for module in _plugins():
            self._adopt(module)
        if name not in self:
            known = ", ".join(map(repr, self))
            raise UnknownPartError(
                f"unknown {self._noun} {name!r}; choose from {known}", self._noun, name
            )
        return self[name]

    def _adopt(self, module: ModuleType) -> None:
        for name, part in getattr(module, self._table, {}).items():
            self.setdefault(name, part)


# Each class that may be in a stored file, by its tag; and each one's tag and keys.
STORED = Registry[type[Any]]("stored class")
TAGS: dict[type[Any], tuple[str, tuple[str, ...]]] = {}


def stored[Class: type[Any]](tag: str, keys: str | None = None) -> Callable[[Class], Class]:
    """Let a dataclass, or a class of settings, be stored under a tag that never changes.

    `keys` are the stored names of a dataclass's fields, in order and separated by spaces, so that
    the class and its fields can be renamed. By default they are the fields' own. A field that is
    added later needs a default which keeps the old behaviour.
    """

    def register(kind: Class) -> Class:
        names = [it.name for it in fields(kind)] if is_dataclass(kind) else []
        TAGS[kind] = tag, tuple(names if keys is None else keys.split())
        STORED.setdefault(tag, kind)
        return kind

    return register


@cache
def _plugins() -> list[ModuleType]:
    from importlib.metadata import entry_points  # Slow, and built-in parts do without it.

    modules = []
    for point in entry_points(group=ENTRY_POINTS):
        try:
            modules.append(point.load())
        except Exception as error:
            raise InputError(f"the parts in {point.value} cannot be loaded: {error!r}") from error
    return modules
