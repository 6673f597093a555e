"""The encodings that a recipe can name."""

from typing import Annotated, TypeAlias

from pydantic import Field

from bowdist.encoding.color_attention import ColorAttention
from bowdist.encoding.color_level import ColorLevel
from bowdist.encoding.plain import Plain
from bowdist.encoding.pyramid import Pyramid

AnyEncoding: TypeAlias = Annotated[
    Plain | Pyramid | ColorLevel | ColorAttention, Field(discriminator="kind")
]
