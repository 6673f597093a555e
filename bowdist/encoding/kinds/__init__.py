"""The encodings that a recipe can name: each class in a module here that has a `kind`."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from bowdist.discovery import modules_in
from bowdist.encoding.base import Encoding

_KINDS = [
    it
    for module in modules_in(__name__)
    for it in vars(module).values()
    if isinstance(it, type) and issubclass(it, Encoding) and it.__module__ == module.__name__
]

if TYPE_CHECKING:
    type AnyEncoding = Encoding
else:
    AnyEncoding = Annotated[reduce(or_, _KINDS), Field(discriminator="kind")]
