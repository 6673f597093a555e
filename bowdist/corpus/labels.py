"""A label from a value as lists, Parquet files and WebDataset's files give it."""

import json
import math
import posixpath
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from bowdist.corpus.names import normal, rank_of
from bowdist.errors import InputError

SEVERAL = "has several labels, and bowdist learns one for each image"
SIDECAR_SUFFIXES = ".cls", ".json"


def label_of(value: Any, subject: str) -> str:
    """Return "" for no label. `subject` is named if there are several."""
    if isinstance(value, list | dict):
        if len(value) > 1:
            raise InputError(f"{subject} {SEVERAL}")
        return label_of(
            next(iter(value.values() if isinstance(value, dict) else value), None), subject
        )
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    # Kinds of space that look alike, or padding that does not show, must not make two classes.
    return normal(" ".join(str(value).replace("\0", " ").split()))


def sidecars_of(image: str, suffix: str) -> list[str]:
    """Name where an image's label may be. WebDataset ends a sample's name at its first dot."""
    folder, name = posixpath.split(image)
    sample, *kinds = name.split(".")
    stems = [posixpath.splitext(name)[0], sample, f"{sample}.output"][: 3 if kinds[1:] else 1]
    return [posixpath.join(folder, it + suffix) for it in stems]


def read_sidecar(data: bytes, path: str) -> str:
    """Return the label in a `.cls` file, or under one of the usual keys of a `.json` file."""
    try:
        text = data.decode("utf-8-sig")
        if not path.endswith(".json"):
            return label_of(text.strip().splitlines(), path)
        note = json.loads(text)
    except ValueError:  # Its image is then named as one without a label.
        return ""
    ranks = {key: rank_of(key, "label") for key in note} if isinstance(note, dict) else {}
    keys = sorted((rank, key) for key, rank in ranks.items() if rank is not None)
    return label_of(note[keys[0][1]], path) if keys else ""


def class_names(schema: pa.Schema, column: str) -> Sequence[str]:
    """Return the names for which a Parquet column's numbers stand, as Hugging Face records them."""
    try:
        info = json.loads((schema.metadata or {})[b"huggingface"])["info"]
        return list(info["features"][column]["names"])
    except KeyError, TypeError, ValueError:
        return ()


def named(value: Any, names: Sequence[str]) -> Any:
    """Replace a class's number by its name. -1 is Hugging Face's mark for no label."""
    if names and isinstance(value, int) and value < len(names):
        return names[value] if value >= 0 else None
    return value
