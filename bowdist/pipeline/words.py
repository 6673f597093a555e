"""Stage: the word of every patch of the corpus, in each codebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bowdist.codebook.nearest import Codebook
from bowdist.codebook.vocabulary import Vocabulary
from bowdist.pipeline.codebooks import CENTRES
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import WORDS, Shard
from bowdist.store.entry import Entry
from bowdist.store.folder import Folder

_ROWS_AT_ONCE = 8192  # whose joined cues stay in the CPU's cache


@dataclass(frozen=True)
class Quantiser:
    vocabulary: Vocabulary
    codebook: Codebook
    folder: Folder


def assign_words(
    run: Run, shards: Sequence[Shard], codebooks: Mapping[str, Entry]
) -> dict[str, Folder]:
    """Returns the folder of each codebook's words."""
    folders = {name: run.cache / "words" / entry.fingerprint for name, entry in codebooks.items()}
    by_entry = {shard.entry: shard for shard in shards}
    pending = {
        entry: by_entry[entry]
        for folder in folders.values()
        for entry in run.pending({it: shard.words_in(folder) for it, shard in by_entry.items()})
    }
    if pending:
        loaded = run.cluster.submit(load_quantisers, run.recipe.vocabularies, codebooks, folders)
        run.cluster.map(quantise_shard, list(pending.values()), loaded)
    return folders


def load_quantisers(
    vocabularies: Mapping[str, Vocabulary],
    codebooks: Mapping[str, Entry],
    folders: Mapping[str, Folder],
) -> list[Quantiser]:
    return [
        Quantiser(vocabulary, Codebook(codebooks[name].read(CENTRES)), folders[name])
        for name, vocabulary in vocabularies.items()
    ]


def quantise_shard(shard: Shard, quantisers: Sequence[Quantiser]) -> None:
    pending = [it for it in quantisers if not shard.words_in(it.folder).is_complete()]
    cues = {cue for it in pending for cue in it.vocabulary.cues}
    descriptors = {cue: shard.entry.read(cue) for cue in cues}
    for it in pending:
        words = [
            it.vocabulary.quantise(
                {cue: rows[start : start + _ROWS_AT_ONCE] for cue, rows in descriptors.items()},
                it.codebook,
            )
            for start in range(0, max(map(len, descriptors.values())), _ROWS_AT_ONCE)
        ]
        shard.words_in(it.folder).write({WORDS: np.concatenate(words)})
