"""Time and memory as the corpus grows tenfold, and as a second worker joins.

The corpora are crops and flips of a real one's images, so their accuracy means nothing.
"""

import argparse
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measuring import Process, describe_machine, print_table, train
from benchmarks.shapes import Shape
from bowdist.corpus.images import ImageFile
from bowdist.corpus.source import read_corpus

SMALL, LARGE = 8_200, 82_000
PARALLEL_STAGES = "descriptors", "words", "histograms"

_OPTIONS = "--no-store-descriptors", "--test-share", 0.1


def run(source: Path, out: Path, *options: object) -> tuple[Process, dict[str, Any], int]:
    """Also gives the bytes stored."""
    shutil.rmtree(out / "run", ignore_errors=True)
    process, metrics = train(source, out / "run", *options)
    return (
        process,
        metrics,
        sum(it.stat().st_size for it in (out / "run").rglob("*") if it.is_file()),
    )


def compare_sizes(originals: Sequence[ImageFile], out: Path, sizes: Sequence[int]) -> None:
    columns = []
    for count in sizes:
        process, metrics, stored = run(
            Shape(str(count), count).derive(originals, out), out, *_OPTIONS
        )
        columns.append(
            {
                "classifier": metrics["chosen"]["solver"],
                "ms an image": f"{1000 * process.seconds / count:.1f}",
                **{f"{name}, s": f"{it:.0f}" for name, it in metrics["seconds"].items()},
                "driver, GB": f"{process.own_peak_bytes / 1e9:.2f}",
                "largest worker, GB": f"{process.child_peak_bytes / 1e9:.2f}",
                "stored, kB an image": f"{stored / count / 1e3:.0f}",
                "shards": f"{len(list(out.glob('run/cache/descriptors/*/*'))):,}",
            }
        )
    rows = ([name, *(it[name] for it in columns)] for name in columns[0])
    print_table(["images", *(f"{it:,}" for it in sizes)], rows)


def compare_workers(originals: Sequence[ImageFile], out: Path) -> None:
    source = Shape(str(SMALL // 2), SMALL // 2).derive(originals, out)
    options = "--set", "weighting.background=0.05", "--recipe", "late-fusion", "--test-share", 0.8
    rows = []
    for storing in ("--store-descriptors", "--no-store-descriptors"):
        runs = (run(source, out, *options, storing, "--workers", it) for it in (1, 2))
        one, two = (metrics["seconds"] for _, metrics, _ in runs)
        rows += [
            [f"`{storing}`", it, f"{one[it]:.1f}", f"{two[it]:.1f}", f"{one[it] / two[it]:.2f}"]
            for it in PARALLEL_STAGES
        ]
    print_table(["with", "stage", "one worker, s", "two, s", "times as fast"], rows)


def compare_solvers(source: Path, out: Path) -> None:
    rows = []
    for solver in ("exact", "linear"):
        options = "--set", f"classifier.solver={solver}", "--cache", out / "cache"
        _, metrics, _ = run(source, out, *options, "--no-store-descriptors")
        accuracy, seconds = metrics["mean_class_accuracy"], metrics["seconds"]["classifier"]
        rows.append([solver, f"{100 * accuracy:.1f}", f"{seconds:.0f}"])
    print_table(["solver", "mean class accuracy, %", "seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Flowers 102")
    parser.add_argument("--out", type=Path, default=Path("runs/scale"))
    parser.add_argument("--only", action="append", choices=("solvers", "workers", "sizes"))
    parser.add_argument("--sizes", type=int, nargs="+", default=(SMALL, LARGE))
    arguments = parser.parse_args()
    originals, out = list(read_corpus(str(arguments.source)).usable), arguments.out
    tables = {
        "solvers": partial(compare_solvers, arguments.source, out),
        "workers": partial(compare_workers, originals, out),
        "sizes": partial(compare_sizes, originals, out, arguments.sizes),
    }
    print(describe_machine())
    for name in arguments.only or tables:
        print()
        tables[name]()


if __name__ == "__main__":
    main()
