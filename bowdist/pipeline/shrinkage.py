"""Refusing a source that has lost much since the last finished run, as when a mount is missing."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from bowdist.corpus.images import ImageFile, Skipped
from bowdist.errors import InputError

_MOST_LOST = 0.2
_NAMED = 6


@dataclass(frozen=True)
class Census:
    """The number of a source's usable images, in all and by class or by folder."""

    images: int
    sizes: Mapping[str, int]
    is_by_class: bool = False

    @classmethod
    def by_folder(cls, paths: Iterable[str]) -> Self:
        sizes = Counter(posixpath.normpath(posixpath.dirname(it)) for it in paths)
        return cls(sizes.total(), sizes)

    @classmethod
    def by_class(cls, images: Iterable[ImageFile]) -> Self:
        sizes = Counter(str(it.label) for it in images)
        return cls(sizes.total(), sizes, is_by_class=True)

    @classmethod
    def of_metrics(cls, metrics: Mapping[str, Any]) -> Self:
        """The first release's metrics name the classes, but do not give their sizes."""
        sizes = metrics.get("class_sizes") or dict.fromkeys(metrics["classes"], 0)
        return cls(metrics["images"]["train"] + metrics["images"]["test"], sizes, is_by_class=True)


def refuse_shrinkage(before: Census | None, now: Census, skipped: Sequence[Skipped] = ()) -> None:
    """Raise InputError, naming what is gone, for a fifth fewer images or for fewer classes."""
    if before is None:
        return
    if now.is_by_class and len(now.sizes) < len(before.sizes):
        loss = f"{len(now.sizes):,} classes, where the last finished run had {len(before.sizes):,}"
    elif before.images - now.images > _MOST_LOST * before.images:
        loss = f"{now.images:,} usable images, where the last finished run had {before.images:,}"
    else:
        return
    details = [f"{name!r} is gone" for name in before.sizes if name not in now.sizes]
    details += [
        f"{name!r} has {now.sizes[name]:,} of {before.sizes[name]:,}"
        for name, _ in (Counter(before.sizes) - Counter(now.sizes)).most_common()
        if name in now.sizes
    ]
    if len(details) > _NAMED:
        details[_NAMED:] = [f"{len(details) - _NAMED:,} more have lost images"]
    if skipped:
        details.append(f"{len(skipped):,} are unreadable ({skipped[0].path}: {skipped[0].reason})")
    raise InputError(
        f"the source has {loss}{': ' if details else ''}{', '.join(details)}; "
        "--allow-shrink accepts this"
    )
