"""The recipes with a network, beside the usual linear probe of it: whole processes, in one run."""

import argparse
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measuring import compile_kernels, describe_machine, print_table, run_module, train
from benchmarks.splitting import split_corpus
from benchmarks.trust import write_manifest
from bowdist.arrays import places_among_equals
from bowdist.corpus.images import Hints, ImageFile
from bowdist.corpus.source import read_corpus

_SHOTS = 5  # training images of each class
_ALPHABETS = 5  # the first of Omniglot's evaluation set


class Case(NamedTuple):
    images: Callable[[Path], list[ImageFile]]
    recipes: tuple[str, ...]


def _published(source: str) -> Callable[[Path], list[ImageFile]]:
    return lambda data: list(read_corpus(str(data / source)).usable)


def _steel(data: Path) -> list[ImageFile]:
    images = read_corpus(str(data / "steel"), hints=Hints(label_pattern="(.+)_")).usable
    order = np.lexsort((np.random.default_rng(0).random(len(images)), images.labels))
    pairs = zip(images[order], places_among_equals(images.labels[order]), strict=True)
    return [it._replace(split="train" if at < _SHOTS else "test") for it, at in pairs if at < 100]


def _omniglot(data: Path) -> list[ImageFile]:
    alphabets = sorted((data / "omniglot" / "images_evaluation").iterdir())[:_ALPHABETS]
    return [
        it._replace(label=f"{alphabet.name}/{it.label}")
        for alphabet in alphabets
        for it in split_corpus(str(alphabet), 0.25, 0)
    ]


_JOINED = "dinov2-fisher", "fisher"
CASES = {
    "flowers102": Case(_published("flowers102"), ("dinov2", "dinov2-fast")),
    "flowers17": Case(_published("flowers17"), ("dinov2", "resnet50")),
    "tiles": Case(_published("tiles/magnetic-tiles.csv"), _JOINED),
    "steel": Case(_steel, _JOINED),
    "scenes15": Case(_published("scenes15"), _JOINED),
    "omniglot": Case(_omniglot, _JOINED),
}


def measure(name: str, data: Path, out: Path, python: str) -> Iterator[list[str]]:
    images = CASES[name].images(data.resolve())
    rows = ((it.path, it.label, it.split, it.group or "") for it in images)
    manifest = write_manifest(out / f"{name}.csv", rows)
    peer = run_module("benchmarks.peers.linear_probe", manifest, python=python)
    yield [name, "the peer", f"{100 * float(peer.output):.1f}", f"{peer.seconds:.0f}", "1.0"]
    for recipe in CASES[name].recipes:
        shutil.rmtree(out / "run", ignore_errors=True)
        process, metrics = train(manifest, out / "run", "--recipe", recipe)
        times = f"{process.seconds:.0f}", f"{peer.seconds / process.seconds:.1f}"
        yield [name, f"`{recipe}`", f"{100 * metrics['mean_class_accuracy']:.1f}", *times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("python", help="an interpreter with transformers and scikit-learn")
    parser.add_argument("--out", type=Path, default=Path("runs/networks"))
    parser.add_argument("--only", action="append", choices=CASES)
    arguments = parser.parse_args()
    compile_kernels(["dinov2", "resnet50", "fisher"])  # which also downloads the weights
    print(f"{describe_machine()}\n")
    cases = (
        measure(it, arguments.data, arguments.out, arguments.python)
        for it in arguments.only or CASES
    )
    columns = ["corpus", "", "mean class accuracy, %", "seconds", "times as fast"]
    print_table(columns, (row for case in cases for row in case))


if __name__ == "__main__":
    main()
