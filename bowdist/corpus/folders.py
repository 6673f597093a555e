"""Labelling the images of a folder or an archive: by their folders, or by what lies beside them."""

from collections import Counter

import numpy as np

from bowdist.arrays import Array
from bowdist.corpus.account import Listing
from bowdist.corpus.columns import Categories
from bowdist.corpus.images import Hints
from bowdist.corpus.inspection import Mapper
from bowdist.corpus.layout import STRAY, Layout
from bowdist.corpus.lists import LIST_SUFFIXES
from bowdist.corpus.patterns import suggest_pattern
from bowdist.corpus.sidecars import label_by_lists, label_by_sidecars
from bowdist.corpus.table import ImageTable
from bowdist.corpus.ways import Way, split_by_names, ways_of
from bowdist.errors import InputError
from bowdist.printing import count_of
from bowdist.storage.addresses import below
from bowdist.storage.folder import Folder

_MOST_LISTS = 16  # With more, they are notes on the images.


def label_files(source: str, listing: Listing, mapper: Mapper, hints: Hints) -> Listing:
    files, found = listing.images, None
    if not files.has("label", "").all():
        return _split(source, listing._replace(layout="archives that hold labels"))
    codes, ways = ways_of(source, files)
    sizes = Counter[Way]()
    for way, size in zip(ways, np.bincount(codes).tolist(), strict=True):
        sizes[way] += size
    layout, is_loose = Layout(source, sizes), files.has("archive", "").all()
    if is_loose and all(any(map(str.isdecimal, it)) for it in layout.classes):  # Perhaps shards.
        found = label_by_sidecars(listing, mapper)
    if is_loose and not found and not layout.classes:
        found = label_by_lists(source, listing, mapper, hints)
    if found:
        return _split(source, found)
    if not layout.classes:
        raise _unlabelled(source, files.usable)

    places = [layout.places[it] for it in ways]
    labels, splits, reasons, _ = zip(*places, strict=True)
    files = files.with_columns({"label": Categories(codes, labels)})
    files = _skip_strays(source, files, np.equal(reasons, STRAY)[codes])
    files = files.with_columns({"split": Categories(codes, splits)})
    files = files[np.isin(reasons, ["", STRAY])[codes]]
    notes = _left_out(source, layout, sizes)
    if notes and files.usable.counts("split").keys() == {"train"}:  # Nothing else can be tested on.
        files = files.renamed("split", {"train": ""})
    kind = "split folders and class folders" if any(splits) else "class folders"
    kind += f", below {below(source, '/'.join(layout.wrapper))}" * bool(layout.wrapper)
    return Listing(files, kind, [*listing.left_out, *notes])


def _split(source: str, listing: Listing) -> Listing:
    return listing._replace(images=split_by_names(listing.images, *ways_of(source, listing.images)))


def _skip_strays(source: str, files: ImageTable, is_stray: Array) -> ImageTable:
    """More strays than any class has images are the corpus itself."""
    strays = np.flatnonzero(is_stray & files.has("fault", ""))
    if len(strays) > max(size for label, size in files.counts("label").items() if label):
        raise _unlabelled(source, files[strays])
    return files.with_texts("fault", dict.fromkeys(strays.tolist(), STRAY))


def _left_out(source: str, layout: Layout, sizes: Counter[Way]) -> list[str]:
    counts = Counter[tuple[str, str]]()
    for way, size in sorted(sizes.items()):
        if (place := layout.places[way]).why_not not in ("", STRAY):
            counts[below(source, "/".join(place.top)), place.why_not] += size
    return [f"{path}, {count_of(it, 'image')}: {why}" for (path, why), it in counts.items()]


def _unlabelled(source: str, files: ImageTable) -> InputError:
    (file,) = files.by_key()[:1]
    beside = [] if file.archive else Folder.at(source).names()
    lists = [below(source, it) for it in beside if it.lower().endswith(LIST_SUFFIXES)]
    example = f", such as {' or '.join(lists[:3])}" if 0 < len(lists) <= _MOST_LISTS else ""
    return InputError(
        f"{file.path} is {STRAY}: {suggest_pattern(file.key)}; "
        f"or give a list of images and labels as SOURCE{example}"
    )
