"""What was understood of a source, and saying so before any work is done."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bowdist.arrays import Array
from bowdist.corpus.table import ImageTable
from bowdist.printing import plain

_WIDTH, _INDENT = 100, 13
_MOST_LINES = 12  # of one kind
_SPLITS = "train", "val", "test", ""


class Listing(NamedTuple):
    """A source's images, how they were found, and what is no part of the corpus."""

    images: ImageTable
    layout: str
    left_out: Sequence[str] = ()

    def without(self, rows: Array, why: str) -> Listing:
        """Leave out the rows of a mask, and note how many they are, one of them, and why."""
        if not rows.any():
            return self
        count, first = int(rows.sum()), next(iter(self.images[np.flatnonzero(rows)[:1]]))
        what = first.path if count == 1 else f"{count:,} files such as {first.path}"
        return Listing(self.images[~rows], self.layout, [*self.left_out, f"{what}: {why}"])

    def with_testable_split(self) -> Listing:
        """If only `train` is left, have bowdist split that, so that there is something to test."""
        if self.images.usable.counts("split").keys() != {"train"}:
            return self
        return self._replace(images=self.images.renamed("split", {"train": ""}))


def give_account(listing: Listing, testing: str = "") -> Iterator[str]:
    """Yield the lines that tell of a source. `testing` says how its splits will be used."""
    images = listing.images.usable
    yield from _lines("layout", listing.layout.split("\n"))
    if images.classes:
        splits = [it for it in _SPLITS if it in images.counts("split")]
        sizes = [images.select("label")[images.has("split", it)].counts("label") for it in splits]
        names = "/".join(it or "no split" for it in splits)
        totals = "/".join(f"{sum(it.values()):,}" for it in sizes)
        heading = f"{len(images.classes):,}, with {totals} images" + f" in {names}" * any(splits)
        counts = (f"{k} {'/'.join(f'{it.get(k, 0):,}' for it in sizes)}" for k in images.classes)
        yield from _lines("classes", [heading, *_fill(list(counts))], most=None)
    if (groups := images.column("group")).any():
        text = f"{len(np.unique(groups[groups > 0])):,}, of {np.count_nonzero(groups):,} images"
        yield from _lines("groups", [f"{text}; each stays in one split and fold"])
    yield from _lines("testing", [testing] * bool(testing))
    yield from _lines("left out", listing.left_out)
    faults = listing.images.unusable
    firsts = {it: next(iter(faults[faults.has("fault", it)][:1])) for it in faults.counts("fault")}
    skipped = [
        f"{firsts[it].path}: {it}" if n == 1 else f"{n:,} files such as {firsts[it].path}: {it}"
        for it, n in Counter(faults.counts("fault")).most_common()
    ]
    yield from _lines("skipped", skipped)


def _lines(heading: str, texts: Sequence[str], most: int | None = _MOST_LINES) -> Iterator[str]:
    if most and len(texts) > most:
        texts = [*texts[:most], f"and {len(texts) - most:,} more"]
    for number, text in enumerate(texts):
        yield f"{'' if number else heading:<{_INDENT}}{plain(text)}"


def _fill(items: Sequence[str]) -> list[str]:
    lines = list[str]()
    for item in items:
        if lines and len(lines[-1]) + len(item) + 2 <= _WIDTH - _INDENT:
            lines[-1] += f"; {item}"
        else:
            lines.append(item)
    return lines
