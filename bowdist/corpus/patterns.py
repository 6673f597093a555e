"""Labels in the images' paths, by the user's regular expression."""

import re
import shlex

import numpy as np

from bowdist.corpus.account import Listing
from bowdist.corpus.columns import Categories
from bowdist.corpus.names import normal
from bowdist.corpus.ways import Way, split_by_names
from bowdist.errors import InputError

_NUMBERED = r"([^/]+?)[-_. ]*\d+\.\w+$"


def label_by_pattern(listing: Listing, pattern: str) -> Listing:
    """Take each label from the image's path below the source, and any split from before it."""
    files, (compiled, groups) = listing.images, _compile(pattern)
    labels, ways = dict[str, int](), dict[Way, int]()
    label_codes, way_codes = np.empty((2, len(files)), np.int32)
    for row, key in enumerate(map(normal, files.texts("key"))):
        label, way = "", list[str]()
        if match := compiled.search(key):
            label = "/".join(filter(None, map(match.group, groups)))
            split = match.groupdict().get("split")
            way = [split] if split else key[: match.start(groups[0])].split("/")[:-1]
        label_codes[row] = labels.setdefault(label, len(labels))
        way_codes[row] = ways.setdefault(tuple(way), len(ways))
    if not any(labels):
        raise InputError(f"--label-pattern fits no path, such as {next(files.texts('key'))!r}")
    files = files.with_columns({"label": Categories(label_codes, list(labels))})
    listing = Listing(files, "labels in the paths, by --label-pattern", listing.left_out)
    listing = split_by_names(listing, way_codes, list(ways))
    is_unfit = listing.images.has("label", "") & listing.images.has("fault", "")
    return listing.without(is_unfit, "--label-pattern does not fit")


def suggest_pattern(key: str) -> str:
    """Say how a pattern might label a file that has a name and a number."""
    if (match := re.search(_NUMBERED, key)) and not match[1].isdecimal():
        return f"--label-pattern {shlex.quote(_NUMBERED)} would label it {match[1]!r}"
    return "--label-pattern takes labels from the paths"


def _compile(pattern: str) -> tuple[re.Pattern[str], list[int]]:
    """Also return the groups that make up the label."""
    try:
        compiled = re.compile(normal(pattern))
    except re.PatternError as error:
        raise InputError(f"--label-pattern is no regular expression: {error}") from error
    named = compiled.groupindex
    if not (groups := [it for it in range(1, compiled.groups + 1) if it != named.get("split")]):
        raise InputError("--label-pattern needs brackets round the label, as in '^([^/]+)/'")
    return compiled, [named["label"]] if "label" in named else groups
