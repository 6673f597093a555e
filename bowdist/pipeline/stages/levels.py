"""Stage: the range of values that training images of more than 8 bits really use."""

from contextlib import suppress
from functools import partial

import numpy as np

from bowdist.corpus.decode import extremes_of
from bowdist.corpus.deep import is_deep
from bowdist.corpus.levels import levels_for
from bowdist.corpus.listing import hash_text
from bowdist.corpus.reading import fetching, read_file
from bowdist.corpus.table import ImageTable
from bowdist.errors import UnreadableImageError
from bowdist.features.feature_set import Decoding, Levels, NumberKind
from bowdist.recipes.recipe import Recipe
from bowdist.runtime.cluster import Cluster

_SAMPLE, _SAMPLE_BYTES, _FEWEST = 64, 2**29, 4
_ALWAYS_SHALLOW = ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".gif", ".bmp", ".avif", ".heic"
_FILES_PER_TASK = 4


def with_levels(cluster: Cluster, recipe: Recipe, images: ImageTable) -> Recipe:
    """Add to `features.levels` each kind of number that a sample has and the user left open."""
    decoding, found = recipe.features.decoding, dict[NumberKind, tuple[float, float]]()
    tasks = _deep_sample(images).partitions(_FILES_PER_TASK) if decoding.decoder > 1 else ()
    # The workers decode, since a bad file may crash a decoder.
    for part in cluster.map(partial(measure, decoding), tasks, rescue=lambda _: []):
        for kind, (least, greatest) in (it for own in part for it in own.items()):
            low, high = found.get(kind, (least, greatest))
            found[kind] = min(low, least), max(high, greatest)
    levels = {k: (float(low), float(high)) for k, (low, high) in sorted(levels_for(found).items())}
    features = recipe.features.model_copy(update={"levels": levels | recipe.features.levels})
    for kind, (black, white) in features.levels.items():
        cluster.reporter.note(f"levels       {kind} values from {black:g} to {white:g}")
    return recipe.model_copy(update={"features": features})


def measure(decoding: Decoding, files: ImageTable) -> list[Levels]:
    found = []
    for file in files:
        with suppress(UnreadableImageError, OSError, MemoryError):  # It will be skipped.
            found.append(extremes_of(read_file(file), decoding))
    return found


def _deep_sample(images: ImageTable) -> ImageTable:
    """Draw by the files' names, so that a corpus that grows keeps most of its sample."""
    keys = images.texts("key")
    ranks = np.fromiter(
        (0 if it.lower().endswith(_ALWAYS_SHALLOW) else hash_text(it) for it in keys), np.uint64
    )
    ranks[images.has("split", "test") | ~images.has("fault", "")] = 0
    sample = images[np.argsort(ranks)[::-1][: min(_SAMPLE, np.count_nonzero(ranks))]]
    sample = sample[: max(_FEWEST, np.searchsorted(sample.column("size").cumsum(), _SAMPLE_BYTES))]
    rows = []
    with fetching(sample) as fetch:
        for row, file in enumerate(sample):
            with suppress(UnreadableImageError, OSError, MemoryError):
                rows += [row] * is_deep(fetch(file))
    return sample[np.array(rows, int)]
