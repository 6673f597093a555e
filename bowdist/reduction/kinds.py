"""The reductions that a recipe can name."""

from typing import Annotated, Literal

from pydantic import Field

from bowdist.reduction.ditc import Ditc
from bowdist.reduction.pca import Pca
from bowdist.settings import Settings


class NoReduction(Settings):
    kind: Literal["none"] = "none"


# A `type` statement would hide the discriminator from the recipe loader.
AnyReduction = Annotated[NoReduction | Ditc | Pca, Field(discriminator="kind")]
