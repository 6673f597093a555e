"""Stage: the first read of each file, which gives its thumbnail and its patches.

Storing a descriptor costs about as much as computing it. So unless the user asks for all, only
those are stored that are read many times, or that are slow to come by.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import batched
from statistics import fmean

import numpy as np

from bowdist.arrays import Array
from bowdist.corpus.decode import fitted_size_of, header_of
from bowdist.corpus.reading import decoder_key, read_file
from bowdist.corpus.table import ImageTable
from bowdist.errors import UnreadableImageError
from bowdist.features.cues import CUES
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import Picture
from bowdist.features.patches import COLUMNS, FRAMES, POSITIONS, VECTOR, Patches
from bowdist.pipeline.run import (
    HEADER,
    SIGNATURES,
    THUMBNAIL,
    Descriptors,
    Keeping,
    Run,
    array_name,
)
from bowdist.pipeline.samples import CODEBOOK_SAMPLE
from bowdist.pipeline.sizes import check_room, free_bytes, vector_bytes, word_bytes
from bowdist.runtime.mapping import map_partitions
from bowdist.runtime.step import Step
from bowdist.search import thumbnails
from bowdist.store.cache import Cache
from bowdist.store.shards import Rows, Store

_WHOLES = {THUMBNAIL: thumbnails.VERSION, SIGNATURES: thumbnails.VERSION, HEADER: 1}  # by version
_THUMBNAILS_AT_ONCE = 16
_IMAGES_MEASURED = 32
_SETS_OF_RESULTS = 2  # A fold may need vectors of its own.
_SLOW_FILE = 2**18  # bytes, which take longer to decode than their descriptors do to store
_MOSTLY_SAMPLE = 2.5 * CODEBOOK_SAMPLE  # images, of which to read the sample again saves nothing

type Cues = Mapping[str, tuple[str, ...]]  # by feature set
type Described = Mapping[str, Patches]  # one image, by feature set
# Passes each image on, with its rows of further stores.
type Encode = Callable[[Iterable[Described]], Iterable[tuple[Described, dict[Store, Rows]]]]


def choose_keeping(wish: bool | None, extractor: Extractor, images: ImageTable) -> Keeping:
    if wish is not None:
        return "all" if wish else "none"
    is_slow = extractor.graphs or any(it.has_frames for it in extractor.sets.values())
    return "all" if is_slow or images.column("size").mean() > _SLOW_FILE else "sample"


def fit_to_disk(run: Run, images: ImageTable) -> Run:
    """Do without storing descriptors where they might take the room that the results need."""
    own, free = run.descriptors, free_bytes(run.cache.folder)
    kept = len(images) if own.keeps == "all" else min(len(images), _MOSTLY_SAMPLE)

    def fits(sizes: Sequence[tuple[int, int]]) -> bool:
        descriptors, results = _stored_bytes(run, own.stored_cues, sizes, len(images.classes))
        return kept * descriptors + _SETS_OF_RESULTS * len(images) * results <= free

    # The largest possible image settles it for most runs, with no file read.
    largest = (own.extractor.main.longest_side,) * 2
    if own.keeps == "none" or fits([largest]) or fits(_sizes_of(run, images.usable)):
        return run
    run.cluster.reporter.note(
        f"with {free / 1e9:,.1f} GB free in {run.cache.folder.address}, no further descriptors "
        "are stored: they are computed again where needed, and the model is the same"
    )
    return replace(run, descriptors=replace(own, keeps="none"))


def open_descriptors(cache: Cache, extractor: Extractor, cues: Cues, keeps: Keeping) -> Descriptors:
    """Find the stores of an extractor's patches. `cues` are those to be stored."""
    inputs = decoder_key(), {name: extractor.geometry(name) for name in extractor.cues}
    arrays, dimensions = _layout(extractor, {})
    patches = cache.store("patches", inputs, arrays | _WHOLES, dimensions)
    store = cache.store("descriptors", inputs, *_layout(extractor, cues))
    return Descriptors(extractor, patches, store, keeps)


def describe(
    run: Run, images: ImageTable, encode: Encode | None = None, encoded: Sequence[Store] = ()
) -> ImageTable:
    """Read the files that are new. With `encode`, go on to fill the stores `encoded` at once."""
    descriptors, extractor = run.descriptors, run.descriptors.extractor
    is_sample = not encode and len(images) <= _MOSTLY_SAMPLE
    keeps = descriptors.keeps == "all" or (descriptors.keeps == "sample" and is_sample)
    cues = descriptors.stored_cues if keeps else dict.fromkeys(extractor.cues, ())
    needed = replace(extractor, cues=extractor.cues if encode and not keeps else cues)
    compute = partial(_describe, replace(descriptors, extractor=needed), keeps, encode)
    extras = descriptors.store, *encoded
    step = Step(compute, [descriptors.patches], extractor.decoding, extras=extras)
    images = map_partitions(run, step, images, check=partial(_check_disk, run, cues))
    return keep_descriptors(run, images) if descriptors.keeps == "all" else images


def keep_descriptors(run: Run, images: ImageTable, where: Array | None = None) -> ImageTable:
    """Store the descriptors of images that have been read before, unless the run keeps none."""
    descriptors, cues = run.descriptors, run.descriptors.stored_cues
    if descriptors.keeps == "none" or not any(cues.values()):
        return images
    step = Step(partial(_describe_again, descriptors), [descriptors.store])
    check = partial(_check_disk, run, cues)
    return map_partitions(
        run, step, images, where=where, following=descriptors.patches, check=check
    )


def _layout(extractor: Extractor, cues: Cues) -> tuple[dict[str, int], dict[str, str]]:
    """Return the versions of the patches' arrays, and the dimensions of the ragged ones."""
    arrays, dimensions = dict[str, int](), dict[str, str]()
    for name in extractor.cues:
        own = extractor.sets[name]
        by_patch = {POSITIONS: 1, **({FRAMES: 1} if own.has_frames else {})}
        by_patch |= {cue: CUES[cue].version for cue in cues.get(name, ())}
        dimensions |= {array_name(name, it): array_name(name, "patch") for it in by_patch}
        arrays |= {array_name(name, it): version for it, version in by_patch.items()}
        arrays |= {array_name(name, VECTOR): 1} if own.vector_width else {}
    return arrays, dimensions


def _describe(
    descriptors: Descriptors, keeps: bool, encode: Encode | None, pictures: Iterator[Picture]
) -> Iterator[dict[Store, Rows]]:
    noted = deque[tuple[thumbnails.Miniature, tuple[int, int, int]]]()

    def noting(picture: Picture) -> Picture:
        noted.append((thumbnails.Miniature.of(picture.rgb), header_of(picture.file)))
        return picture

    described = descriptors.extractor.describe(map(noting, pictures))
    encoded = encode(described) if encode else ((it, dict[Store, Rows]()) for it in described)
    results = (_rows_by_store(descriptors, keeps, it) | further for it, further in encoded)
    for batch in batched(results, _THUMBNAILS_AT_ONCE, strict=False):
        miniatures, headers = zip(*(noted.popleft() for _ in batch), strict=True)
        wholes: list[Array] = [*thumbnails.summarise(miniatures), np.array(headers, np.uint32)]
        for at, result in enumerate(batch):
            own = {name: it[at : at + 1] for name, it in zip(_WHOLES, wholes, strict=True)}
            yield result | {descriptors.patches: {**result[descriptors.patches], **own}}


def _rows_by_store(descriptors: Descriptors, keeps: bool, patches: Described) -> dict[Store, Rows]:
    rows, stores = descriptors.rows_of(patches), (descriptors.patches, descriptors.store)
    return {it: {k: rows[k] for k in rows if k in it.arrays} for it in stores[: 1 + keeps]}


def _describe_again(descriptors: Descriptors, images: ImageTable) -> Iterator[dict[Store, Rows]]:
    for patches in descriptors.read(images, descriptors.stored_cues):
        yield {descriptors.store: descriptors.rows_of(patches)}


def _check_disk(run: Run, cues: Cues, new: ImageTable) -> None:
    """Refuse a run whose results for the new images would not fit, before it stores any."""
    if not run.cache.folder.is_remote:
        each = _stored_bytes(run, cues, _sizes_of(run, new), len(new.classes))
        check_room(run.cache.folder, sum(each), new)


def _sizes_of(run: Run, images: ImageTable) -> list[tuple[int, int]]:
    """Return some images' sizes, from headers alone: decoding a bad file could crash the driver."""
    sizes, longest_side = [], run.descriptors.extractor.main.longest_side
    for file in images[:: 1 + len(images) // _IMAGES_MEASURED]:
        with suppress(UnreadableImageError, OSError, MemoryError):
            sizes.append(fitted_size_of(read_file(file), longest_side))
    return sizes


def _stored_bytes(
    run: Run, cues: Cues, sizes: Sequence[tuple[int, int]], classes: int
) -> tuple[float, float]:
    """Estimate, for an image of such sizes, its descriptors and all its other results."""
    if not sizes:
        return 0, 0
    sets = run.descriptors.extractor.sets
    patches = {name: fmean(sets[name].count_patches(*it) for it in sizes) for name in cues}
    descriptors = sum(count * CUES[cue].width for k, count in patches.items() for cue in cues[k])
    results = sum(count * (COLUMNS + word_bytes(run.recipe, k)) for k, count in patches.items())
    results += vector_bytes(run.recipe.blocks(classes), max(patches.values()))
    return descriptors, results + thumbnails.SIDE**2
