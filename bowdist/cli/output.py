"""Printing for people, where file names and labels must stay plain text."""

import json
import sys
from collections.abc import Mapping
from posixpath import join
from typing import TYPE_CHECKING, Any

from bowdist.printing import count_of, plain

if TYPE_CHECKING:
    from bowdist.corpus.images import Skipped
    from bowdist.model.history import Version


def say(*fields: str, err: bool = False) -> None:
    """Print one line of tab-separated fields."""
    print(*map(plain, fields), sep="\t", file=sys.stderr if err else sys.stdout)


def say_unreadable(key: str, file: Skipped, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps({key: file.path, "error": file.reason}))
    say(f"error: {file.path}: {file.reason}", err=True)


def say_skipped(out: str) -> None:
    say(f"skipped      listed with reasons in {join(out, 'skipped.csv')}")


def say_accuracy(metrics: Mapping[str, Any]) -> None:
    if metrics["accuracy"] is None:
        remedy = "" if metrics.get("cross_validation") else "; --folds gives a figure without any"
        say(f"accuracy     not measured: there are no test images{remedy}")
    else:
        _say_figures("accuracy", metrics)
    if clean := metrics.get("without_near_copies"):
        leaked = metrics["images"]["test"] - clean["images"]
        say(f"leak         {leaked:,} test images have a near copy or their group in training")
        if clean["images"]:
            _say_figures("without them", clean, f", on {count_of(clean['images'], 'image')}")
        else:
            say("without them none is left: train in a new folder, and let bowdist make the split")
    if folded := metrics.get("cross_validation"):
        _say_figures(f"in {folded['folds']} folds", folded, f", on {folded['images']:,} images")
    by_class = (metrics if metrics["images"]["test"] else folded or {}).get("by_class", {})
    if untested := [label for label, it in by_class.items() if not it["images"]]:
        say(f"untested     {len(untested):,} of the classes, such as {untested[0]!r}")
    counts = ", ".join(f"{count:,} {name}" for name, count in metrics["images"].items())
    say(f"images       {counts}; {len(metrics['classes']):,} classes")


def _say_figures(heading: str, figures: Mapping[str, Any], note: str = "") -> None:
    accuracy, mean = figures["accuracy"], figures["mean_class_accuracy"]
    say(f"{heading:<12} {accuracy:.1%} (mean class accuracy {mean:.1%}){note}")
    if intervals := figures.get("intervals"):  # The first release's metrics have none.
        plain, by_class = (f"{low:.1%} to {high:.1%}" for low, high in intervals.values())
        say(f"  interval   {plain} ({by_class}), with 95% confidence")
        plain, by_class = (f"{it:.1%}" for it in figures["baselines"].values())
        say(f"  baseline   {plain} ({by_class}), by always answering the commonest class")


def say_summary(metrics: Mapping[str, Any], out: str) -> None:
    say_accuracy(metrics)
    if metrics["images"]["skipped"]:
        say_skipped(out)
    _say_frames(metrics)
    if metrics["test_copies"]:
        say(f"copies       {metrics['test_copies']:,} of the test images are also training images")
    if (groups := metrics.get("groups")) and groups["train"] < metrics["images"]["train"]:
        say(f"groups       {groups['train']:,} train, {groups['test']:,} test")
    if ungrouped := metrics.get("ungrouped_classes"):
        say(f"ungrouped    {len(ungrouped):,} of the classes are too alike to split by near copies")
    if found := [f"{kind} {it:,}" for kind, it in metrics.get("audit", {}).items() if it]:
        say(f"audit        {', '.join(found)}; listed in {join(out, 'audit.csv')}")
    say(f"descriptors  {metrics['descriptors']:,}; vectors of {metrics['vector_length']:,} values")
    say(f"time         {sum(metrics['seconds'].values()):.1f} s")
    say(f"report       {join(out, 'report.html')}")
    version, objection = metrics["model"]["version"], metrics["model"]["objection"]
    if objection is None:
        say(f"model        {join(out, 'model')}")
    else:
        say(f"model        kept, but not in use: {objection}")
        say(f"             `bowdist promote {out} {version[:8]}` puts it in use")


def say_counts(counts: Mapping[str, Any]) -> None:
    images, read, skipped = counts["images"], counts["read"], counts["skipped"]
    say(f"images       {images:,}; {read:,} new or changed, {skipped:,} skipped")
    _say_frames(counts)


def _say_frames(counts: Mapping[str, Any]) -> None:
    if count := counts.get("first_frames_only"):
        say(f"frames       only the first frame or page was read of {count_of(count, 'file')}")


def say_version(version: Version, *, is_current: bool) -> None:
    accuracy = version.mean_class_accuracy
    facts = [
        f"{version.trained:%Y-%m-%d %H:%M} UTC",
        "untested" if accuracy is None else f"{accuracy:.1%}",
    ]
    if standing := "in use" if is_current else version.objection:
        facts.append(standing)
    say(f"version      {version.short_name}  {', '.join(facts)}")
