"""Published accuracies of one split, beside several recipes' spread on the same random splits."""

import argparse
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from benchmarks.measuring import print_table
from benchmarks.trust import write_manifest
from bowdist.arrays import places_among_equals
from bowdist.corpus.source import read_corpus
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.resuming import cluster_for
from bowdist.pipeline.train import train_on


class Case(NamedTuple):
    """`variants` are recipes and their changes, which are compared with the first."""

    training: int  # images of each class
    published: float
    variants: tuple[str, ...]


_PLAIN = "cl-ditc classifier.relevance=0"
CASES = {
    "soccer": Case(
        25,
        96,
        (
            "cl-ditc",
            _PLAIN,
            "late-fusion",
            "late-fusion classifier.relevance=1",
            "cl",
            "lrff",
            "fisher",
        ),
    ),
    "flowers17": Case(60, 94.8, ("cl-ditc", "cl-ditc-mining")),
}


def measure(case: Case, source: Path, out: Path, splits: int) -> dict[str, list[float]]:
    corpus, accuracies = (
        read_corpus(str(source.resolve())),
        {it: list[float]() for it in case.variants},
    )
    with cluster_for(TrainJob(source="", out=""), None) as cluster:
        for seed in range(splits):
            order = np.lexsort((np.random.default_rng(seed).random(len(corpus)), corpus.labels))
            places = places_among_equals(corpus.labels[order])
            pairs = zip(corpus[order], places < case.training, strict=True)
            rows = ((it.path, it.label, "train" if trains else "test") for it, trains in pairs)
            manifest = write_manifest(out / f"{seed}.csv", rows)
            for number, variant in enumerate(case.variants):
                recipe, *changes = variant.split()
                folders = {
                    "source": manifest,
                    "out": out / f"{seed}-{number}",
                    "cache": out / "cache",
                }
                job = TrainJob.of(None, recipe=recipe, changes=changes, seed=seed, **folders)
                accuracies[variant].append(100 * train_on(cluster, job)["mean_class_accuracy"])
    return accuracies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/splits"))
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--splits", type=int, default=20)
    arguments = parser.parse_args()
    for name in arguments.only or CASES:
        case, rows = CASES[name], []
        accuracies = measure(case, arguments.data / name, arguments.out / name, arguments.splits)
        for variant, own in accuracies.items():
            leads = np.subtract(own, accuracies[case.variants[0]])
            spread = f"{fmean(own):.1f} ± {stdev(own):.1f}", f"{min(own):.1f} to {max(own):.1f}"
            lead = f"{leads.mean():+.1f} ± {stdev(leads) / len(own) ** 0.5:.1f}"
            rows.append(
                [f"`{variant}`", *spread, str(sum(it >= case.published for it in own)), lead]
            )
        print_table([name, "%", "range", f"splits at {case.published} or more", "lead"], rows)


if __name__ == "__main__":
    main()
