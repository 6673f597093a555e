"""Files that only accompany an image: its mask, or the camera's raw file of it."""

import math
import posixpath
from functools import cache

import numpy as np
import pyarrow.compute as pc

from bowdist.arrays import Array, Bytes, Integers
from bowdist.corpus.account import Listing
from bowdist.corpus.columns import Categories
from bowdist.corpus.images import FOREIGN, ImageFile, Skipped
from bowdist.corpus.listing import hash_text
from bowdist.corpus.lookup import find, is_in
from bowdist.corpus.names import CONTAINER, MASK_ENDING, MASK_FOLDER, MASK_WORD
from bowdist.corpus.reading import read_or_skip
from bowdist.corpus.table import ImageTable
from bowdist.features.feature_set import Decoding

_PAIRS_SEEN, _MOST_KINDS = 8, 16
_LEAST_AGREEING = 0.75
_FEW_COLORS, _LEAST_FLAT, _FLATTER_BY = 8, 0.9, 0.03


def is_original(files: ImageTable) -> Array:
    """Mark the files of unread formats that also lie beside as a readable image."""
    is_foreign = files.has("fault", FOREIGN)
    if not is_foreign.any():
        return is_foreign
    names = (posixpath.splitext(it)[0] for it in files.texts("key"))
    stems = np.fromiter(map(hash_text, names), np.uint64)
    return is_foreign & is_in(stems, stems[files.has("fault", "")])


def without_masks(listing: Listing) -> Listing:
    """Leave out each kind of file that is named after the images and looks like their masks.

    A kind is a suffix, and any word for masks in the file's name or in its folders'.
    """
    if _are_of_one_kind(files := listing.images):
        return listing
    stems, (codes, kinds) = _stems_and_kinds(files)
    is_usable, is_mask = files.has("fault", ""), np.zeros(len(files), bool)
    commonest = np.argsort(-np.bincount(codes))[:_MOST_KINDS]
    for code in commonest if len(kinds) > 1 else ():
        rows, others = (np.flatnonzero(is_usable & it) for it in (codes == code, codes != code))
        twins = find(stems[rows], stems[others])
        paired, owners = rows[twins >= 0], others[twins[twins >= 0]]
        is_named = not kinds[code].startswith(".")
        if len(paired) and (is_named or 2 * len(paired) >= len(rows)):
            some = np.unique(np.linspace(0, len(paired) - 1, _PAIRS_SEEN).astype(int))
            verdicts = map(_is_mask_of, files[paired[some]], files[owners[some]], strict=True)
            if sum(verdicts) >= _LEAST_AGREEING * len(some):
                is_mask[rows if is_named else paired] = True
    return listing.without(is_mask, "masks of the images of the same names")


def _are_of_one_kind(files: ImageTable) -> bool:
    """A quick look, which spares most corpora a loop over their paths."""
    keys, suffix = files.columns["key"], next(files.texts("key")).rpartition(".")[2]
    has_words = pc.any(pc.match_substring_regex(keys, MASK_WORD, ignore_case=True)).as_py()
    return not has_words and suffix.isascii() and pc.all(pc.ends_with(keys, f".{suffix}")).as_py()


def _stems_and_kinds(files: ImageTable) -> tuple[Integers, Categories]:
    """Hash each path without its suffix and any words for masks, which make up its kind."""
    stems, codes = np.empty(len(files), np.uint64), np.empty(len(files), np.int32)
    kinds, read_folder = dict[str, int](), cache(_read_folder)
    for row, key in enumerate(files.texts("key")):
        folder, _, name = key.rpartition("/")
        (home, word), (stem, _, suffix) = read_folder(folder), name.rpartition(".")
        if ending := MASK_ENDING.search(stem):
            stem, word = stem[: ending.start()], word + ending[1]
        stems[row] = hash_text(f"{home}/{stem}")
        codes[row] = kinds.setdefault(f"{word}.{suffix * bool(stem)}", len(kinds))
    return stems, Categories(codes, list(kinds))


def _read_folder(folder: str) -> tuple[str, str]:
    """Return a path without folders such as `images` and `masks`, and the names of the latter."""
    names = [it for it in folder.split("/") if not CONTAINER.fullmatch(it)]
    words = list(filter(MASK_FOLDER.fullmatch, names))
    return "/".join(it for it in names if it not in words), "".join(words)


def _is_mask_of(mask: ImageFile, image: ImageFile) -> bool:
    first, second = (read_or_skip(it, Decoding(1024)) for it in (mask, image))
    if isinstance(first, Skipped) or isinstance(second, Skipped):
        return False
    shapes = [it.rgb.shape[0] / it.rgb.shape[1] for it in (first, second)]
    least = max(_LEAST_FLAT, _flatness(second.rgb) + _FLATTER_BY)
    return math.isclose(*shapes, rel_tol=0.02) and _flatness(first.rgb) >= least


def _flatness(rgb: Bytes) -> float:
    """Return the share of pixels that have one of a few colors, or that are black or white."""
    pixels = rgb[::2, ::2].reshape(-1, 3)
    _, counts = np.unique(pixels @ np.array([2**16, 2**8, 1]), return_counts=True)
    extreme = (pixels.max(axis=1) < 16) | (pixels.min(axis=1) >= 240)
    return float(max(np.sort(counts)[-_FEW_COLORS:].sum() / len(pixels), extreme.mean()))
