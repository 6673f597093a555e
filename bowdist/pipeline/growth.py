"""What a large run with `--keep-codebook` takes from the one before, besides the codebooks.

Its work then follows what was added to the corpus, and not all that is there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bowdist.corpus.table import ImageTable
from bowdist.encoding.encoder import Encoder
from bowdist.pipeline.run import Run
from bowdist.store.cache import Kind
from bowdist.store.keys import key_of


def build_on_last[Value](
    run: Run, kind: Kind, series: Any, key: str, compute: Callable[[Value | None], Value]
) -> Value:
    """Return the cached value of a key, or compute it, perhaps from the last one of its series."""
    cache, pointer = run.cache, key_of("last", series)
    last = cache.load(kind, pointer) if run.is_large else None
    value: Value | None = cache.load(kind, key)
    if value is None and last and run.kept:
        # Under a key of its own, since no other run's result may depend on this history.
        value = cache.load(kind, key := key_of("continued", key))
    if value is None:
        cache.save(
            kind, key, value := compute(cache.load(kind, last) if last and run.kept else None)
        )
    if run.is_large and last != key:
        cache.save(kind, pointer, key)
    return value


def kept_encoder(run: Run, images: ImageTable) -> tuple[ImageTable, Encoder] | None:
    """Return an encoder that learned from labels and still serves, and a fold that it never saw."""
    kept, recipe = run.kept, run.recipe
    if not run.is_large or not kept or kept.encoder_hashes is None:
        return None
    settings = [(it.encoding, it.compression) for it in (recipe, kept.recipe)]
    if kept.classes != images.classes or settings[0] != settings[1]:
        return None
    groups, folds = images.column("group"), images.column("fold")
    is_seen = np.isin(groups, groups[np.isin(images.column("hash"), kept.encoder_hashes)])
    if is_seen[folds == 0].mean() > 0.5:
        return None
    return images.with_columns({"fold": np.where(is_seen, np.int8(-1), folds)}), kept.encoder
