"""Refusing a source that is mostly unreadable, or has lost much since the last finished run."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Mapping

from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError

_MOST_LOST, _MOST_UNREADABLE = 0.2, 0.5
_NAMED = 6


def count_by_folder(paths: Iterable[str]) -> Counter[str]:
    return Counter(posixpath.normpath(posixpath.dirname(it)) for it in paths)


def refuse_unreadable(images: ImageTable) -> None:
    if len(lost := images.unusable) > _MOST_UNREADABLE * len(images):
        raise InputError(f"{len(lost):,} of {len(images):,} images {_unreadable(lost)}")


def refuse_shrinkage(
    images: ImageTable, before: Mapping[str, int], by: str = "folder", total: int | None = None
) -> None:
    """Raise InputError, naming what is gone, for a fifth fewer images or for fewer classes.

    `before` counts the last run's images `by` folder or by label, and `total` all of them.
    """
    counts, total = images.usable.counts(by), total or sum(before.values())
    now = Counter(
        counts if by == "label" else {posixpath.normpath(k): it for k, it in counts.items()}
    )
    if by == "label" and len(now) < len(before):
        loss = f"{len(now):,} classes, where the last finished run had {len(before):,}"
    elif total - (left := sum(counts.values())) > _MOST_LOST * total:
        loss = f"{left:,} usable images, where the last finished run had {total:,}"
    else:
        return
    shrunk = (name for name, _ in (Counter(before) - now).most_common() if name in now)
    details = [f"{name!r} is gone" for name in before if name not in now]
    details += [f"{name!r} has {now[name]:,} of {before[name]:,}" for name in shrunk]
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
