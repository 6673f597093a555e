"""How much a job will store, and whether its disk has room for that."""

import math
import shutil
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from bowdist.corpus.decode import fitted_size_of
from bowdist.corpus.reading import read_file
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError, UnreadableImageError
from bowdist.features.cues import CUES
from bowdist.features.patches import COLUMNS
from bowdist.pipeline.run import Run
from bowdist.pipeline.samples import MOSTLY_SAMPLE
from bowdist.pipeline.sizes import vector_bytes
from bowdist.recipes.recipe import Recipe
from bowdist.search import thumbnails
from bowdist.storage.folder import Folder

_IMAGES_MEASURED = 32
_SETS_OF_RESULTS = 2  # A fold may need vectors of its own.

type Cues = Mapping[str, tuple[str, ...]]  # by feature set
type _Size = tuple[int, int]


def free_bytes(folder: Folder) -> float:
    """Return the room on a folder's disk. An object store does not say."""
    if folder.is_remote:
        return math.inf
    nearest = next(filter(Path.exists, (path := Path(folder.address), *path.parents)))
    return shutil.disk_usage(nearest).free


def check_room(folder: Folder, bytes_each: float, images: Sized) -> None:
    """Refuse to store more than there is room for."""
    if (size := bytes_each * len(images)) > (free := free_bytes(folder)):
        raise InputError(
            f"{len(images):,} images need about {size / 1e9:,.1f} GB in {folder.address}, "
            f"which has {free / 1e9:,.1f} GB free: make room, or use another disk"
        )


def check_disk(run: Run, cues: Cues, new: ImageTable) -> None:
    """Refuse a run whose results for the new images would not fit, before it stores any."""
    classes, folder = len(new.classes), run.cache.folder
    if len(new) * sum(_stored_bytes(run, cues, _largest(run), classes)) > free_bytes(folder):
        check_room(folder, sum(_stored_bytes(run, cues, _sizes_of(run, new), classes)), new)


def fit_to_disk(run: Run, images: ImageTable) -> Run:
    """Do without storing descriptors where they might take the room that the results need."""
    own, free = run.descriptors, free_bytes(run.cache.folder)
    kept = len(images) if own.keeps == "all" else min(len(images), MOSTLY_SAMPLE)

    def needed(sizes: Sequence[_Size]) -> float:
        descriptors, results = _stored_bytes(run, own.stored_cues, sizes, len(images.classes))
        return kept * descriptors + _SETS_OF_RESULTS * len(images) * results

    if own.keeps == "none" or needed(_largest(run)) <= free:
        return run
    if needed(_sizes_of(run, images.usable)) - sum(own.store.folder.sizes().values()) <= free:
        return run
    run.cluster.reporter.note(
        f"with {free / 1e9:,.1f} GB free in {run.cache.folder.address}, no further descriptors "
        "are stored: they are computed again where needed, and the model is the same"
    )
    return replace(run, descriptors=replace(own, keeps="none"))


def word_bytes(recipe: Recipe, features: str) -> int:
    """Count the bytes of the words of one patch of a feature set."""
    specs = (recipe.codebooks[name] for name in recipe.counted_codebooks)
    return 2 * sum(it.trees or 1 for it in specs if it.features == features)


def _largest(run: Run) -> list[_Size]:
    """The largest possible image settles it for most runs, with no file read."""
    return [(run.descriptors.extractor.main.longest_side,) * 2]


def _sizes_of(run: Run, images: ImageTable) -> list[_Size]:
    """Return some images' sizes, from headers alone: decoding a bad file could crash the driver."""
    sizes, longest_side = [], run.descriptors.extractor.main.longest_side
    for file in images[:: 1 + len(images) // _IMAGES_MEASURED]:
        with suppress(UnreadableImageError, OSError, MemoryError):
            sizes.append(fitted_size_of(read_file(file), longest_side))
    return sizes


def _stored_bytes(
    run: Run, cues: Cues, sizes: Sequence[_Size], classes: int
) -> tuple[float, float]:
    """Estimate, for an image of such sizes, its descriptors and all its other results."""
    if not sizes:
        return 0, 0
    sets, recipe = run.descriptors.extractor.sets, run.recipe
    patches = {name: fmean(sets[name].count_patches(*it) for it in sizes) for name in cues}
    descriptors = sum(count * CUES[cue].width for k, count in patches.items() for cue in cues[k])
    words = sum(count * (COLUMNS + word_bytes(recipe, k)) for k, count in patches.items())
    vector = vector_bytes(recipe.blocks(classes), max(patches.values()), run.float_bytes)
    return descriptors, thumbnails.SIDE**2 + vector + (0 if run.is_large else words)
