"""A comparison as a picture: a curve for each recipe over one sweep, or else a dot for each row."""

import io
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bowdist.compare.trials import Result, Sweep

_ACCURACY = "mean class accuracy ± deviation, %"


def as_png(results: Sequence[Result], sweeps: Sequence[Sweep]) -> bytes:
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        is_curve = len(sweeps) == 1
        figure = Figure((7, 4 if is_curve else 1.2 + 0.35 * len(results)), layout="constrained")
        axes = figure.subplots()
        if is_curve:
            _draw_curves(axes, results, sweeps[0])
        else:
            _draw_dots(axes, results)
        axes.grid(alpha=0.25)
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi=120)
    return file.getvalue()


def _draw_curves(axes: Axes, results: Sequence[Result], sweep: Sweep) -> None:
    places = range(len(sweep.values))
    recipes = list(dict.fromkeys(it.variant.recipe for it in results))
    curves = []
    for recipe in recipes:
        means, spreads = _points([it for it in results if it.variant.recipe == recipe])
        curves.append(axes.errorbar(places, means, spreads, marker="o", capsize=3))
    axes.set_xticks(places, map(_printable, sweep.values))
    axes.set(xlabel=_printable(sweep.key), ylabel=_ACCURACY)
    axes.legend(curves, map(_printable, recipes))


def _draw_dots(axes: Axes, results: Sequence[Result]) -> None:
    means, spreads = _points(results)
    axes.errorbar(means, range(len(results)), xerr=spreads, fmt="o", capsize=3)
    axes.set_yticks(range(len(results)), [_printable(it.variant.label) for it in results])
    axes.set(xlabel=_ACCURACY, ylim=(len(results) - 0.5, -0.5))


def _points(results: Sequence[Result]) -> tuple[list[float], list[float]]:
    return [100 * it.accuracy for it in results], [100 * (it.spread or 0) for it in results]


def _printable(text: str) -> str:
    """A file name need not be UTF-8."""
    return text.encode(errors="replace").decode()
