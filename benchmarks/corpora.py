"""Whole runs on corpora of shapes that nothing was tuned to, beside the public pipeline."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.measuring import (
    compile_kernels,
    describe_machine,
    longest_stages,
    print_table,
    run_module,
    train,
)
from benchmarks.shapes import SMALL, Shape
from bowdist.corpus.source import read_corpus

_USUAL = Shape("1,000 photographs", 1000, classes=10)


class Case(NamedTuple):
    shape: Shape
    words: int = 1000
    recipes: tuple[str, ...] = ("bow", "cl-ditc")


CASES = {
    "small": Case(SMALL),
    "thumbnails": Case(Shape("10,000 of 64 pixels", 10_000, 10, lambda it: it.resize((64, 64)))),
    "large": Case(Shape("200 of 12 megapixels", 200, 5, lambda it: it.resize((4000, 3000)))),
    "gray": Case(Shape("1,000 gray PNGs", 1000, 10, lambda it: it.convert("L"), "png")),
    "2-classes": Case(Shape("1,000 in 2 classes", 1000, classes=2)),
    "500-classes": Case(
        Shape("8,000 of 128 pixels in 500 classes", 8000, 500, lambda it: it.resize((128, 128))),
        recipes=("bow", "late-fusion", "cl-ditc"),
    ),
    "64-words": Case(_USUAL, words=64),
    "16000-words": Case(_USUAL, words=16_000, recipes=("bow",)),
}


def measure(case: Case, source: Path) -> Iterator[list[str]]:
    name = case.shape.name + f", {case.words:,} words" * (case.words != 1000)
    peer = run_module("benchmarks.peers.public_pipeline", source, case.words)
    for recipe in case.recipes:
        with TemporaryDirectory() as out:
            process, metrics = train(source, Path(out), "--recipe", recipe, "--words", case.words)
        figures = (
            peer.seconds,
            process.seconds,
            peer.seconds / process.seconds,
            process.peak_bytes / 1e9,
        )
        yield [name, f"`{recipe}`", *(f"{it:.1f}" for it in figures), longest_stages(metrics)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="real images, from which the corpora are derived")
    parser.add_argument("--out", type=Path, default=Path("runs/shapes"))
    parser.add_argument("--only", action="append", choices=CASES)
    arguments = parser.parse_args()
    originals = list(read_corpus(str(arguments.source)).usable)
    cases = [CASES[name] for name in arguments.only or CASES]
    sources = [case.shape.derive(originals, arguments.out) for case in cases]
    compile_kernels(["bow", "cl-ditc"])
    print(f"{describe_machine()}\n")
    print_table(
        [
            "corpus",
            "recipe",
            "peer, s",
            "bowdist, s",
            "times as fast",
            "peak GB",
            "longest stages, s",
        ],
        (row for pair in zip(cases, sources, strict=True) for row in measure(*pair)),
    )


if __name__ == "__main__":
    main()
