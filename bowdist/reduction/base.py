"""What all reductions have in common."""

from typing import Any, ClassVar

from bowdist.registry import Registry, stored
from bowdist.settings import Part


@stored("reduction")
class Reduction(Part):
    """A way to shorten the blocks of an encoding."""

    kinds: ClassVar[Registry[type[Any]]] = Registry("reduction")
    default_kind: ClassVar[str] = "none"
