"""The base of every table in a recipe, and the kinds of value that they hold."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    model_validator,
)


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
    """Validated, frozen, and intolerant of a misspelt key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _default_for_none(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {k: it for k, it in table.items() if it is not None or k not in cls.model_fields}
