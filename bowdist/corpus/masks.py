"""Pairing images with the user's masks of their foreground."""

import posixpath
from collections.abc import Iterator

import numpy as np

from bowdist.arrays import Integers
from bowdist.corpus.images import FOREIGN, ImageFile
from bowdist.corpus.inspection import list_files
from bowdist.corpus.listing import hash_text, is_folder
from bowdist.corpus.lookup import find
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError
from bowdist.storage.addresses import reason_for


def attach_masks(images: ImageTable, folder: str | None) -> ImageTable:
    """An image's mask is the one whose path below `folder` ends the image's path, bar suffixes."""
    if folder is None:
        return images
    masks, stems = _list_masks(folder)
    places = np.fromiter(_find_masks(images, stems), int, len(images))
    if not (has_mask := places >= 0).any():
        raise InputError(f"no mask in {folder} has the name of an image")
    firsts, stamps = find(places, places), images.column("stamp")
    for row in np.flatnonzero(has_mask & (stamps != stamps[firsts])):
        (mask,), (owner, image) = masks[places[[row]]], images[np.array([firsts[row], row])]
        raise InputError(
            f"the mask {mask.path} fits both {owner.path} and {image.path}: "
            "keep the masks in the same folders as their images"
        )
    rows = zip(images, masks[places.clip(0)], has_mask, strict=True)
    paired = ImageTable.of(_with_mask(image, mask) if has else image for image, mask, has in rows)
    return ImageTable(paired.columns, images.classes)


def _with_mask(image: ImageFile, mask: ImageFile) -> ImageFile:
    stamp = hash_text(f"{image.stamp} {mask.stamp}")
    return image._replace(mask=mask.address, mask_size=mask.size, stamp=stamp)


def _find_masks(images: ImageTable, stems: Integers) -> Iterator[int]:
    """Yield for each image the place of the longest stem that ends its path, or -1."""
    order = np.argsort(stems)
    for image in images:
        parts = posixpath.splitext(image.address)[0].split("/")
        endings = np.array([hash_text("/".join(parts[at:])) for at in range(len(parts))], np.uint64)
        near = order[np.searchsorted(stems, endings, sorter=order).clip(max=len(stems) - 1)]
        yield -1 if image.fault else next(iter(near[stems[near] == endings]), -1)


def _list_masks(folder: str) -> tuple[ImageTable, Integers]:
    """Return the masks, and a hash of each one's path below the folder without its suffix."""
    try:
        masks = list_files(folder).images if is_folder(folder) else ImageTable.of(())
    except OSError as error:
        raise InputError(f"cannot read the masks in {folder}: {reason_for(error)}") from error
    if not (masks := masks[~masks.has("fault", FOREIGN) & masks.has("archive", "")].by_key()):
        raise InputError(f"no mask in {folder} has the name of an image")
    for mask in masks.skipped():
        raise InputError(f"cannot read the mask {mask.path}: {mask.reason}")
    stems = np.fromiter(
        (hash_text(posixpath.splitext(it)[0]) for it in masks.texts("key")), np.uint64
    )
    firsts = find(stems, stems)
    for row in np.flatnonzero(firsts != np.arange(len(stems))):
        twin, other = masks[np.array([firsts[row], row])]
        raise InputError(f"{twin.path} and {other.path} are masks of the same image")
    return masks, stems
