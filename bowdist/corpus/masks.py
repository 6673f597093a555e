"""Pairing images with the user's masks of their foreground."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from bowdist.corpus.images import ImageFile, Listed
from bowdist.corpus.listing import is_folder, list_images
from bowdist.errors import InputError
from bowdist.storage.addresses import reason_for


def attach_masks[File: (ImageFile, Listed)](files: Sequence[File], folder: str) -> list[File]:
    """An image's mask is the one whose path below `folder` ends the image's path, bar suffixes."""
    masks = _list_masks(folder)
    owners: dict[str, ImageFile] = {}
    paired = list(files)
    for index, image in enumerate(files):
        if not isinstance(image, ImageFile):
            continue
        parts = posixpath.splitext(image.address)[0].split("/")
        endings = ("/".join(parts[first:]) for first in range(len(parts)))
        if (name := next(filter(masks.__contains__, endings), None)) is None:
            continue
        if (owner := owners.setdefault(name, image)).address != image.address:
            raise InputError(
                f"the mask {masks[name].path} fits both {owner.path} and {image.path}: "
                "keep the masks in the same folders as their images"
            )
        paired[index] = replace(image, mask=masks[name])
    if not owners:
        raise InputError(f"no mask in {folder} has the name of an image")
    return paired


def _list_masks(folder: str) -> dict[str, ImageFile]:
    try:
        listed = list_images(folder) if is_folder(folder) else {}
    except OSError as error:
        raise InputError(f"cannot read the masks in {folder}: {reason_for(error)}") from error
    masks: dict[str, ImageFile] = {}
    for key, mask in listed.items():
        if not isinstance(mask, ImageFile):
            raise InputError(f"cannot read the mask {mask.path}: {mask.reason}")
        if (twin := masks.setdefault(posixpath.splitext(key)[0], mask)) is not mask:
            raise InputError(f"{twin.path} and {mask.path} are masks of the same image")
    return masks
