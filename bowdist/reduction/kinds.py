"""The reductions that a recipe can name."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, SerializeAsAny

from bowdist.reduction.base import Reduction


class NoReduction(Reduction):
    """Leaves the blocks as they are."""

    kind: Literal["none"] = "none"


Reduction.kinds.discover("bowdist.reduction")

AnyReduction = Annotated[SerializeAsAny[Reduction], BeforeValidator(Reduction.of_kind)]
