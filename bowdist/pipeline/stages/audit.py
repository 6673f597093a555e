"""Stage: the images that deserve a look, and why."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from bowdist.arrays import Array, Integers, places_among_equals
from bowdist.classify.audit import is_doubtful, is_outlier, out_of_fold_probabilities, shortcuts
from bowdist.classify.familiarity import distances_among, held_out_distances
from bowdist.corpus.columns import find
from bowdist.corpus.decode import FORMATS
from bowdist.corpus.groups import rows_of
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.run import HEADER, Descriptors, Run, Vectors, sketches_of
from bowdist.pipeline.samples import groups_of, images_key, sample_rows
from bowdist.report.findings import Audit, Finding
from bowdist.store.keys import key_of
from bowdist.store.shards import Store

_VERSION = 1  # of how images are examined
_IMAGES_PER_PART = 2500  # that are compared with each other
_SHORTCUT_SAMPLE = 1500

# An image's number, the kind of finding, its detail, and how much it matters within its kind.
type _Note = tuple[int, str, str, float]


def audit_images(run: Run, images: ImageTable, near_copies: Integers, vectors: Vectors) -> Audit:
    """Examine all the images, in both splits. No model depends on the result."""
    parts, cluster, store = _parts(images), run.cluster, run.descriptors.patches
    key = key_of(_VERSION, images_key(images), groups_of(images), parts, vectors.store.name)
    notes: Sequence[_Note] | None = run.cache.load("audits", key)
    if notes is None:
        numbered = images.with_columns({"row": np.arange(len(images))})
        sample = numbered[sample_rows(images, _SHORTCUT_SAMPLE)]
        cluster.reporter.expect(len(images), "images")
        found = cluster.submit(_find_shortcuts, sample, store)
        tables, blocks = (numbered[it] for it in parts), run.recipe.sketched_blocks
        notes = [
            *chain(*cluster.map(_examine, tables, run.descriptors, vectors, blocks)),
            *cluster.gather(found),
        ]
        run.cache.save("audits", key, notes)
    ranked = sorted(notes, key=lambda it: (-it[3], it[0]))
    findings = [Finding(row, kind, detail) for row, kind, detail, _ in ranked]
    return Audit(images, findings, _with_another_label(images, near_copies), _leaks(images))


def _parts(images: ImageTable) -> list[Integers]:
    """Give each part its share of every class, from neighbouring files, which share few shards."""
    if (count := -(-len(images) // _IMAGES_PER_PART)) == 1:
        return [np.arange(len(images))]
    order = (
        images.select("key", "label", "fault")
        .with_columns({"row": np.arange(len(images))})
        .by_key()
        .column("row")
    )
    order = order[np.argsort(images.labels[order], kind="stable")]
    labels = images.labels[order]
    places = places_among_equals(labels)
    # Each class starts a little further on, so that small ones do not all fall to the first parts.
    numbers = ((places + labels * 0.618 % 1) * count / np.bincount(labels)[labels]).astype(int)
    stops = np.bincount(numbers).cumsum()[:-1]
    return [
        np.sort(it) for it in np.split(order[np.argsort(numbers, kind="stable")], stops) if len(it)
    ]


def _examine(
    images: ImageTable, descriptors: Descriptors, vectors: Vectors, blocks: Sequence[int]
) -> list[_Note]:
    is_blank = descriptors.are_blank(images)
    notes: list[_Note] = [
        (it, "blank", "all of one color", 0) for it in images.column("row")[is_blank].tolist()
    ]
    images = images[~is_blank]
    rows, groups = images.column("row").tolist(), groups_of(images)
    present, labels = np.unique_inverse(images.labels)
    if len(present) < 2 or not np.ptp(groups):
        return notes
    distances = distances_among(sketches_of(images, vectors, blocks))
    probabilities, doubts = out_of_fold_probabilities(distances, labels, groups)
    apart, _ = held_out_distances(distances, groups)
    is_far, usual = is_outlier(apart), np.median(apart)
    for at in np.flatnonzero(is_far):
        ratio = float(apart[at] / usual)
        notes.append(
            (
                rows[at],
                "outlier",
                f"{ratio:.1f} times as far from its nearest images as is usual",
                ratio,
            )
        )
    for at in np.flatnonzero(is_doubtful(probabilities, doubts, labels, groups) & ~is_far):
        own, other = (
            images.classes[present[it]] for it in (labels[at], probabilities[at].argmax())
        )
        detail = f"labelled {own!r}, but looks like {other!r}"
        notes.append((rows[at], "doubtful label", detail, float(doubts[at])))
    return notes


def _find_shortcuts(images: ImageTable, store: Store) -> list[_Note]:
    headers, notes = store.gather(images, HEADER), []
    traits: Mapping[str, Array] = {
        "size": np.log(headers[:, :2]),
        "format": np.eye(len(FORMATS))[headers[:, 2]],
    }
    for name, values in traits.items():
        for label, (precision, recall) in shortcuts(
            values, images.labels, groups_of(images)
        ).items():
            rows = np.flatnonzero(images.labels == label)
            _, firsts, counts = np.unique(
                values[rows], return_index=True, return_counts=True, axis=0
            )
            width, height, kind = headers[example := rows[firsts[counts.argmax()]]]
            detail = (
                f"the {name} alone finds class {images.classes[label]!r}, with a precision of "
                f"{precision:.0%} and a recall of {recall:.0%}; "
                f"this one is a {width}x{height} {FORMATS[kind]}"
            )
            notes.append(
                (int(images.column("row")[example]), f"{name} shortcut", detail, precision)
            )
    return notes


def _with_another_label(images: ImageTable, near_copies: Integers) -> Integers:
    """Return for each row that of a copy under another label, or -1."""
    labels, hashes = images.labels, images.column("hash")
    copies = np.c_[np.arange(len(images)), find(hashes, hashes)]
    pairs = np.concatenate([rows_of(images, near_copies), copies])
    pairs, others = pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]], np.full(len(images), -1)
    others[pairs] = pairs[:, ::-1]
    return others


def _leaks(images: ImageTable) -> Integers:
    """Return for each row that of the training image that gives it away, or -1."""
    training = np.flatnonzero(images.has("split", "train"))
    rows: Integers = np.append(training, -1)[
        find(images.column("leak"), images.column("content")[training])
    ]
    return rows
