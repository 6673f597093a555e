"""A search of 10,000 and 100,000 images: its recall, its time on one core, and its size.

The index holds the DVD covers, Flowers 102, and mosaics of Tiny ImageNet for the rest. It is grown
from one size to the next. Run it with OPENBLAS_NUM_THREADS=1.
"""

import argparse
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

import bowdist
from benchmarks.copies import CHANGES, make_copies
from benchmarks.measuring import describe_machine, print_table
from benchmarks.search import build, covers, pictures, search, share_first
from bowdist.simd.jit import THREADS

_ACROSS = 4  # pictures of a mosaic, which then has as many keypoints as a photograph
_COPIES, _TOP = 30, 10


def draw_mosaics(source: Path, folder: Path, count: int) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{it}.jpg" for it in range(count)]
    if all(map(Path.exists, paths)):
        return paths

    def draw(number: int) -> None:
        chosen = tiles[np.random.default_rng(number).integers(len(tiles), size=(_ACROSS, _ACROSS))]
        cv2.imwrite(
            str(paths[number]),
            np.concatenate(np.concatenate(chosen, axis=1), axis=1),
            [cv2.IMWRITE_JPEG_QUALITY, 85],
        )

    with ThreadPoolExecutor(THREADS) as pool:
        tiles = np.array(list(pool.map(cv2.imread, sorted(map(str, source.rglob("*.JPEG"))))))
        list(pool.map(draw, range(count)))
    return paths


def grow(images: list[Path], out: Path, sizes: list[int]) -> dict[int, Path]:
    """Index the first so many images, each time by updating a copy of the last index."""
    folders = {it: out / f"large-{it}" for it in sizes}
    for (size, folder), last in zip(folders.items(), [None, *folders.values()], strict=False):
        if last and not folder.exists():
            last.copy(folder)
        build(images[:size], folder)
    return folders


def rate(data: Path, out: Path, sizes: list[int]) -> Iterator[list[str]]:
    (scans, photos), flowers = covers(data), pictures(data / "flowers102/jpg")
    mosaics = draw_mosaics(data / "tiny-imagenet-200", out / "mosaics", max(sizes) - len(flowers))
    originals = [flowers[it] for it in np.random.default_rng(1).permutation(len(flowers))[:_COPIES]]
    copies = [it for kind in CHANGES for it in make_copies(originals, out / "copies", kind)]
    others = flowers[:: len(flowers) // _COPIES]
    for size, folder in grow([*scans, *flowers, *mosaics], out, sizes).items():
        index, seconds = bowdist.open_index(folder), []
        index.search(copies[0])
        for query in copies:
            start = time.perf_counter()
            index.search(query)
            seconds.append(time.perf_counter() - start)
        both = (search(folder, others, "--top", _TOP, *it)[0] for it in ((), ("--exact",)))
        kept = [len({*coded} & {*exact}) / _TOP for coded, exact in zip(*both, strict=True)]
        stored = sum(it.stat().st_size for it in folder.rglob("*") if it.is_file())
        yield [
            f"{size:,}",
            share_first(search(folder, photos)[0], [scans[0].with_name(it.name) for it in photos]),
            share_first(search(folder, copies)[0], originals * len(CHANGES)),
            f"{100 * np.mean(kept):.1f}",
            "; ".join(f"{1000 * it:.0f}" for it in np.percentile(seconds, [50, 95])),
            f"{stored / size / 1000:.1f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/search"))
    parser.add_argument("--size", type=int, action="append")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    columns = (
        *(
            "images",
            "DVD cover first, %",
            "copy's original first, %",
            "`--exact`'s top ten kept, %",
        ),
        *("a query, ms: median; 95th percentile", "kB an image"),
    )
    print(f"{describe_machine()}\n")
    print_table(
        columns, rate(arguments.data, arguments.out.absolute(), arguments.size or [10_000, 100_000])
    )


if __name__ == "__main__":
    main()
