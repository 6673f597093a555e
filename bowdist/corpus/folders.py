"""Labelling the images of a folder or an archive: by their folders, or by what lies beside them."""

from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np

from bowdist.arrays import Array
from bowdist.corpus.account import Listing
from bowdist.corpus.archives.parquet import other_columns
from bowdist.corpus.columns import Categories
from bowdist.corpus.headers import quoted
from bowdist.corpus.images import Hints
from bowdist.corpus.inspection import Mapper
from bowdist.corpus.layout import BY_OWN_FOLDER, STRAY, Layout, Place
from bowdist.corpus.lists import LIST_SUFFIXES
from bowdist.corpus.names import is_series, read_split_name, without_numbers
from bowdist.corpus.patterns import suggest_pattern
from bowdist.corpus.sidecars import has_captions, label_by_lists, label_by_sidecars
from bowdist.corpus.table import ImageTable
from bowdist.corpus.ways import Way, split_by_names, ways_of
from bowdist.errors import InputError
from bowdist.printing import count_of
from bowdist.storage.addresses import below
from bowdist.storage.folder import Folder

_MOST_LISTS = 16  # With more, they are notes on the images.


def label_files(source: str, listing: Listing, mapper: Mapper, hints: Hints) -> Listing:
    files, (codes, ways) = listing.images, ways_of(source, listing.images)
    if not files.has("label", "").all():
        _refuse_configurations(source, files)
        return split_by_names(listing._replace(layout="archives that hold labels"), codes, ways)
    sizes = Counter[Way]()
    for way, size in zip(ways, np.bincount(codes).tolist(), strict=True):
        sizes[way] += size
    layout = Layout(source, sizes)
    if found := _label_by_other_files(source, listing, layout, mapper, hints):
        return split_by_names(found, *ways_of(source, found.images))
    if not layout.classes or (is_series(layout.classes) and has_captions(files)):
        raise _unlabelled(source, files.usable)

    places = [layout.places[it] for it in ways]
    labels, splits, reasons, _ = zip(*places, strict=True)
    files = files.with_columns({"label": Categories(codes, labels)})
    files = _skip_strays(source, files, np.equal(reasons, STRAY)[codes])
    files = files.with_columns({"split": Categories(codes, splits)})
    files = files[np.isin(reasons, ["", STRAY])[codes]]
    notes = _left_out(source, layout, sizes)
    kind = "split folders and class folders" if any(splits) else "class folders"
    kind += f", below {below(source, '/'.join(layout.wrapper))}" * bool(layout.wrapper)
    if layout.rivals:
        kind += f"\nif {quoted(layout.rivals, most=3)} are the classes meant,\n{BY_OWN_FOLDER}"
    listing = Listing(files, kind, [*listing.left_out, *notes])
    return listing.with_testable_split() if notes else listing


def _label_by_other_files(
    source: str, listing: Listing, layout: Layout, mapper: Mapper, hints: Hints
) -> Listing | None:
    """Labels beside the images count where the folders give none, or may well be shards."""
    found, are_numbered = None, all(any(map(str.isdecimal, it)) for it in layout.classes)
    if are_numbered and (found := label_by_sidecars(listing, mapper)):
        return found
    if len(layout.classes) < 2:
        return label_by_lists(source, listing, layout.places, mapper, hints)
    above = [way for way, it in layout.places.items() if it.why_not == STRAY]
    if hints.columns:
        return label_by_lists(source, listing, above, mapper, hints)
    with suppress(InputError):  # A list without labels is a note.
        if listing.images.has("archive", "").all():
            found = label_by_lists(source, listing, above, mapper, hints)
    if found and (pairs := _label_pairs(source, found.images.usable, layout)):
        folders, labels = map(set, zip(*pairs, strict=True))
        if len(pairs) > min(len(folders), len(labels)):
            raise InputError(
                f"{source} has class folders, and other {found.layout}: "
                f"--column label=NAME takes the list's; or {BY_OWN_FOLDER}"
            )
    return None


def _label_pairs(source: str, listed: ImageTable, layout: Layout) -> set[tuple[str, str]]:
    """Return each pair of a class folder and a list's label that some image has."""
    codes, ways = ways_of(source, listed)
    folders = [layout.places.get(it, Place()).label for it in ways]
    pairs = zip(map(folders.__getitem__, codes), listed.texts("label"), strict=True)
    return {it for it in pairs if all(it)}


def _refuse_configurations(source: str, files: ImageTable) -> None:
    """A data set on Hugging Face may have a folder of Parquet files for each of its versions."""
    classes = defaultdict[str, set[str]](set)
    for folder in files.counts("folder"):
        *way, archive = folder.removeprefix(below(source, "")).rstrip("/").split("/")
        if archive.lower().endswith(".parquet"):
            name = "/".join(without_numbers(it) for it in way if not read_split_name(it).split)
            classes[name].update(files.select("label")[files.has("folder", folder)].counts("label"))
    if len(versions := sorted(name for name, it in classes.items() if len(it - {""}) > 1)) > 1:
        raise InputError(f"{source} holds the data sets {quoted(versions)}: name one as SOURCE")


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
    if file.holder.lower().endswith(".parquet"):
        names = quoted(other_columns(file))
        return InputError(
            f"{file.holder} has no labels among {names}: --column label=NAME gives them"
        )
    beside = [] if file.archive else Folder.at(source).names()
    lists = [below(source, it) for it in beside if it.lower().endswith(LIST_SUFFIXES)]
    example = f", such as {' or '.join(lists[:3])}" if 0 < len(lists) <= _MOST_LISTS else ""
    return InputError(
        f"{file.path} is {STRAY}: {suggest_pattern(file.key)}; "
        f"or give a list of images and labels as SOURCE{example}"
    )
