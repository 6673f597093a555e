"""Published accuracies beside bowdist's, as the tables of docs/benchmarks.md."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import print_table
from bowdist.compare.table import percent
from bowdist.compare.trials import Variant, run_trials
from bowdist.pipeline.job import TrainJob


@dataclass(frozen=True)
class Table:
    folder: str
    published: dict[str, str]  # by a recipe's name and its changes, separated by spaces
    seeds: int = 3
    splits: tuple[int | None, ...] = (None,)


# The shape words and the color words alone, without the plain histograms that the recipes add.
_FUSION_ALONE = 'late-fusion encoding.codebooks=["feature","color"]'
_CL_DITC_ALONE = "cl-ditc encoding.plain=[]"
_RESIDUALS = dict.fromkeys(("vlad", "fisher", "best"), "")
# The MATLAB demo's words, and the black that it pads with.
_WORDS, _FRAME = "codebooks.feature.words=300", "features.frame=true"
_LEVELS = "encoding.kind=pyramid"

TABLES = [
    Table(
        "actions",
        {
            f"bow {_WORDS} {_FRAME} classifier.kernel=rbf": "77.5",
            f"bow {_WORDS} {_FRAME}": "81.7",
            f"bow {_WORDS} {_FRAME} {_LEVELS} classifier.kernel=rbf": "82.5",
            f"bow {_WORDS} {_FRAME} {_LEVELS}": "90.8",
            f"bow {_WORDS}": "",
            f"bow {_WORDS} {_LEVELS}": "",
            f"pyramid {_WORDS}": "",
        },
        seeds=5,
    ),
    Table(
        "scenes15",
        {
            f"bow {_LEVELS}": "81.4",
            f"bow {_LEVELS} {_FRAME}": "",
            f"bow {_LEVELS} features.step=4": "",
            "pyramid": "84.1",
            "pyramid-ditc": "85.4, at 5,000",
            "pyramid-ditc reduction.size=1000": "84.4",
            "llc": "",
        },
    ),
    Table("caltech10", {"keypoints": "75", "forest": "", "nearest": "", "pyramid-ditc": ""}),
    Table(
        "soccer",
        {
            "early-fusion": "about 89",
            "late-fusion": "about 89",
            "lrff": "",
            "color-attention": "above CL+PCA",
            "cl-pca": "",
            "cl": "about 95",
            "cl-ditc": "96",
            "cl-ditc-mining": "",
            "cl-ditc-paper codebooks.color.words=300 reduction.size=1000": "96",
            _FUSION_ALONE: "",
            _CL_DITC_ALONE: "",
            **_RESIDUALS,
        },
    ),
    Table(
        "flowers17",
        {
            "late-fusion": "",
            "color-attention": "about 5 under CL+DITC",
            "cl": "",
            "cl-ditc": "",
            "cl-ditc-mining": "close to 94.8",
            "cl-ditc-paper reduction.size=2000": "",
            _FUSION_ALONE: "",
            _CL_DITC_ALONE: "",
            **_RESIDUALS,
        },
        seeds=1,
        splits=(1, 2, 3),
    ),
    Table(
        "flowers102",
        {
            "late-fusion": "",
            "pyramid-color": "70.5",
            "color-attention": "70.8",
            "mkl": "72.8",
            "cl": "73.0",
            "cl-ditc": "75.2",
            "cl-ditc-mining": "77.3",
            "cl-ditc-paper": "75.2",
            _FUSION_ALONE: "",
            _CL_DITC_ALONE: "",
        },
    ),
]


def measure(table: Table, source: Path, out: Path, recipes: list[str] | None) -> None:
    chosen = {k: it for k, it in table.published.items() if not recipes or k.split()[0] in recipes}
    variants = [Variant(name, tuple(changes)) for name, *changes in map(str.split, chosen)]
    results = run_trials(
        TrainJob(source=str(source), out=str(out)), variants, table.splits, table.seeds
    )
    rows = [
        [f"`{it.variant.label}`", published, percent(it), f"{it.vector_length:,}"]
        for it, published in zip(results, chosen.values(), strict=True)
    ]
    print(f"\n### {table.folder}\n")
    print_table(["recipe and changes", "published, %", "bowdist, %", "vector length"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    parser.add_argument("--only", action="append", choices=[table.folder for table in TABLES])
    parser.add_argument("--recipe", action="append", help="only the rows of these")
    arguments = parser.parse_args()
    for table in TABLES:
        if not arguments.only or table.folder in arguments.only:
            measure(
                table, arguments.data / table.folder, arguments.out / table.folder, arguments.recipe
            )


if __name__ == "__main__":
    main()
