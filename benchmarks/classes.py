"""Whole runs on corpora of hundreds or thousands of classes, with no option but the layout's."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import (
    compile_kernels,
    describe_machine,
    longest_stages,
    print_table,
    train,
)
from benchmarks.shapes import Shape
from bowdist.corpus.source import read_corpus
from bowdist.store.work_folder import REPORT

_CROPS = Shape("8,000 of 64 pixels in 2,000 classes", 8000, 2000, lambda it: it.resize((64, 64)))
_BOTH = "cl-ditc", "late-fusion"


def measure(data: Path, out: Path) -> Iterator[list[str]]:
    crops = _CROPS.derive(list(read_corpus(str(data / "flowers102")).usable), out)
    characters = "--label-pattern", r"([^/]+/character\d+)/"
    for name, source, options, recipes in [
        (_CROPS.name, crops, (), _BOTH),
        ("Omniglot", data / "omniglot", characters, _BOTH),
        ("Tiny ImageNet", data / "tiny-imagenet-200", (), _BOTH[:1]),
    ]:
        for recipe in recipes:
            with TemporaryDirectory(dir=out) as run:
                process, metrics = train(source, Path(run), "--recipe", recipe, *options)
                report = Path(run, REPORT).stat().st_size
            accuracy, peak = 100 * metrics["mean_class_accuracy"], process.peak_bytes / 1e9
            figures = (
                f"{accuracy:.1f}",
                f"{process.seconds:.0f}",
                f"{peak:.1f}",
                f"{report / 1e6:.1f}",
            )
            yield [name, f"`{recipe}`", *figures, longest_stages(metrics)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/shapes"))
    arguments = parser.parse_args()
    compile_kernels(_BOTH)
    print(f"{describe_machine()}\n")
    columns = "corpus", "recipe", "mean class accuracy, %", "seconds", "peak GB", "report, MB"
    print_table([*columns, "longest stages, s"], measure(arguments.data, arguments.out))


if __name__ == "__main__":
    main()
