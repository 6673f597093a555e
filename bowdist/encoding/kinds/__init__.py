"""The encodings that a recipe can name: each class in a module here that has a `kind`."""

from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny

from bowdist.encoding.base import Encoding

Encoding.kinds.discover(__name__)

AnyEncoding = Annotated[SerializeAsAny[Encoding], BeforeValidator(Encoding.of_kind)]
