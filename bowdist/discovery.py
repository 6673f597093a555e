"""Finding the parts in a package, so that a new one needs only its own file."""

import pkgutil
import sys
from importlib import import_module
from types import ModuleType


def modules_in(package: str) -> list[ModuleType]:
    """Imports them, in the order of their names."""
    found = pkgutil.iter_modules(sys.modules[package].__path__)
    return [import_module(f"{package}.{it.name}") for it in found]
