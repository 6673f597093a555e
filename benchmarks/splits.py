"""Soccer's published accuracy on one split, beside several recipes' spread on random splits."""

import argparse
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from benchmarks.measuring import print_table
from benchmarks.trust import write_manifest
from bowdist.arrays import places_among_equals
from bowdist.corpus.source import read_corpus
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.resuming import cluster_for
from bowdist.pipeline.train import train_on

RECIPES = "cl-ditc", "late-fusion", "lrff", "fisher"

_TRAINING = 25  # images of each class
_PUBLISHED = 96


def measure(source: Path, out: Path, splits: int) -> dict[str, list[float]]:
    corpus, accuracies = read_corpus(str(source.resolve())), {it: list[float]() for it in RECIPES}
    with cluster_for(TrainJob(source="", out=""), None) as cluster:
        for seed in range(splits):
            order = np.lexsort((np.random.default_rng(seed).random(len(corpus)), corpus.labels))
            places = places_among_equals(corpus.labels[order])
            pairs = zip(corpus[order], places < _TRAINING, strict=True)
            rows = ((it.path, it.label, "train" if trains else "test") for it, trains in pairs)
            manifest = write_manifest(out / f"{seed}.csv", rows)
            for recipe, own in accuracies.items():
                folders = {"out": out / f"{seed}-{recipe}", "cache": out / "cache"}
                job = TrainJob.of(None, source=manifest, recipe=recipe, seed=seed, **folders)
                own.append(100 * train_on(cluster, job)["mean_class_accuracy"])
    return accuracies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the Soccer corpus")
    parser.add_argument("--out", type=Path, default=Path("runs/splits"))
    parser.add_argument("--splits", type=int, default=20)
    arguments = parser.parse_args()
    accuracies, rows = measure(arguments.source, arguments.out, arguments.splits), []
    for recipe, own in accuracies.items():
        leads = np.subtract(own, accuracies[RECIPES[0]])
        spread = f"{fmean(own):.1f} ± {stdev(own):.1f}", f"{min(own):.1f} to {max(own):.1f}"
        lead = f"{leads.mean():+.1f} ± {stdev(leads) / len(own) ** 0.5:.1f}"
        rows.append([f"`{recipe}`", *spread, str(sum(it >= _PUBLISHED for it in own)), lead])
    print_table(["Soccer", "%", "range", f"splits at {_PUBLISHED} or more", "lead"], rows)


if __name__ == "__main__":
    main()
