"""Stage: discriminative colors and DITC, from class sums reduced across the workers.

Both learn from labels, so an image that took part scores far better than a new one. Each fold that
the classifier holds out therefore gets an encoder of its own, fitted without it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from bowdist.classify.validation import hold_out
from bowdist.encoding.class_sums import ClassSums
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.pooling import Pooling
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import Group, ShardSet, deal
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.ditc import Ditc
from bowdist.store.entry import Entry
from bowdist.store.folder import Folder

_NO_FOLD = -1
_SHARDS_PER_TASK = 8

# The sums of the images in each held-out fold, and of those in none.
FoldSums = dict[int, ClassSums]


@dataclass(frozen=True)
class StoredEncoder:
    encoding: AnyEncoding
    weights: PatchWeights
    poolings: tuple[Entry, ...]

    @property
    def fingerprints(self) -> list[str]:
        return [entry.fingerprint for entry in self.poolings]

    def load(self) -> Encoder:
        return Encoder(self.encoding, self.weights, tuple(it.load(Pooling) for it in self.poolings))


@dataclass(frozen=True)
class Encoders:
    final: StoredEncoder
    by_fold: tuple[StoredEncoder, ...]  # none, if the encoder does not use labels


def fit_encoders(
    run: Run, training: ShardSet, words: Mapping[str, Folder], weights: PatchWeights
) -> Encoders:
    recipe, encoding = run.recipe, run.recipe.encoding
    masks = hold_out(training.labels, training.lots(run.seed)) if recipe.encoder_uses_labels else []

    def entry(name: str, left_out: int | None) -> Entry:
        sources = {it: words[it].name for it in {name, *encoding.context_codebooks}}
        settings = encoding.model_dump(exclude={"codebooks"}), recipe.reduction, weights
        learned = (training.labelled_fingerprint, run.seed, left_out) if masks else None
        return run.entry("encoders", name, sources, settings, learned)

    fits = [None, *range(len(masks))]
    entries = {(name, fit): entry(name, fit) for name in encoding.codebooks for fit in fits}
    pending = run.pending(entries)
    if not masks:
        for (name, _), stored in pending.items():
            stored.save(_fixed_pooling(recipe, name))
    elif pending:
        folds = np.select(masks, range(len(masks)), _NO_FOLD)
        _fit_on_workers(run, training, words, weights, folds.tolist(), pending)
    final, *by_fold = (
        StoredEncoder(encoding, weights, tuple(entries[name, fit] for name in encoding.codebooks))
        for fit in fits
    )
    return Encoders(final, tuple(by_fold))


def _fixed_pooling(recipe: Recipe, name: str) -> Pooling:
    contexts, _ = recipe.encoding.shape(recipe.words, 0)
    membership = recipe.encoding.membership(np.empty((0, contexts)))
    return Pooling.uncompressed(membership.astype(np.float32), recipe.words[name])


def _fit_on_workers(
    run: Run,
    training: ShardSet,
    words: Mapping[str, Folder],
    weights: PatchWeights,
    folds: Sequence[int],
    pending: Mapping[tuple[str, int | None], Entry],
) -> None:
    cluster, classes = run.cluster, len(training.classes)
    keys = (image.key for image in training.images)
    roles = dict(zip(keys, zip(folds, training.labels.tolist(), strict=True), strict=True))
    hands = max(len(cluster.slots()), len(training.shards) // _SHARDS_PER_TASK)
    fitted = []
    for name in dict.fromkeys(name for name, _ in pending):
        sums = []
        for group in deal(training.shards, hands):
            own = [roles[image.key] for shard in group.shards for image in shard.images]
            arguments = own, words, run.recipe, weights, name, classes
            sums.append(cluster.submit(sum_group, group, *arguments))
        while len(sums) > 1:
            sums = [cluster.submit(merge_sums, sums[at : at + 4]) for at in range(0, len(sums), 4)]
        fitted += [
            cluster.submit(fit_pooling, sums[0], left_out, run.recipe, entry)
            for (codebook, left_out), entry in pending.items()
            if codebook == name
        ]
    cluster.collect(fitted, [1] * len(fitted), "fits")


def sum_group(
    group: Group,
    roles: Sequence[tuple[int, int]],
    words: Mapping[str, Folder],
    recipe: Recipe,
    weights: PatchWeights,
    name: str,
    classes: int,
) -> FoldSums:
    """`roles` holds each image's fold and class."""
    encoding = recipe.encoding
    needed = {it: words[it] for it in {name, *encoding.context_codebooks}}
    bags = [bag for shard in group.shards for bag in shard.bags(needed)]
    contexts, _ = encoding.shape(recipe.words, classes)
    return {
        fold: ClassSums.of_images(
            (
                (label, bag.words[name], encoding.contexts(bag), weights(bag.positions))
                for bag, (own_fold, label) in zip(bags, roles, strict=True)
                if own_fold == fold
            ),
            classes=classes,
            words=recipe.words[name],
            contexts=contexts,
        )
        for fold in {fold for fold, _ in roles}
    }


def merge_sums(parts: Sequence[FoldSums]) -> FoldSums:
    folds = {fold for part in parts for fold in part}
    return {fold: reduce(add, (part[fold] for part in parts if fold in part)) for fold in folds}


def fit_pooling(by_fold: FoldSums, left_out: int | None, recipe: Recipe, entry: Entry) -> None:
    sums = reduce(add, (sums for fold, sums in by_fold.items() if fold != left_out))
    membership = recipe.encoding.membership(sums.by_context()).astype(np.float32)
    if isinstance(recipe.reduction, Ditc):
        clustering = recipe.reduction.cluster(sums.by_bin(membership))
        targets = clustering.clusters.reshape(sums.words, -1)
        entry.save(Pooling(membership, targets, clustering.size), losses=clustering.losses)
    else:
        entry.save(Pooling.uncompressed(membership, sums.words))
