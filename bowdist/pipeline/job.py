"""What users ask for: the arguments of the commands, and the parameters of the flows."""

import json
import os
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from bowdist.corpus.images import Hints
from bowdist.errors import InputError, refuse_credentials

DEFAULT_RECIPE = "cl-ditc"
DEFAULT_TEST_SHARE = 0.25
MOST_FOLDS = 100


class ClusterJob(BaseModel):
    """The arguments that all jobs take."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    source: str
    out: str
    workers: int | None = Field(None, ge=1)
    scheduler: str | None = None
    allow_shrink: bool = False
    split: int | None = None
    label_pattern: str | None = None
    columns: tuple[str, ...] = ()
    image_folder: str | None = None
    group_pattern: str | None = None
    ignore_groups: bool = False

    @property
    def hints(self) -> Hints:
        return Hints(*(getattr(self, it) for it in Hints._fields))

    @classmethod
    def of(cls, settings: Mapping[str, Any] | None = None, **given: Any) -> Self:
        """None leaves an argument its default. `settings` are changes to the recipe, as values."""
        if settings:
            given["changes"] = [f"{key}={_as_toml(it)}" for key, it in settings.items()]
        if isinstance(columns := given.get("columns"), Mapping):
            given["columns"] = [f"{role}={name}" for role, name in columns.items()]
        try:
            return cls(**{name: _plain(it) for name, it in given.items() if it is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{fault['loc'][0]}: {fault['msg'].lower()}") from None

    @field_validator("*")
    @classmethod
    def _keep_secrets_out(cls, value: Any) -> Any:
        """Prefect stores a flow's parameters."""
        refuse_credentials(str(value))
        return value


class TrainJob(ClusterJob):
    """The arguments of `bowdist train`."""

    recipe: str = DEFAULT_RECIPE
    words: int | None = None
    kernel: str | None = None
    changes: tuple[str, ...] = ()
    seed: int = Field(0, ge=0)
    test_share: float = DEFAULT_TEST_SHARE
    folds: int | None = Field(None, ge=2, le=MOST_FOLDS)
    cache: str | None = None
    keep_codebook: bool = False
    store_descriptors: bool | None = None
    prune: bool = False


class LabelJob(ClusterJob):
    """The arguments of `label`, and of the other commands that apply a model."""

    model: str
    top: int = Field(1, ge=1)
    masks: str | None = None
    prune: bool = False


class IndexJob(ClusterJob):
    """The arguments of `bowdist index`."""

    model: str | None = None
    network: str | None = None
    match: Literal["both", "object", "scene"] | None = None


def _plain(value: Any) -> Any:
    """Turn a path, or NumPy's number or array, into Python's own type."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _as_toml(value: Any) -> str:
    value = _plain(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_toml(k)} = {_as_toml(it)}" for k, it in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    return json.dumps("none" if value is None else value, ensure_ascii=False, default=repr)
