"""A comparison as a table."""

from collections.abc import Sequence

from bowdist.compare.trials import Result
from bowdist.store.tables import csv_bytes

_COLUMNS = (
    "recipe",
    "settings",
    "mean_class_accuracy",
    "spread",
    "runs",
    "vector_length",
    "seconds",
    "interval_low",
    "interval_high",
    "baseline",
    "without_near_copies",
)


def as_csv(results: Sequence[Result]) -> bytes:
    rows: list[list[str | float]] = [
        [
            it.variant.recipe,
            " ".join(it.variant.changes),
            round(it.accuracy, 6),
            "" if it.spread is None else round(it.spread, 6),
            len(it.runs),
            it.vector_length,
            round(it.own_seconds, 2),
            *(round(share, 6) for share in (*it.interval, it.baseline)),
            "" if it.without_near_copies is None else round(it.without_near_copies, 6),
        ]
        for it in results
    ]
    return csv_bytes(_COLUMNS, rows)


def as_lines(results: Sequence[Result]) -> list[str]:
    has_leaks = any(it.leaks for it in results)
    rows = [["recipe", "accuracy, %", "95% interval", "vector length", "seconds"]]
    rows[0] += ["without leaks"] * has_leaks
    for it in results:
        interval = " to ".join(f"{100 * end:.1f}" for end in it.interval)
        clean = "none left" if (own := it.without_near_copies) is None else f"{100 * own:.1f}"
        rows.append([it.variant.label, percent(it), interval, f"{it.vector_length:,}"])
        rows[-1] += [f"{it.own_seconds:.1f}", *[clean] * has_leaks]
    width = max(len(row[0]) for row in rows)
    shared, runs = sum(it.shared_seconds for it in results), len(results[0].runs)
    spread = " and its standard deviation" * (runs > 1)
    return [
        *(label.ljust(width) + "".join(it.rjust(15) for it in cells) for label, *cells in rows),
        "",
        f"Mean class accuracy{spread}; runs of each: {runs}.",
        *["Some test images leak: a near copy or their group is in training."] * has_leaks,
        f"Always answering one class gives {results[0].baseline:.1%}.",
        f"Seconds are for one run, besides {shared:.1f} s in all for the words that runs share.",
    ]


def percent(result: Result) -> str:
    spread = "" if result.spread is None else f" ± {100 * result.spread:.1f}"
    return f"{100 * result.accuracy:.1f}{spread}"
