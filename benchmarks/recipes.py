"""Accuracy, time and memory of whole runs from an empty folder, beside the public pipeline."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from benchmarks.measuring import (
    Process,
    compile_kernels,
    describe_machine,
    longest_stages,
    print_table,
    run_module,
    train,
)
from bowdist.recipes.loading import built_in_recipes, load_recipe

PEER = "the public pipeline"

Outcome = tuple[Process, float, str]  # with its mean class accuracy and its longest stages


def measure(source: Path, recipes: Sequence[str]) -> Iterator[tuple[str, Outcome]]:
    compile_kernels(recipes)
    peer = run_module("benchmarks.peers.public_pipeline", source)
    yield PEER, (peer, float(peer.output), "")
    for recipe in recipes:
        with TemporaryDirectory() as folder:
            process, metrics = train(source, Path(folder), "--recipe", recipe)
        yield recipe, (process, metrics["mean_class_accuracy"], longest_stages(metrics, 4))


def plot(points: Mapping[str, tuple[float, float]], title: str, file: Path) -> None:
    """Seconds and accuracies. The names stand in a column, since many points lie close."""
    figure = Figure((8, 5.2), layout="constrained")
    axes = figure.subplots()
    ranked = sorted(points.items(), key=lambda item: item[1][::-1])
    for rank, (name, (seconds, accuracy)) in enumerate(ranked):
        color = "tab:red" if name == PEER else "tab:blue"
        axes.plot(seconds, 100 * accuracy, "o", color=color, zorder=3)
        axes.annotate(
            f"{name}: {accuracy:.1%}, {seconds:.0f} s",
            (seconds, 100 * accuracy),
            (1.03, (rank + 0.5) / len(ranked)),
            textcoords="axes fraction",
            fontsize=9,
            verticalalignment="center",
            arrowprops={"arrowstyle": "-", "color": "0.8", "linewidth": 0.6, "relpos": (0, 0.5)},
        )
    axes.set(xscale="log", xlabel="seconds", ylabel="mean class accuracy, %", title=title)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_minor_formatter("")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--recipe", action="append", help="by default, all without a network")
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    arguments = parser.parse_args()
    points: dict[str, tuple[float, float]] = {}

    def rows() -> Iterator[list[str]]:
        recipes = arguments.recipe or [
            it for it in built_in_recipes() if not load_recipe(it).networks
        ]
        for name, (process, accuracy, stages) in measure(arguments.source, recipes):
            points[name] = process.seconds, accuracy
            figures = 100 * accuracy, process.seconds, points[PEER][0] / process.seconds
            cells = map(
                format,
                (*figures, process.peak_bytes / 1e9),
                (".1f", ".1f", ".2f", ".1f"),
                strict=True,
            )
            yield [name if name == PEER else f"`{name}`", *cells, stages]

    print(f"{describe_machine()}\n")
    columns = "method", "accuracy, %", "seconds", "times as fast", "peak GB", "longest stages, s"
    print_table(columns, rows())
    if arguments.plot:
        plot(points, arguments.source.name, arguments.plot)


if __name__ == "__main__":
    main()
