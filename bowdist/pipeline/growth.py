"""What a large run with `--keep-codebook` takes from the one before, besides the codebooks.

Its work then follows what was added to the corpus, and not all that is there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bowdist.corpus.lookup import is_in
from bowdist.corpus.table import ImageTable
from bowdist.encoding.encoder import Encoder
from bowdist.pipeline.run import Run
from bowdist.store.cache import Kind
from bowdist.store.keys import key_of


def build_on_last[Value](
    run: Run, kind: Kind, series: Any, key: str, compute: Callable[[Value | None], Value]
) -> Value:
    """Return the cached value of a key, or compute it, perhaps from the last one of its series."""
    cache, last = run.cache, _last_key(run, kind, series)
    value: Value | None = cache.load(kind, key)
    if value is None and last and run.kept:
        # Under a key of its own, since no other run's result may depend on this history.
        value = cache.load(kind, key := key_of("continued", key))
    if value is None:
        cache.save(
            kind, key, value := compute(cache.load(kind, last) if last and run.kept else None)
        )
    if run.is_large and last != key:
        cache.save(kind, _pointer(series), key)
    return value


def spare_last(run: Run, kind: Kind, series: Any) -> None:
    """Keep pruning from a series' last value, which this run had no need of."""
    if last := _last_key(run, kind, series):
        run.cache.note_use(kind, last)


def _last_key(run: Run, kind: Kind, series: Any) -> str | None:
    return run.cache.load(kind, _pointer(series)) if run.is_large else None


def _pointer(series: Any) -> str:
    return key_of("last", series)


def kept_encoder(run: Run, images: ImageTable) -> tuple[ImageTable, Encoder] | None:
    """Return the kept model's encoder if it still serves, and a fold that it never saw.

    That is the model's own fold, and the usual share of the groups that are new.
    """
    kept, recipe, is_training = run.kept, run.recipe, images.has("split", "train")
    if not run.is_large or not kept or kept.held_out_hashes is None:
        return None
    settings = [(it.encoding, it.compression) for it in (recipe, kept.recipe)]
    if kept.classes != images.classes or settings[0] != settings[1]:
        return None
    groups, hashes = images.column("group"), images.column("hash")
    was_out, was_in = (
        is_in(groups, groups[is_in(hashes, it)])
        for it in (kept.held_out_hashes, kept.training_hashes)
    )
    is_out = is_training & (was_out | ((images.column("fold") == 0) & ~was_in))
    dealt, left = (
        (images.column("fold") == 0).sum(),
        np.bincount(images.labels, is_training & ~is_out),
    )
    if not (dealt / 2 <= is_out.sum() <= 2 * dealt and left.all()):
        return None
    return images.with_columns({"fold": is_out.astype(np.int8) - 1}), kept.encoder
