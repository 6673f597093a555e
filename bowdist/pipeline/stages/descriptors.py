"""Stage: each image's thumbnail, and its patches with their descriptors or only their positions."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import tee
from statistics import fmean

import numpy as np

from bowdist.corpus.decode import fitted_size_of, header_of
from bowdist.corpus.reading import decoder_key, read_file
from bowdist.corpus.table import ImageTable
from bowdist.errors import UnreadableImageError
from bowdist.features.cues import CUES
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import Picture
from bowdist.features.patches import COLUMNS, FRAMES, POSITIONS, VECTOR
from bowdist.pipeline.run import HEADER, SIGNATURES, THUMBNAIL, Descriptors, Run, array_name
from bowdist.pipeline.sizes import check_room, vector_bytes, word_bytes
from bowdist.runtime.mapping import map_partitions
from bowdist.runtime.step import Step
from bowdist.search import thumbnails
from bowdist.store.cache import Cache
from bowdist.store.shards import Rows, Store

_IMAGES_MEASURED = 32

type Cues = Mapping[str, tuple[str, ...]]  # by feature set


def open_descriptors(cache: Cache, extractor: Extractor, cues: Cues) -> Descriptors:
    """Find the store of an extractor's patches. `cues` are those to be stored."""
    arrays = {THUMBNAIL: thumbnails.VERSION, SIGNATURES: thumbnails.VERSION, HEADER: 1}
    dimensions: dict[str, str] = {}
    for name in extractor.cues:
        own = extractor.sets[name]
        by_patch = {POSITIONS: 1, **({FRAMES: 1} if own.has_frames else {})}
        by_patch |= {cue: CUES[cue].version for cue in cues.get(name, ())}
        dimensions |= {array_name(name, it): array_name(name, "patch") for it in by_patch}
        arrays |= {array_name(name, it): version for it, version in by_patch.items()}
        arrays |= {array_name(name, VECTOR): 1} if own.vector_width else {}
    inputs = decoder_key(), {name: extractor.geometry(name) for name in extractor.cues}
    return Descriptors(extractor, cache.store("descriptors", inputs, arrays, dimensions))


def describe(run: Run, images: ImageTable) -> ImageTable:
    extractor, store = run.descriptors.extractor, run.descriptors.store
    cues = {
        k: tuple(it for it in CUES if array_name(k, it) in store.arrays) for k in extractor.cues
    }
    stored = replace(run.descriptors, extractor=replace(extractor, cues=cues))
    step = Step(partial(_describe, stored), [store], extractor.decoding)
    return map_partitions(run, step, images, check=partial(_check_disk, run, cues))


def _describe(descriptors: Descriptors, pictures: Iterator[Picture]) -> Iterator[dict[Store, Rows]]:
    pictures, again = tee(pictures)
    for patches, picture in zip(descriptors.extractor.describe(pictures), again, strict=True):
        thumbnail, signatures = thumbnails.summarise(picture.rgb)
        whole: Rows = {
            THUMBNAIL: thumbnail.reshape(1, -1),
            SIGNATURES: signatures[None],
            HEADER: np.array([header_of(picture.file)], np.uint32),
        }
        yield {descriptors.store: {**descriptors.rows_of(patches), **whole}}


def _check_disk(run: Run, cues: Cues, new: ImageTable) -> None:
    """Refuse a run whose results for the new images would not fit, before it stores any."""
    extractor, sizes = run.descriptors.extractor, []
    for file in new[:: 1 + len(new) // _IMAGES_MEASURED] if not run.cache.folder.is_remote else ():
        with suppress(UnreadableImageError, OSError, MemoryError):
            # From headers alone: decoding a bad file could crash the driver.
            sizes.append(fitted_size_of(read_file(file), extractor.main.longest_side))
    if not sizes:
        return
    patches = {k: fmean(extractor.sets[k].count_patches(*it) for it in sizes) for k in cues}
    descriptors = sum(count * CUES[cue].width for k, count in patches.items() for cue in cues[k])
    rest = sum(count * (COLUMNS + word_bytes(run.recipe, k)) for k, count in patches.items())
    rest += vector_bytes(run.recipe.blocks(len(new.classes)), max(patches.values()))
    rest += thumbnails.SIDE**2
    remedy = f"--no-store-descriptors needs {len(new) * rest / 1e9:,.1f} GB; or "
    check_room(run.cache.folder, descriptors + rest, new, remedy if descriptors else "")
