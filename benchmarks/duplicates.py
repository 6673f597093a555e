"""Finding planted copies among photographs, beside imagededup's perceptual hash.

An error is a planted copy that is not paired with its original, or a pair of different photographs.
A corpus may hold some photographs twice already, so an unplanted pair is no error if OpenCV's SIFT
finds it to be one picture. The peer has the threshold that makes its errors fewest.
"""

import argparse
import csv
import json
import subprocess
import time
from collections import defaultdict
from functools import cache
from itertools import combinations
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from benchmarks.copies import CHANGES, make_copies
from benchmarks.measuring import describe_machine, print_table, run_module
from bowdist.arrays import Floats

type Pairs = set[tuple[str, ...]]

_COPIES, _LARGEST_THRESHOLD = 100, 10
_FEWEST_INLIERS = 40
_PEER = f"""
import json, sys
from imagededup.methods import PHash
found = PHash(verbose=False).find_duplicates(
    sys.argv[1], max_distance_threshold={_LARGEST_THRESHOLD}, scores=True
)
print(json.dumps(found, default=int))
"""


@cache
def sift_of(path: Path, is_mirrored: bool) -> tuple[Floats, Floats]:
    gray = np.asarray(Image.open(path).convert("L"))
    found, rows = cv2.SIFT.create(1500, 3, 0.01).detectAndCompute(
        gray[:, ::-1] if is_mirrored else gray, None
    )
    return np.array([it.pt for it in found]), np.asarray(rows)


@cache
def is_one_picture(first: Path, second: Path, is_mirrored: bool = False) -> bool:
    """Whether many matches fit a shift, a turn and a zoom to within a pixel and a half."""
    (places, rows), (other_places, others) = sift_of(first, is_mirrored), sift_of(second, False)
    matches = cv2.BFMatcher(crossCheck=True).match(rows, others)
    ends = places[[it.queryIdx for it in matches]], other_places[[it.trainIdx for it in matches]]
    _, inliers = cv2.estimateAffinePartial2D(*ends, ransacReprojThreshold=1.5, maxIters=20_000)
    return bool(inliers.sum() >= _FEWEST_INLIERS) or (
        not is_mirrored and is_one_picture(first, second, True)
    )


def count_errors(pairs: Pairs, planted: list[Path], photos: Path) -> list[int]:
    """Count the missed copies of each kind, the false pairs, all errors, and other true pairs."""
    missed = dict.fromkeys(CHANGES, 0)
    for copy in planted:
        kind, _, original = copy.name.partition("-")
        missed[kind] += tuple(sorted([copy.name, original])) not in pairs
    sources = {tuple(sorted(photos / it.rpartition("-")[2] for it in pair)) for pair in pairs}
    verdicts = [is_one_picture(first, second) for first, second in sources if first != second]
    errors = [*missed.values(), verdicts.count(False)]
    return [*errors, sum(errors), verdicts.count(True)]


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
    best = min((count_errors(it, planted, arguments.photos) for it in theirs), key=itemgetter(-2))
    rows = {
        "bowdist": [*count_errors(own, planted, arguments.photos), round(own_seconds)],
        "perceptual hash": [*best, round(their_seconds)],
    }
    columns = "missed", *CHANGES, "false pairs", "errors", "unplanted copies found", "seconds"
    print(f"{describe_machine()}\n")
    print_table(columns, ([name, *map(str, it)] for name, it in rows.items()))


if __name__ == "__main__":
    main()
