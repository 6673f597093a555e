"""Stage: the images that deserve a look, and why."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np

from bowdist.arrays import Array, Integers, places_among_equals
from bowdist.classify.audit import (
    has_enough_groups,
    is_doubtful,
    is_outlier,
    out_of_fold_probabilities,
    shortcuts,
)
from bowdist.classify.familiarity import distances_among, held_out_distances
from bowdist.corpus.decode import FORMATS
from bowdist.corpus.groups import rows_of
from bowdist.corpus.listing import hash_text
from bowdist.corpus.lookup import find, is_in
from bowdist.corpus.table import KEY_RANK, ImageTable
from bowdist.pipeline.growth import build_on_last
from bowdist.pipeline.run import HEADER, Descriptors, Run, Vectors, sketches_of
from bowdist.pipeline.samples import groups_of, images_key, sample_rows
from bowdist.report.findings import Audit, Finding
from bowdist.store.checkpoints import Checkpoints, checkpoints_of
from bowdist.store.keys import key_of
from bowdist.store.shards import Store

_VERSION = 2  # of how images are examined
_IMAGES_PER_PART = 2500  # that are compared with each other
_SHORTCUT_SAMPLE = 1500

# An image's number, the kind of finding, its detail, and how much it matters within its kind.
type _Note = tuple[int, str, str, float]
# Each image's content and label as one hash; the notes on single images; and those on shortcuts.
type _Examined = tuple[Integers, Sequence[_Note], Sequence[_Note]]


def audit_images(run: Run, images: ImageTable, near_copies: Integers, vectors: Vectors) -> Audit:
    """Examine all the images, in both splits. No model depends on the result."""
    cluster, store, series = run.cluster, run.descriptors.thumbnails, (_VERSION, vectors.store.name)
    needed = KEY_RANK, "label", "group", "rank", *store.columns, *vectors.store.columns
    numbered = images.select(*needed).with_columns({"row": np.arange(len(images))})
    parts = _parts(numbered)
    key = key_of(series, images_key(images), groups_of(images), parts)

    def examine(last: _Examined | None) -> _Examined:
        labels = np.array(list(map(hash_text, images.classes)), np.uint64)[images.labels]
        marks, is_new = images.column("content") ^ labels, np.ones(len(images), bool)
        chosen, notes = parts, list[_Note]()
        if last:
            now = find(last[0], marks).tolist()
            notes = [(now[it[0]], *it[1:]) for it in last[1] if now[it[0]] >= 0]
            is_new = ~is_in(marks, last[0])
            chosen = _parts(numbered[_in_company(numbered, is_new)]) if is_new.any() else []
        cluster.reporter.expect(sum(map(len, chosen)), "images")
        sample = numbered[sample_rows(images, _SHORTCUT_SAMPLE)]
        found = cluster.submit(_find_shortcuts, sample, store)
        with checkpoints_of(run.cache, key, is_long=run.is_large) as checkpoints:
            shared = (
                cluster.share(run.descriptors),
                vectors,
                run.recipe.sketched_blocks,
                checkpoints,
            )
            examined = cluster.map(_examine_once, (numbered[it] for it in chosen), *shared)
            notes += [it for it in chain.from_iterable(examined) if is_new[it[0]]]
        return marks, notes, cluster.gather(found)

    _, notes, on_shortcuts = build_on_last(run, "audits", series, key, examine)
    ranked = sorted([*notes, *on_shortcuts], key=lambda it: (-it[3], it[0]))
    findings = [Finding(row, kind, detail) for row, kind, detail, _ in ranked]
    return Audit(images, findings, _with_another_label(images, near_copies), _leaks(images))


def _in_company(images: ImageTable, is_new: Array) -> Array:
    """Add as many earlier images as there are new ones, and enough to tell each class's look."""
    chosen = is_new.copy()
    chosen[sample_rows(images, max(_IMAGES_PER_PART, int(is_new.sum())))] = True
    return chosen


def _parts(images: ImageTable) -> list[Integers]:
    """Give each part its share of every class, from neighbouring files, which share few shards."""
    rows = images.column("row")
    if (count := -(-len(images) // _IMAGES_PER_PART)) == 1:
        return [rows]
    order = images.key_order()
    order = order[np.argsort(images.labels[order], kind="stable")]
    labels = images.labels[order]
    places = places_among_equals(labels)
    # Each class starts a little further on, so that small ones do not all fall to the first parts.
    numbers = ((places + labels * 0.618 % 1) * count / np.bincount(labels)[labels]).astype(int)
    stops = np.bincount(numbers).cumsum()[:-1]
    parts = np.split(rows[order[np.argsort(numbers, kind="stable")]], stops)
    return [np.sort(it) for it in parts if len(it)]


def _examine_once(
    images: ImageTable,
    descriptors: Descriptors,
    vectors: Vectors,
    blocks: Sequence[int],
    checkpoints: Checkpoints,
) -> list[_Note]:
    work = partial(_examine, images, descriptors, vectors, blocks)
    return checkpoints.keep(images.column("row"), work)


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
    if not has_enough_groups(labels, groups).any():
        return notes
    probabilities, doubts = out_of_fold_probabilities(distances, labels, groups)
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
