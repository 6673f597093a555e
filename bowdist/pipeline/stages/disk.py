"""Refusing a run whose results would not fit on the disk, before it stores any."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from statistics import fmean

from bowdist.corpus.decode import fitted_size_of
from bowdist.corpus.images import ImageFile
from bowdist.errors import InputError, UnreadableImageError
from bowdist.features.cues import CUES
from bowdist.features.patches import COLUMNS
from bowdist.pipeline.stages.run import Run
from bowdist.pipeline.stages.sizes import vector_bytes, word_bytes
from bowdist.storage.files import read_bytes
from bowdist.storage.folder import Folder

_IMAGES_MEASURED = 32


def check_disk(run: Run, cues: Collection[str], classes: int, new: Sequence[ImageFile]) -> None:
    """For all that a run stores of new images. `cues` are those to be stored."""
    if run.cache.folder.is_remote or not (counts := list(_count_patches(run, new))):
        return
    patches = fmean(counts)
    descriptors = len(new) * patches * sum(CUES[cue].width for cue in cues)
    each = patches * (COLUMNS + word_bytes(run.recipe)) + vector_bytes(run.recipe, classes, patches)
    remedy = f"--no-store-descriptors needs {len(new) * each / 1e9:,.1f} GB; or " if cues else ""
    check_room(run.cache.folder, len(new), descriptors + len(new) * each, remedy)


def check_room(folder: Folder, images: int, size: float, remedy: str = "") -> None:
    """An object store does not say how much room it has."""
    if not folder.is_remote and size > (free := shutil.disk_usage(folder.address).free):
        raise InputError(
            f"{images:,} images need about {size / 1e9:,.1f} GB in {folder.address}, which has "
            f"{free / 1e9:,.1f} GB free: {remedy}make room, or use another disk"
        )


def _count_patches(run: Run, images: Sequence[ImageFile]) -> Iterator[int]:
    """From headers alone: decoding a bad file could crash the driver."""
    longest_side = run.extractor.settings.longest_side
    for image in images[:: 1 + len(images) // _IMAGES_MEASURED]:
        with suppress(UnreadableImageError, OSError, MemoryError):
            size = fitted_size_of(read_bytes(image.address), longest_side)
            yield run.extractor.count_patches(*size)
