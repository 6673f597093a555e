"""Refusing a source that is mostly unreadable, or has lost much since the last finished run."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError

_MOST_LOST, _MOST_UNREADABLE = 0.2, 0.5
_NAMED = 6


class Census(NamedTuple):
    """The number of a source's usable images, in all and by class or by folder."""

    images: int
    sizes: Mapping[str, int]
    is_by_class: bool = False

    @classmethod
    def of_paths(cls, paths: Iterable[str]) -> Self:
        sizes = Counter(posixpath.normpath(posixpath.dirname(it)) for it in paths)
        return cls(sizes.total(), sizes)

    @classmethod
    def of_metrics(cls, metrics: Mapping[str, Any]) -> Self:
        """Format 1's metrics name the classes, but do not give their sizes."""
        sizes = metrics.get("class_sizes") or dict.fromkeys(metrics["classes"], 0)
        return cls(metrics["images"]["train"] + metrics["images"]["test"], sizes, is_by_class=True)


def refuse_unreadable(images: ImageTable) -> None:
    if len(lost := images.unusable) > _MOST_UNREADABLE * len(images):
        raise InputError(f"{len(lost):,} of {len(images):,} images {_unreadable(lost)}")


def refuse_shrinkage(before: Census | None, images: ImageTable) -> None:
    """Raise InputError, naming what is gone, for a fifth fewer images or for fewer classes."""
    if before is None:
        return
    counts = images.usable.counts("label" if before.is_by_class else "folder")
    sizes = (
        counts if before.is_by_class else {posixpath.normpath(k): it for k, it in counts.items()}
    )
    now = Census(sum(counts.values()), sizes)
    if before.is_by_class and len(now.sizes) < len(before.sizes):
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
    if lost := images.unusable:
        details.append(f"{len(lost):,} {_unreadable(lost)}")
    raise InputError(
        f"the source has {loss}{': ' if details else ''}{', '.join(details)}; "
        "--allow-shrink accepts this"
    )


def _unreadable(lost: ImageTable) -> str:
    return f"are unreadable ({next(lost[:1].skipped()).error()})"
