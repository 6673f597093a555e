"""Groups: images that are too alike to test a model on one when it was trained on another.

Listing gives each image a number for the `group` that the user names, or 0. Training joins those
with the groups of copies, and names each by the least hash of its files.
"""

import re
from typing import Any

import numpy as np
import xxhash

from bowdist.arrays import Array, Integers
from bowdist.corpus.labels import label_of
from bowdist.corpus.lookup import find
from bowdist.corpus.names import normal
from bowdist.corpus.table import ImageTable
from bowdist.errors import InputError

NO_LINKS = np.empty((0, 2), np.uint64)


def group_number(value: Any) -> int:
    """Turn a group's name into a number. The rare two that share one only stay together."""
    name = label_of(str(value) if isinstance(value, list | dict) else value, "")
    return xxhash.xxh32_intdigest(name.encode(errors="surrogateescape")) or 1 if name else 0


def group_by_pattern(images: ImageTable, pattern: str) -> ImageTable:
    """Take each image's group from its path: the parts in brackets, or else all that fits."""
    try:
        compiled = re.compile(normal(pattern))
    except re.PatternError as error:
        raise InputError(f"--group-pattern is no regular expression: {error}") from error
    matches = (compiled.search(normal(it)) for it in images.texts("key"))
    names = (it and "/".join(filter(None, it.groups() or [it[0]])) for it in matches)
    groups = np.fromiter(map(group_number, names), np.uint32, len(images))
    if not groups.any():
        raise InputError(f"--group-pattern fits no path, such as {next(images.texts('key'))!r}")
    return images.with_columns({"group": groups})


def components(count: int, links: Integers) -> Integers:
    """Number the connected components of a graph, given as (links, 2) nodes."""
    if not len(links):
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph  # Slow to import, and predicting does without.

    graph = coo_array((np.ones(len(links), bool), links.T), (count, count))
    numbers: Integers = csgraph.connected_components(graph, directed=False)[1]
    return numbers


def rows_of(images: ImageTable, links: Integers) -> Integers:
    """Turn links between contents into links between their first rows."""
    return find(links.ravel(), images.column("content")).reshape(-1, 2)


def joined_groups(images: ImageTable, links: Integers = NO_LINKS) -> Integers:
    """Join the user's groups, byte-identical files, and the rows that are linked."""
    rows, hashes, given = np.arange(len(images)), images.column("hash"), images.column("group")
    firsts = find(hashes, hashes), np.where(given, find(given, given), rows)
    ties = [np.c_[rows, it][it != rows] for it in firsts]
    numbers = components(len(rows), np.concatenate([*ties, links.astype(int)]))
    least = np.full(len(rows), np.iinfo(np.uint64).max)
    np.minimum.at(least, numbers, hashes)
    names: Integers = least[numbers]
    return names


def partners(keys: Array, links: Integers, among: Array) -> Integers:
    """Find for each row one of the rows `among` that it is linked to or has the key of, or -1."""
    rows = np.flatnonzero(among)
    found: Integers = np.append(rows, -1)[find(keys, keys[rows])]
    for own, other in links.T, links.T[::-1]:
        found[own[among[other]]] = other[among[other]]
    return found


def count_by_class(labels: Integers, groups: Array, classes: int) -> tuple[Integers, Integers]:
    """Return each class's number of groups, and the number of its images in the largest."""
    cells, sizes = np.unique_counts(np.unique_inverse(groups).inverse_indices * classes + labels)
    largest = np.zeros(classes, int)
    np.maximum.at(largest, cells % classes, sizes)
    return np.bincount(cells % classes, minlength=classes), largest
