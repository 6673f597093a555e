"""Refusing a run whose results would not fit on the disk, before it stores any."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from statistics import fmean

from bowdist.corpus.decode import fitted_size_of
from bowdist.corpus.images import ImageFile
from bowdist.corpus.storage import read_bytes
from bowdist.errors import InputError, UnreadableImageError
from bowdist.features.cues import CUES
from bowdist.features.patches import COLUMNS
from bowdist.pipeline.run import Run
from bowdist.pipeline.sizes import vector_bytes

_IMAGES_MEASURED = 32


def check_disk(run: Run, new: Sequence[ImageFile], cues: Collection[str], classes: int) -> None:
    """`cues` are those to be stored. An object store does not say how much room it has."""
    folder = run.cache.folder
    if folder.is_remote or not (counts := list(_count_patches(run, new))):
        return
    patches = fmean(counts)
    descriptors = len(new) * patches * sum(CUES[cue].width for cue in cues)
    votes = sum(it.trees or 1 for it in run.recipe.vocabularies.values() if not it.residuals)
    rest = len(new) * (patches * (COLUMNS + 2 * votes) + vector_bytes(run.recipe, classes, patches))
    free = shutil.disk_usage(folder.address).free
    if descriptors + rest > free:
        fewer = f"--no-store-descriptors needs {rest / 1e9:,.1f} GB; or " * (rest < free)
        raise InputError(
            f"{len(new):,} images need about {(descriptors + rest) / 1e9:,.1f} GB in "
            f"{folder.address}, which has {free / 1e9:,.1f} GB free: "
            f"{fewer}put --cache elsewhere, or make room with `bowdist prune`"
        )


def _count_patches(run: Run, images: Sequence[ImageFile]) -> Iterator[int]:
    """From headers alone: decoding a bad file could crash the driver."""
    longest_side = run.extractor.settings.longest_side
    for image in images[:: 1 + len(images) // _IMAGES_MEASURED]:
        with suppress(UnreadableImageError, OSError):
            size = fitted_size_of(read_bytes(image.address), longest_side)
            yield run.extractor.count_patches(*size)
