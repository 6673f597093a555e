"""Stage: discriminative colors and DITC, from sums reduced across the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.codebook.learned import Codebook
from bowdist.codebook.mixture import Gaussians
from bowdist.encoding.base import Evidence
from bowdist.encoding.class_sums import ClassSums
from bowdist.encoding.encoder import Encoder
from bowdist.encoding.kinds import AnyEncoding
from bowdist.encoding.kinds.plain import Plain
from bowdist.encoding.pooling import AnyPooling, Pooling, uncompressed
from bowdist.encoding.residuals import ResidualPooling
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.shards.shard import Unquantised, Words
from bowdist.pipeline.shards.shard_set import Group, ShardSet, deal
from bowdist.pipeline.stages.run import Run
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.ditc import check_convergence
from bowdist.store.entry import Entry

_IMAGES_PER_TASK = 300


@dataclass(frozen=True)
class StoredEncoder:
    """An encoder that a worker can load, and the words that it reads."""

    encoding: AnyEncoding
    weights: PatchWeights
    words: Words
    poolings: tuple[Entry | AnyPooling | ResidualPooling, ...]

    @property
    def inputs(self) -> list[Any]:
        """All that its vectors depend on."""
        entries = [it.fingerprint for it in self.poolings if isinstance(it, Entry)]
        return [self.encoding, self.weights, _sources(self.words), entries]

    def load(self) -> Encoder:
        poolings = (it.load(AnyPooling) if isinstance(it, Entry) else it for it in self.poolings)
        return Encoder(self.encoding, self.weights, tuple(poolings))


@dataclass(frozen=True)
class Summary:
    """What some images teach: their mass by context, by their keys, and sums for DITC."""

    masses: dict[str, Floats]
    sums: ClassSums | None


def fit_encoders(
    run: Run, fits: Sequence[ShardSet], words: Sequence[Words], weights: PatchWeights
) -> list[StoredEncoder]:
    """An encoder for each of `fits`, which learns from those images alone."""
    recipe, encoding = run.recipe, run.recipe.encoding
    plain = tuple(_fixed_pooling(recipe, Plain(), words[0], name) for name in encoding.plain)
    if not encoding.uses_labels and recipe.compression is None:
        fixed = tuple(
            _fixed_pooling(recipe, encoding, words[0], name) for name in encoding.codebooks
        )
        return [StoredEncoder(encoding, weights, it, fixed + plain) for it in words]

    settings = encoding.model_dump(exclude={"codebooks", "plain", "power"}), recipe.compression
    encoders, futures = [], dict[Entry, Any]()
    for images, own_words in zip(fits, words, strict=True):
        entries = {}
        for name in encoding.codebooks:
            read = {it: own_words[it] for it in (name, *encoding.context_codebooks)}
            inputs = images.labelled_fingerprint, name, _sources(read), settings, weights
            entries[name] = run.entry("encoders", *inputs)
            if entries[name] not in futures and run.pending({name: entries[name]}):
                futures[entries[name]] = _start_fit(run, images, read, weights, name, entries[name])
        encoders.append(StoredEncoder(encoding, weights, own_words, (*entries.values(), *plain)))
    run.cluster.wait(list(futures.values()), [1] * len(futures), "fits")
    for entry in futures if recipe.compression else ():
        check_convergence(entry.fact("losses"))
    return encoders


def _fixed_pooling(
    recipe: Recipe, encoding: AnyEncoding, words: Words, name: str
) -> AnyPooling | ResidualPooling:
    membership, source = encoding.membership(None).astype(np.float32), words[name]
    if isinstance(source, Unquantised):
        rule = source.codebook.load(Codebook).rule
        assert isinstance(rule, Gaussians)
        return ResidualPooling(rule, membership)
    return uncompressed(membership, recipe.words[name])


def _sources(words: Words) -> dict[str, str]:
    return {name: folder.name for name, folder in words.items()}


def _start_fit(
    run: Run, images: ShardSet, words: Words, weights: PatchWeights, name: str, entry: Entry
) -> Any:
    cluster = run.cluster
    hands = max(cluster.slots(), len(images.images) // _IMAGES_PER_TASK)
    arguments = images.classes, words, run.recipe, weights, name
    parts = cluster.submit_each(summarise, deal(images.shards, hands), *arguments)
    return cluster.submit(
        fit_pooling, cluster.merge(merge, parts), images.labels, run.recipe, name, entry
    )


def summarise(
    group: Group,
    classes: Sequence[str],
    words: Words,
    recipe: Recipe,
    weights: PatchWeights,
    name: str,
) -> Summary:
    encoding = recipe.encoding
    contexts, _ = encoding.shape(recipe.words, len(classes))
    masses, labelled = {}, []
    for shard in group.shards:
        for image, bag in zip(shard.images, shard.bags(words), strict=True):
            votes = encoding.votes(bag, name, weights(bag.positions))
            masses[image.key] = np.bincount(votes.contexts, votes.weights, contexts).astype("f4")
            labelled.append((classes.index(str(image.label)), *votes))
    if recipe.compression is None:
        return Summary(masses, None)
    shape = {"classes": len(classes), "words": recipe.words[name], "contexts": contexts}
    return Summary(masses, ClassSums.of_images(labelled, **shape))


def merge(parts: Sequence[Summary]) -> Summary:
    masses = {key: mass for part in parts for key, mass in part.masses.items()}
    sums = [part.sums for part in parts if part.sums is not None]
    return Summary(masses, reduce(add, sums) if sums else None)


def fit_pooling(
    summary: Summary, labels: Integers, recipe: Recipe, name: str, entry: Entry
) -> None:
    evidence = Evidence(np.stack([summary.masses[key] for key in sorted(summary.masses)]), labels)
    membership = np.ascontiguousarray(recipe.encoding.membership(evidence), np.float32)
    if recipe.compression is None or summary.sums is None:
        entry.save(uncompressed(membership, recipe.words[name]))
        return
    clustering = recipe.compression.cluster(summary.sums.by_bin(membership))
    targets = clustering.clusters.astype(np.uint16).reshape(recipe.words[name], -1)
    entry.save(Pooling(membership, targets, clustering.size), losses=clustering.losses)
