"""What the rows of a list say: which columns count, and each row's path, label, split and group."""

import posixpath
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from bowdist.corpus.groups import group_number
from bowdist.corpus.headers import candidates, choose_column, given_columns, group_column, quoted
from bowdist.corpus.images import Hints
from bowdist.corpus.labels import label_of
from bowdist.corpus.lists import LineError, Listed, names_an_image
from bowdist.corpus.names import UNLABELLED, rank_of, read_split_name
from bowdist.errors import InputError
from bowdist.storage.addresses import is_url

MOST_VALUE_CHARACTERS = 8192  # of a path, a label or a split

_TICKS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Row(NamedTuple):
    line: int
    key: str
    path: str
    label: str
    split: str
    group: int


class Columns(NamedTuple):
    """The names of the columns in use. `ticked` are one-hot columns, one for each class."""

    path: str
    label: str | None = None
    split: str | None = None
    group: str | None = None
    ticked: Sequence[str] = ()

    def describe(self) -> str:
        roles = dict(zip(("paths", "labels", "splits", "groups"), self, strict=False))
        parts = [f"{role} in column {it!r}" for role, it in roles.items() if it]
        return ", ".join(parts + ["a column for each class"] * bool(self.ticked))


def choose_columns(
    source: str, listed: Listed, first: Mapping[str, Any], hints: Hints, is_labelled: bool
) -> Columns:
    """`first` has the first row's cells."""
    names, given = listed.names, given_columns(hints)
    if not names:
        raise InputError(f"{source} is empty")
    try:
        path = choose_column(names, "path", hints)
        if not is_labelled and path:
            return Columns(path)
        label, split = (choose_column(names, it, hints) for it in ("label", "split"))
        group = group_column(names, hints) if is_labelled else None
    except InputError as error:
        raise LineError(listed.line or 1, error) from error
    pictured = [name for name, it in first.items() if names_an_image(it)]
    if "path" not in given and len(pictured) == 1 and (path is None or rank_of(path, "path")):
        path = pictured[0]
    if path is None:
        found = names if listed.line else list(first.values())
        raise InputError(
            f"{source} has no header row that names the images' paths, and starts with "
            f"{quoted(found)}: --column path=NAME gives that column, by its name or its number"
        )
    if split and "split" not in given and split.lower() != "split":  # `set` may mean anything.
        split = split if _split_of(_split_in(split, first)) else None
    if not is_labelled or label or hints.label_pattern is not None:
        return Columns(path, label, split, group) if is_labelled else Columns(path)

    others = [it for it in names if it and it not in (path, split) and rank_of(it, "path") is None]
    for name in candidates(others, "group", hints)[1]:
        if "group" in given or str(first.get(name)).lower() not in _TICKS:  # or else it is a class
            others.remove(name)
    if not listed.line and len(others) == 1:
        return Columns(path, others[0], split, group)
    are_ticks = all(str(first.get(it)).lower() in _TICKS for it in others)
    if listed.line and len(others) > 1 and are_ticks:
        return Columns(path, None, split, None if group in others else group, others)
    raise InputError(
        f"{source} has no column of labels among {quoted(names)}: --column label=NAME gives the "
        "one to learn, or --label-pattern takes them from the paths"
    )


def parse_row(names: Sequence[str], columns: Columns, row: tuple[int, Sequence[Any]]) -> Row:
    line, values = row[0], dict[str | None, Any](zip(names, row[1], strict=False))
    path, split = _as_text(values.get(columns.path)), _split_in(columns.split, values)
    ticks = {it: _TICKS.get(_as_text(values.get(it)).lower() or "0") for it in columns.ticked}
    for name in (name for name, it in ticks.items() if it is None):
        raise LineError(line, f"{name!r} is neither 0 nor 1: --column label=NAME gives the labels")
    try:
        value = [name for name, it in ticks.items() if it] if ticks else values.get(columns.label)
        label = label_of(value, repr(path))
    except InputError as error:
        raise LineError(line, error) from error
    for role, text in {"path": path, "label": label, "split": split}.items():
        if len(text) > MOST_VALUE_CHARACTERS:
            limit = f"the limit of {MOST_VALUE_CHARACTERS:,} characters"
            raise LineError(line, f"the {role} is longer than {limit}")
    if not path or "\0" in path:
        raise LineError(line, f"{path!r} is not a path" if path else "the path is empty")
    if split and not _split_of(split):
        raise LineError(line, f"unknown split {split!r}; use train, val or test")
    path = path.replace("\\", "/")
    key = path if is_absolute(path) else posixpath.normpath(path)
    if ticks and _split_of(label) == UNLABELLED:  # as Roboflow marks them
        return Row(line, key, path, "", UNLABELLED, 0)
    return Row(line, key, path, label, _split_of(split), group_number(values.get(columns.group)))


def _as_text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _split_in(column: str | None, values: Mapping[Any, Any]) -> str:
    text = _as_text(values.get(column))
    if (column or "").lower() == "is_valid" and text.lower() in _TICKS:  # as in fastai's lists
        return "val" if _TICKS[text.lower()] else "train"
    return text


@lru_cache(64)
def _split_of(name: str) -> str:
    split, rest = read_split_name(name)
    return "" if rest else split


def is_absolute(path: str) -> bool:
    return is_url(path) or posixpath.isabs(path)
