"""Whether figures and answers can be believed: leaks, unknown images, wrong labels, calibration."""

import argparse
import csv
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import zarr
from sklearn.metrics import roc_auc_score

import bowdist
from benchmarks.measuring import print_table
from bowdist.classify.audit import out_of_fold_probabilities
from bowdist.classify.familiarity import distances_among, sketch
from bowdist.corpus.source import read_corpus
from bowdist.recipes.loading import load_recipe

_SWAPPED = 0.05
_SEEDS = range(3)

type Rows = Iterator[tuple[str, str]]


def write_manifest(path: Path, rows: Iterable[Iterable[Any]]) -> Path:
    """A row has a path, a label, a split and perhaps a group."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = list(map(tuple, rows))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "split", "group")[: len(lines[0])], *lines])
    return path


def _train(
    source: Path, out: Path, name: str, **options: Any
) -> tuple[Any, dict[str, Any], pd.DataFrame]:
    shutil.rmtree(out / name, ignore_errors=True)
    model = bowdist.train(source.resolve(), out / name, cache=out / "cache", **options)
    assert model.metrics
    return model, model.metrics, pd.read_parquet(out / name / "images.parquet")


def _figures(metrics: dict[str, Any]) -> str:
    return "; ".join(
        f"{100 * metrics[name]:.1f} ({100 * low:.1f} to {100 * high:.1f})"
        for name, (low, high) in metrics["intervals"].items()
    )


def _grouping(name: str, metrics: dict[str, Any]) -> Rows:
    yield f"{name}: accuracy; mean class accuracy", _figures(metrics)
    if clean := metrics["without_near_copies"]:
        yield f"{name}: the {clean['images']:,} without near copies in training", _figures(clean)
    images, seconds = metrics["images"]["train"] + metrics["images"]["test"], metrics["seconds"]
    yield f"{name}: groups of images", f"{sum(metrics['groups'].values()):,} of {images:,}"
    shares = (f"{seconds[it] / sum(seconds.values()):.1%}" for it in ("copies", "audit"))
    yield f"{name}: share of the time in `copies`; in `audit`", "; ".join(shares)


def tiles(data: Path, out: Path) -> Rows:
    listed = pd.read_csv(manifest := data / "tiles" / "magnetic-tiles.csv")
    tile_of = {str((manifest.parent / it.path).resolve()): it.group for it in listed.itertuples()}
    for seed in _SEEDS:
        _, metrics, images = _train(manifest.parent, out, "tiles", seed=seed)
        own = images.path.map(tile_of)
        is_new = ~own[images.split == "test"].isin(own[images.split == "train"])
        yield (
            f"tiles, seed {seed}: test images whose tile is not in training",
            f"{is_new.mean():.1%}",
        )
        yield from _grouping("tiles", metrics) if not seed else ()
    _, metrics, _ = _train(manifest, out, "tiles")
    yield "tiles with their groups and split: test", _figures(metrics)
    yield "tiles with their groups and split: validation", _figures(metrics["validation"])


def steel(data: Path, out: Path) -> Rows:
    others = [
        it.path
        for name in ("caltech10", "soccer", "scenes15")
        for it in read_corpus(str(data / name)).test[:300]
    ]
    for recipe in "cl-ditc", "fisher":
        model, metrics, images = _train(
            data / "steel", out, "steel", label_pattern="(.+)_", recipe=recipe
        )
        unknown = np.mean([it.unknown for it in model.classify(others)])
        shares = f"{unknown:.1%}; {metrics['unknown_share']:.1%}"
        yield f"steel, `{recipe}`: unknown among {len(others)} photographs; its test images", shares
        yield from _grouping("steel", metrics) if recipe == "cl-ditc" else ()
    areas = []
    for label in metrics["classes"]:
        rows = images[images.label != label][["path", "label", "split"]].to_numpy()
        model, _, _ = _train(write_manifest(out / "steel.csv", rows), out, "steel")
        test = images[(images.split == "test") | (images.label == label)]
        areas.append(
            roc_auc_score(test.label != label, [it.familiarity for it in model.classify(test.path)])
        )
    yield (
        "steel, each class left out: mean area under the ROC curve; least",
        f"{np.mean(areas):.3f}; {min(areas):.3f}",
    )


def swapped(data: Path, out: Path) -> Rows:
    """Only the training images count. One that is named but was not swapped counts as false."""
    from cleanlab.filter import find_label_issues

    corpus, counts = read_corpus(str((data / "flowers17").resolve())), np.zeros((2, 3))
    paths, splits, classes = (
        [it.path for it in corpus],
        list(corpus.texts("split")),
        len(corpus.classes),
    )
    training = np.flatnonzero(corpus.has("split", "train"))
    for random in map(np.random.default_rng, _SEEDS):
        labels, rows = (
            corpus.labels,
            random.choice(training, round(_SWAPPED * len(training)), False),
        )
        labels[rows] = (labels[rows] + random.integers(1, classes, len(rows))) % classes
        manifest = write_manifest(out / "swapped.csv", zip(paths, labels, splits, strict=True))
        _, _, images = _train(manifest, out, "swapped")
        audit = pd.read_csv(out / "swapped" / "audit.csv")
        given = images.label.astype(int).to_numpy()
        distances = distances_among(sketch(_label_free_blocks(images, out / "cache")))
        probabilities, _ = out_of_fold_probabilities(distances, given, images.group.to_numpy())
        named = (
            audit.path[audit.finding == "doubtful label"],
            images.path[find_label_issues(given, probabilities, n_jobs=1)],
        )
        for count, own in zip(counts, named, strict=True):
            among = set(own) & {paths[it] for it in training}
            count += len(among & {paths[it] for it in rows}), len(rows), len(among)
    for name, (found, wrong, said) in zip(("bowdist", "cleanlab"), counts, strict=True):
        yield (
            f"swapped labels, {name}: share named; precision",
            f"{found / wrong:.1%}; {found / said:.1%}",
        )


def _label_free_blocks(images: pd.DataFrame, cache: Path) -> list[Any]:
    blocks = []
    for number in load_recipe("cl-ditc").sketched_blocks:
        shards = {
            it: np.asarray(zarr.open_array(cache / it / f"block{number}", mode="r"))
            for it in set(images.vectors)
        }
        blocks.append(np.stack([shards[it.vectors][it.vectors_row] for it in images.itertuples()]))
    return blocks


def scenes(data: Path, out: Path) -> Rows:
    yield from _grouping("15 scenes", _train(data / "scenes15", out, "scenes")[1])


def flowers(data: Path, out: Path) -> Rows:
    _, metrics, _ = _train(data / "flowers102", out, "flowers")
    yield from _grouping("Flowers 102", metrics)
    yield "Flowers 102: expected calibration error", f"{metrics['calibration']['error']:.3f}"


CASES: dict[str, Callable[[Path, Path], Rows]] = {
    it.__name__: it for it in (tiles, steel, swapped, scenes, flowers)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/trust"))
    parser.add_argument("--only", action="append", choices=CASES)
    arguments = parser.parse_args()
    cases = (CASES[it](arguments.data, arguments.out / it) for it in arguments.only or CASES)
    print_table(["work", "result"], (row for case in cases for row in case))


if __name__ == "__main__":
    main()
