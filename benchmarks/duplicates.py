"""Finding planted copies among photographs, beside imagededup's perceptual hash.

An error is a planted copy that is not paired with its original, or a pair of different photographs.
Some photographs are in a corpus twice already, and count against whichever tool finds them. The
peer has the threshold that makes its errors fewest.
"""

import argparse
import csv
import json
import subprocess
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.copies import CHANGES, make_copies
from benchmarks.measuring import describe_machine, print_table, run_module

type Pairs = set[tuple[str, ...]]

_COPIES, _LARGEST_THRESHOLD = 100, 14
_PEER = f"""
import json, sys
from imagededup.methods import PHash
found = PHash(verbose=False).find_duplicates(
    sys.argv[1], max_distance_threshold={_LARGEST_THRESHOLD}, scores=True
)
print(json.dumps(found, default=int))
"""


def count_errors(pairs: Pairs, planted: list[Path]) -> tuple[list[int], int]:
    """Return the copies of each kind that were missed, and the pairs of different photographs."""
    missed = dict.fromkeys(CHANGES, 0)
    for copy in planted:
        kind, _, original = copy.name.partition("-")
        missed[kind] += tuple(sorted([copy.name, original])) not in pairs
    sources = {frozenset(it.rpartition("-")[2] for it in pair) for pair in pairs}
    return list(missed.values()), sum(len(it) > 1 for it in sources)


def run_bowdist(folder: Path, out: Path) -> tuple[Pairs, float]:
    seconds = run_module("bowdist", "duplicates", folder, "--out", out, "--no-prefect").seconds
    groups = defaultdict[str, list[str]](list)
    for row in csv.DictReader((out / "duplicates.csv").read_text().splitlines()):
        groups[row["group"]].append(Path(row["path"]).name)
    return {pair for it in groups.values() for pair in combinations(sorted(it), 2)}, seconds


def run_peer(python: str, folder: Path) -> tuple[list[Pairs], float]:
    """Return its pairs at each threshold."""
    start = time.perf_counter()
    output = subprocess.run([python, "-c", _PEER, folder], check=True, capture_output=True).stdout
    found = [
        (tuple(sorted([name, it])), bits)
        for name, own in json.loads(output).items()
        for it, bits in own
    ]
    thresholds = range(_LARGEST_THRESHOLD + 1)
    return [
        {pair for pair, bits in found if bits <= it} for it in thresholds
    ], time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="a flat folder of JPEG files, with no - in their names"
    )
    parser.add_argument("python", help="an interpreter that has imagededup")
    parser.add_argument("--out", type=Path, default=Path("runs/duplicates"))
    arguments = parser.parse_args()
    photos = sorted(arguments.photos.absolute().glob("*.jpg"))
    drawn = np.random.default_rng(0).permutation(len(photos))
    with TemporaryDirectory() as scratch:
        folder, planted = Path(scratch), list[Path]()
        for number, kind in enumerate(CHANGES):
            planted += make_copies(
                [photos[it] for it in drawn[number :: len(CHANGES)][:_COPIES]], folder, kind
            )
        for photo in photos:
            (folder / photo.name).symlink_to(photo)
        own, own_seconds = run_bowdist(folder, arguments.out)
        theirs, their_seconds = run_peer(arguments.python, folder)
    best = min((count_errors(it, planted) for it in theirs), key=lambda it: sum(it[0]) + it[1])
    results = {
        "bowdist": (*count_errors(own, planted), own_seconds),
        "perceptual hash": (*best, their_seconds),
    }
    print(f"{describe_machine()}\n")
    print_table(
        ("missed", *CHANGES, "other pairs", "errors", "seconds"),
        (
            [k, *map(str, [*missed, other, sum(missed) + other, round(seconds)])]
            for k, (missed, other, seconds) in results.items()
        ),
    )


if __name__ == "__main__":
    main()
