"""The base of every table in a recipe, and the kinds of value that they hold."""

from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    model_validator,
)

from bowdist.registry import Registry


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _not_empty(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("needs at least one value")
    return values


_LARGEST = 10**6

Count = Annotated[int, Strict(), Field(gt=0, le=_LARGEST)]
Positive = Annotated[float, Strict(), Field(gt=0, le=_LARGEST)]
NonNegative = Annotated[float, Strict(), Field(ge=0, le=_LARGEST)]
FilePath = Annotated[str, Field(min_length=1)]
type ZeroOrMore[Item] = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]
type OneOrMore[Item] = Annotated[ZeroOrMore[Item], AfterValidator(_not_empty)]


class Settings(BaseModel):
    """A table of a recipe: validated, frozen, and intolerant of a misspelt key.

    Raise `version` when the same settings come to give another result, so that caches compute it
    again. A stored model must keep its answers, so whatever changes those is a new setting instead,
    whose default is the old behaviour.
    """

    version: ClassVar[int] = 1

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def dependencies(self) -> object:
        """Return whatever else decides the results, such as the versions of parts that it names."""
        return None

    @model_validator(mode="before")
    @classmethod
    def _default_for_none(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {k: it for k, it in table.items() if it is not None or k not in cls.model_fields}


class Part(Settings):
    """The settings of one of several kinds of part. Defining a subclass with a `kind` lists it."""

    kind: str | None
    kinds: ClassVar[Registry[type[Any]]]
    default_kind: ClassVar[str | None] = None

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if isinstance(kind := cls.model_fields["kind"].default, str):
            cls.kinds.setdefault(kind, cls)

    @classmethod
    def of_kind(cls, table: Any) -> Any:
        """Validate a table as the subclass that its `kind` names."""
        if not isinstance(table, dict):
            return table
        kind = table.get("kind") or cls.default_kind
        return (cls if kind is None else cls.kinds[str(kind)]).model_validate(table)
