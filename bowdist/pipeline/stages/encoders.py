"""Stage: discriminative colors and DITC, from sums that are reduced across the workers."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from bowdist.arrays import Floats, Integers
from bowdist.codebook.learned import Codebook
from bowdist.corpus.table import ImageTable
from bowdist.encoding.base import Encoding, Evidence
from bowdist.encoding.class_sums import ClassSums
from bowdist.encoding.encoder import Encoder, sources_of
from bowdist.encoding.pooling import HistogramPooling, Pooling
from bowdist.encoding.weighting import PatchWeights
from bowdist.pipeline.run import Run, Words, deal
from bowdist.pipeline.samples import images_key
from bowdist.recipes.recipe import Recipe
from bowdist.reduction.ditc import check_convergence
from bowdist.store.keys import key_of

_VERSION = 1  # of how the sums are made
_IMAGES_PER_TASK = 300


class _Sums(NamedTuple):
    """What some images show: each one's random rank, class and mass by context; and DITC's sums."""

    ranks: Integers
    labels: Integers
    masses: Floats
    by_class: ClassSums | None


def fit_encoders(
    run: Run,
    samples: Sequence[ImageTable],
    words: Sequence[Words],
    weights: Mapping[str, PatchWeights],
) -> tuple[list[Encoder], dict[str, Sequence[float]]]:
    """Return an encoder for each sample, and the first one's DITC losses by codebook and step."""
    recipe, encoding, source = run.recipe, run.recipe.encoding, run.descriptors.patches.name
    learned = encoding.codebooks if encoding.uses_labels or recipe.compression else ()
    settings = encoding.model_copy(update={"codebooks": (), "plain": (), "vectors": (), "power": 1})
    keys: list[dict[str, str]] = []
    fitted, futures = {}, dict[str, Any]()
    for images, own in zip(samples, words, strict=True):
        keys.append({})
        for name in learned:
            read = [own.codebooks[it] for it in (name, *encoding.context_codebooks)]
            inputs = images_key(images), source, read, settings, recipe.compression
            key = keys[-1][name] = key_of(_VERSION, inputs, weights)
            if key not in fitted:
                fitted[key] = run.cache.load("encoders", key)
                if fitted[key] is None:
                    futures[key] = _start_fit(run, images, own, weights, name)
    run.cluster.reporter.expect(len(futures), "fits")
    for key, future in futures.items():
        _, losses = fitted[key] = run.cluster.gather(future)
        run.cache.save("encoders", key, fitted[key])
        run.cluster.reporter.advance(1)
        if losses:
            check_convergence(losses)

    def pooling(name: str, source: Encoding, own: Words, own_keys: Mapping[str, str]) -> Pooling:
        if source is encoding and name in learned:
            return fitted[own_keys[name]][0]  # type: ignore[no-any-return]
        return source.pooling(own.codebooks[name], source.membership(None).astype(np.float32))

    encoders = [
        Encoder(encoding, weights, tuple(pooling(*it, *own) for it in sources_of(encoding)))
        for own in zip(words, keys, strict=True)
    ]
    return encoders, {name: fitted[key][1] for name, key in keys[0].items() if fitted[key][1]}


def _start_fit(
    run: Run, images: ImageTable, words: Words, weights: Mapping[str, PatchWeights], name: str
) -> Any:
    cluster, hands = run.cluster, max(run.cluster.slots(), len(images) // _IMAGES_PER_TASK)
    tables = [images[it] for it in deal(images, run.descriptors.patches, hands)]
    parts = cluster.submit_each(_add_up, tables, cluster.share(words), run.recipe, weights, name)
    sums = cluster.reduce(_merge, parts)
    return cluster.submit(_fit_pooling, sums, run.recipe, words.codebooks[name])


def _add_up(
    images: ImageTable, words: Words, recipe: Recipe, weights: Mapping[str, PatchWeights], name: str
) -> _Sums:
    encoding, classes = recipe.encoding, len(images.classes)
    features = recipe.codebooks[name].features
    contexts, _ = encoding.shape(recipe.words, classes)
    counted = {*encoding.context_codebooks, *([name] if recipe.compression else [])}
    masses, votes = [], []
    bags_of_each = words.bags(images, counted, vectors=[features])
    for label, bags in zip(images.labels, bags_of_each, strict=True):
        own = weights[features]((bag := bags[features]).positions)
        masses.append(np.bincount(encoding.contexts(bag), own, contexts).astype("f4"))
        if recipe.compression:
            votes.append((label, *encoding.votes(bag, name, own)))
    shape = {"classes": classes, "words": recipe.words[name], "contexts": contexts}
    by_class = ClassSums.of_images(votes, **shape) if votes else None
    return _Sums(images.column("rank"), images.labels, np.stack(masses), by_class)


def _merge(parts: Sequence[_Sums]) -> _Sums:
    ranks, labels, masses, by_class = zip(*parts, strict=True)
    total = None if by_class[0] is None else reduce(add, by_class)
    return _Sums(np.concatenate(ranks), np.concatenate(labels), np.concatenate(masses), total)


def _fit_pooling(sums: _Sums, recipe: Recipe, codebook: Codebook) -> tuple[Pooling, list[float]]:
    order = np.argsort(sums.ranks)
    evidence = Evidence(sums.masses[order], sums.labels[order])
    membership = np.ascontiguousarray(recipe.encoding.membership(evidence), np.float32)
    if recipe.compression is None or sums.by_class is None:
        return recipe.encoding.pooling(codebook, membership), []
    clustering = recipe.compression.cluster(sums.by_class.by_bin(membership))
    targets = clustering.clusters.astype(np.uint16).reshape(codebook.spec.size, -1)
    return HistogramPooling(membership, targets, clustering.size), clustering.losses
