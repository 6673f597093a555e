"""Stage: the first read of each file, which gives its thumbnail and its patches.

Storing a descriptor costs about as much as computing it. So unless the user asks for all, only
those are stored that are read many times, or that are slow to come by.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched

import numpy as np

from bowdist.arrays import Array
from bowdist.corpus.decode import header_of
from bowdist.corpus.reading import decoder_key
from bowdist.corpus.table import ImageTable
from bowdist.features.cues import CUES
from bowdist.features.extractor import Extractor
from bowdist.features.feature_set import Picture
from bowdist.features.patches import FRAMES, POSITIONS, VECTOR, Patches
from bowdist.pipeline.disk import Cues, check_disk
from bowdist.pipeline.run import (
    HEADER,
    SIGNATURES,
    THUMBNAIL,
    Descriptors,
    Keeping,
    Run,
    array_name,
)
from bowdist.pipeline.samples import MOSTLY_SAMPLE
from bowdist.runtime.mapping import map_partitions
from bowdist.runtime.step import Step
from bowdist.search import thumbnails
from bowdist.store.cache import Cache
from bowdist.store.shards import Rows, Store

_WHOLES = {THUMBNAIL: thumbnails.VERSION, SIGNATURES: thumbnails.VERSION, HEADER: 1}  # by version
_THUMBNAILS_AT_ONCE = 16
_SLOW_FILE = 2**18  # bytes, which take longer to decode than their descriptors do to store

type Described = Mapping[str, Patches]  # one image, by feature set
# Passes each image on, with its rows of further stores.
type Encode = Callable[[Iterable[Described]], Iterable[tuple[Described, dict[Store, Rows]]]]


def choose_keeping(wish: bool | None, extractor: Extractor, images: ImageTable) -> Keeping:
    if wish is not None:
        return "all" if wish else "none"
    is_slow = extractor.graphs or any(it.has_frames for it in extractor.sets.values())
    return "all" if is_slow or images.column("size").mean() > _SLOW_FILE else "sample"


def open_descriptors(
    cache: Cache, extractor: Extractor, cues: Cues, keeps: Keeping, *, is_large: bool = False
) -> Descriptors:
    """Find the stores of an extractor's patches. `cues` are those to be stored."""
    inputs = decoder_key(), {name: extractor.geometry(name) for name in extractor.cues}
    # Arrays without columns, whose lengths the shards' records give.
    counts = {it: it for it in (array_name(name, "patch") for name in extractor.cues)}
    small = cache.store("thumbnails", inputs, _WHOLES | dict.fromkeys(counts, 1), counts)
    store = cache.store("descriptors", inputs, *_layout(extractor, cues))
    patches = store if is_large else cache.store("patches", inputs, *_layout(extractor, {}))
    return Descriptors(extractor, small, patches, store, keeps)


def describe(
    run: Run, images: ImageTable, encode: Encode | None = None, encoded: Sequence[Store] = ()
) -> ImageTable:
    """Read the files that are new. With `encode`, go on to fill the stores `encoded` at once."""
    descriptors, extractor = run.descriptors, run.descriptors.extractor
    is_sample = not encode and not run.is_large and len(images) <= MOSTLY_SAMPLE
    keeps = descriptors.keeps == "all" or (descriptors.keeps == "sample" and is_sample)
    cues = descriptors.stored_cues if keeps else dict.fromkeys(extractor.cues, ())
    needed = replace(extractor, cues=extractor.cues if encode and not keeps else cues)
    positions = [] if run.is_large else [descriptors.patches]
    filled = positions + [descriptors.store] * keeps
    compute = partial(_describe, replace(descriptors, extractor=needed), filled, encode)
    extras = descriptors.store, *encoded
    step = Step(compute, [descriptors.thumbnails, *positions], extractor.decoding, extras=extras)
    images = map_partitions(run, step, images, check=partial(check_disk, run, cues))
    return keep_descriptors(run, images) if descriptors.keeps == "all" else images


def keep_descriptors(run: Run, images: ImageTable, where: Array | None = None) -> ImageTable:
    """Store the descriptors of images that have been read before, unless the run keeps none."""
    descriptors, cues = run.descriptors, run.descriptors.stored_cues
    if descriptors.keeps == "none" or not (run.is_large or any(cues.values())):
        return images
    step = Step(partial(_describe_again, descriptors), [descriptors.store])
    check = partial(check_disk, run, cues)
    return map_partitions(
        run, step, images, where=where, following=descriptors.thumbnails, check=check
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
    descriptors: Descriptors,
    filled: Sequence[Store],
    encode: Encode | None,
    pictures: Iterator[Picture],
) -> Iterator[dict[Store, Rows]]:
    noted = deque[tuple[thumbnails.Miniature, tuple[int, int, int]]]()

    def noting(picture: Picture) -> Picture:
        noted.append((thumbnails.Miniature.of(picture.rgb), header_of(picture.file)))
        return picture

    results = _patches_of(descriptors, filled, encode, map(noting, pictures))
    for batch in batched(results, _THUMBNAILS_AT_ONCE, strict=False):
        miniatures, headers = zip(*(noted.popleft() for _ in batch), strict=True)
        wholes: list[Array] = [*thumbnails.summarise(miniatures), np.array(headers, np.uint32)]
        for at, (counts, result) in enumerate(batch):
            own = {name: it[at : at + 1] for name, it in zip(_WHOLES, wholes, strict=True)}
            own |= {array_name(k, "patch"): np.empty((it, 0), np.uint8) for k, it in counts.items()}
            yield result | {descriptors.thumbnails: own}


def _patches_of(
    descriptors: Descriptors,
    filled: Sequence[Store],
    encode: Encode | None,
    pictures: Iterator[Picture],
) -> Iterator[tuple[Mapping[str, int], dict[Store, Rows]]]:
    """Yield each picture's numbers of patches, and its rows of all stores but the thumbnails'."""
    if not filled and not encode:
        yield from ((descriptors.extractor.count(it), {}) for it in pictures)
        return
    described = descriptors.extractor.describe(pictures)
    for patches, further in encode(described) if encode else ((it, {}) for it in described):
        rows = descriptors.rows_of(patches)
        own: dict[Store, Rows] = {it: {k: rows[k] for k in it.arrays} for it in filled}
        yield {name: len(it) for name, it in patches.items()}, own | further


def _describe_again(descriptors: Descriptors, images: ImageTable) -> Iterator[dict[Store, Rows]]:
    for patches in descriptors.read(images, descriptors.stored_cues):
        yield {descriptors.store: descriptors.rows_of(patches)}
