"""Reading a recipe by name or from a file, with the command line's changes."""

import tomllib
from collections.abc import Iterator, Sequence
from copy import deepcopy
from importlib.resources import files
from itertools import takewhile
from typing import Any

import tomli_w
from pydantic import ValidationError

from bowdist.encoding.base import Encoding
from bowdist.errors import InputError
from bowdist.recipes.faults import explain
from bowdist.recipes.recipe import Recipe
from bowdist.storage.addresses import reason_for
from bowdist.storage.text import read_text

Tables = dict[str, Any]
Assignment = tuple[list[str], Any]

# A codebook of this name describes color alone, and `--words` leaves it as it is.
_COLOR_CODEBOOK = "color"
_FEATURES = {"features", "feature_sets"}
_TUNING = {"align", "recall", "passes"}  # by which a built-in codebook may differ between releases
_MAY_BE_NAMED_NONE = "kind", "contrast"


def built_in_recipes() -> dict[str, str]:
    """Return the TOML text of each built-in recipe, by name."""
    paths = sorted(files(__package__).iterdir(), key=lambda path: path.name.split("."))
    return {
        path.name.removesuffix(".toml"): path.read_text(encoding="utf-8")
        for path in paths
        if path.name.endswith(".toml")
    }


def is_recipe(name: str) -> bool:
    """Whether a name is that of a built-in recipe, or of a recipe file."""
    return name in built_in_recipes() or name.lower().endswith(".toml")


def load_recipe(
    name: str,
    changes: Sequence[str] = (),
    *,
    words: int | None = None,
    kernel: str | None = None,
    features_of: Recipe | None = None,
) -> Recipe:
    """Load a built-in recipe or a TOML file. Each change is `KEY=VALUE`, with a dotted key.

    The feature sets of `features_of`, and the tuning of its codebooks, replace the built-in
    recipe's, but not what the user sets.
    """
    kept = (
        features_of.model_dump(mode="json", include={*_FEATURES, "codebooks"})
        if features_of
        else {}
    )
    tables, assignments = _read_tables(name, kept), list[Assignment]()
    if words is not None and isinstance(tables.get("codebooks"), dict):
        resized = tables["codebooks"].keys() - {_COLOR_CODEBOOK}
        assignments += [(["codebooks", codebook, "words"], words) for codebook in resized]
    if kernel is not None:
        assignments.append((["classifier", "kernel"], kernel))
    for change in changes:
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {change!r}")
        assignments += _leaves(key.strip().split("."), _parse_value(value))
    return _validate(_apply(tables, assignments), name)


def heading_of(name: str) -> list[str]:
    """The comment lines that open a recipe, of which the first says what it is."""
    return list(takewhile(lambda line: line.startswith("#"), _read_text(name).splitlines()))


def spell_out(name: str) -> str:
    """A recipe as TOML that extends nothing and states every default."""
    text = tomli_w.dumps(load_recipe(name).model_dump(mode="json", exclude_none=True), indent=0)
    compact = text.replace("[\n", "[").replace(",\n]", "]").replace(",\n", ", ")
    return "\n".join([*heading_of(name), "", compact])


def _read_text(name: str) -> str:
    built_in = built_in_recipes()
    if name in built_in:
        return built_in[name]
    if not is_recipe(name):
        raise InputError(f"unknown recipe {name!r}; use {', '.join(built_in)} or a .toml file")
    try:
        return read_text(name)
    except OSError as error:
        raise InputError(f"cannot read the recipe {name}: {reason_for(error)}") from error


def _read_tables(name: str, kept: Tables) -> Tables:
    try:
        own = tomllib.loads(_read_text(name))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name} is not valid TOML: {error}") from error
    base = own.pop("extends", None)
    if base is not None and base not in list(built_in_recipes()):
        raise InputError(f"recipe {name} extends {base!r}, which is no built-in recipe")
    assignments = [leaf for key, value in own.items() for leaf in _leaves([key], value)]
    features = {key: it for key, it in kept.items() if key in _FEATURES}
    tables = _apply(_read_tables(base, kept) if base else deepcopy(features), assignments)
    if name not in built_in_recipes():
        return tables
    for key, codebook in kept.get("codebooks", {}).items():
        tables["codebooks"].get(key, {}).update({it: codebook[it] for it in _TUNING})
    return tables | deepcopy(features)


def _leaves(keys: list[str], value: Any) -> Iterator[Assignment]:
    """Each value in a table, with its keys. A codebook's cues are one value."""
    if isinstance(value, dict) and value and keys[-1] != "cues":
        for key, inner in value.items():
            yield from _leaves([*keys, key], inner)
    else:
        yield keys, value


def _apply(tables: Tables, assignments: Sequence[Assignment]) -> Tables:
    # A new kind drops the old kind's keys, which must not take new ones with them.
    for keys, value in sorted(assignments, key=lambda it: it[0][-1] != "kind"):
        _assign(tables, keys, value)
    return tables


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()  # The shell has taken a string's quotation marks.


def _assign(tables: Tables, keys: list[str], value: Any) -> None:
    for key in keys[:-1]:
        tables = tables.setdefault(key, {})
        if not isinstance(tables, dict):
            raise InputError(f"unknown recipe key {'.'.join(keys)!r}: {key} is no table")
    if keys[-1] == "kind" and tables.get("kind", value) != value:
        for key in tables.keys() - Encoding.model_fields.keys():  # They were the old kind's.
            del tables[key]
    if value == "none" and keys[-1] in tables:
        del tables[keys[-1]]
    elif value == "none" and keys[-1] not in _MAY_BE_NAMED_NONE:
        tables[keys[-1]] = None  # The key is still checked.
    elif value != {} or not isinstance(tables.get(keys[-1]), dict):
        tables[keys[-1]] = value


def _validate(tables: Tables, name: str) -> Recipe:
    # A part's table that names no kind is of the default kind.
    for part in ("encoding", "reduction"):
        if isinstance(tables.get(part), dict):
            tables[part].setdefault("kind", Recipe.model_fields[part].default.kind)
    try:
        return Recipe.model_validate(tables)
    except ValidationError as error:
        raise InputError(f"recipe {name}: {explain(error, tables)}") from error
