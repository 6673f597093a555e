"""Stage: the words of every patch of the corpus, in each codebook."""

from collections.abc import Mapping, Sequence

import numpy as np

from bowdist.codebook.vocabulary import Quantiser
from bowdist.pipeline.codebooks import load_quantisers
from bowdist.pipeline.extraction import Described
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import WORDS, Shard, Unquantised, Words, read_patches
from bowdist.store.entry import Entry
from bowdist.store.folder import Folder

_ROWS_AT_ONCE = 4096  # whose joined cues stay in the CPU's cache


def assign_words(
    run: Run, described: Described, codebooks: Sequence[Mapping[str, Entry]]
) -> list[Words]:
    """The words for each fit's codebooks. Those of a fold are needed only for training images."""
    return [
        _assign(run, described.training.shards if fit else described.shards, entries)
        for fit, entries in enumerate(codebooks)
    ]


def _assign(run: Run, shards: Sequence[Shard], codebooks: Mapping[str, Entry]) -> Words:
    vocabularies = run.recipe.vocabularies
    counted = {name: it for name, it in codebooks.items() if not vocabularies[name].residuals}
    words = {name: run.cache / "words" / entry.fingerprint for name, entry in counted.items()}
    by_entry = {shard.entry: shard for shard in shards}
    pending = {
        entry: by_entry[entry]
        for folder in words.values()
        for entry in run.pending({it: shard.words_in(folder) for it, shard in by_entry.items()})
    }
    if pending:
        quantisers = run.cluster.submit(load_quantisers, counted)
        run.cluster.map(quantise_shard, list(pending.values()), quantisers, words)
    return {
        name: words.get(name) or Unquantised(vocabularies[name], it)
        for name, it in codebooks.items()
    }


def quantise_shard(
    shard: Shard, quantisers: Mapping[str, Quantiser], words: Mapping[str, Folder]
) -> None:
    entries = {name: shard.words_in(folder) for name, folder in words.items()}
    pending = [name for name, entry in entries.items() if not entry.is_complete()]
    cues = {cue for name in pending for cue in quantisers[name].vocabulary.cues}
    patches = read_patches(shard.entry, cues)
    pieces = [patches[at : at + _ROWS_AT_ONCE] for at in range(0, len(patches), _ROWS_AT_ONCE)]
    for name in pending:
        entries[name].write({WORDS: np.concatenate([quantisers[name].words(it) for it in pieces])})
