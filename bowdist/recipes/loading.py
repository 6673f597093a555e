"""Reading a recipe by name or from a file, with the command line's changes."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from pydantic import ValidationError

from bowdist.corpus.addresses import reason_for
from bowdist.corpus.text import read_text
from bowdist.errors import InputError
from bowdist.recipes.recipe import Recipe

# A codebook of this name describes color alone, and `--words` leaves it as it is.
_COLOR_CODEBOOK = "color"


def built_in_recipes() -> dict[str, str]:
    """The text of each, by name."""
    paths = sorted(files(__package__).iterdir(), key=lambda path: path.name.split("."))
    return {
        path.name.removesuffix(".toml"): path.read_text(encoding="utf-8")
        for path in paths
        if path.name.endswith(".toml")
    }


def load_recipe(
    name: str, changes: Sequence[str] = (), *, words: int | None = None, kernel: str | None = None
) -> Recipe:
    """Load a built-in recipe or a TOML file. Each change is `KEY=VALUE`, with a dotted key."""
    try:
        tables = tomllib.loads(recipe_text(name))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name} is not valid TOML: {error}") from error
    if words is not None:
        for codebook in _validate(tables, name).codebooks.keys() - {_COLOR_CODEBOOK}:
            _assign(tables, ["codebooks", codebook, "words"], words)
    if kernel is not None:
        _assign(tables, ["classifier", "kernel"], kernel)
    for change in changes:
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {change!r}")
        _assign(tables, key.strip().split("."), _parse_value(value))
    return _validate(tables, name)


def recipe_text(name: str) -> str:
    built_in = built_in_recipes()
    if name in built_in:
        return built_in[name]
    if not name.lower().endswith(".toml"):
        raise InputError(f"unknown recipe {name!r}; use {', '.join(built_in)} or a .toml file")
    try:
        return read_text(name)
    except OSError as error:
        raise InputError(f"cannot read the recipe {name}: {reason_for(error)}") from error


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()  # The shell has taken a string's quotation marks.


def _assign(tables: dict[str, Any], keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        tables = tables.setdefault(key, {})
        if not isinstance(tables, dict):
            raise InputError(f"unknown recipe key {'.'.join(keys)!r}: {key} is no table")
    tables[keys[-1]] = value


def _validate(tables: dict[str, Any], name: str) -> Recipe:
    # A part's table that names no kind is of the default kind.
    for part, field in Recipe.model_fields.items():
        if field.discriminator and isinstance(tables.get(part), dict):
            tables[part].setdefault("kind", field.default.kind)
    try:
        return Recipe.model_validate(tables)
    except ValidationError as error:
        # A misspelt key is the cause of any key that is then missing.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"recipe {name}: {_explain(dict(fault))}") from error


def _explain(fault: dict[str, Any]) -> str:
    keys, kind = [key for key in fault["loc"] if isinstance(key, str)], ""
    part = Recipe.model_fields.get(keys[0]) if len(keys) > 1 else None
    if part and part.discriminator:
        kind = f" where {keys[0]}.kind is {keys.pop(1)!r}"
    key = ".".join(keys)
    if fault["type"] == "extra_forbidden":
        while isinstance(fault["input"], dict) and fault["input"]:
            inner, fault["input"] = next(iter(fault["input"].items()))
            key += f".{inner}"
        return f"unknown key {key!r}{kind}"
    if fault["type"] == "missing":
        return f"the key {key!r} is missing"
    message: str = fault["msg"].removeprefix("Value error, ")
    if not isinstance(fault["input"], dict):
        key += f" = {fault['input']!r}"
    return f"{key}: {message[0].lower()}{message[1:]}" if keys else message
