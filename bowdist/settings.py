"""The base of every table in a recipe, and the kinds of value that they hold."""

from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, Strict


def _as_list(value: Any) -> Any:
    if value in ([], ()):
        raise ValueError("needs at least one value")
    return value if isinstance(value, list | tuple) else [value]


Item = TypeVar("Item")

Count = Annotated[int, Strict(), Field(gt=0)]
Positive = Annotated[float, Strict(), Field(gt=0)]
NonNegative = Annotated[float, Strict(), Field(ge=0)]
OneOrMore: TypeAlias = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]


class Settings(BaseModel):
    """Validated, frozen, and intolerant of a misspelt key."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
