"""How well a search finds objects, places, copies and similar images, with default settings."""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.copies import CHANGES, make_copies
from benchmarks.measuring import describe_machine, print_table, run_module, train
from bowdist.corpus.source import read_corpus

MATCHES = "both", "object", "scene"

_COPIES = 150
_NEAR_FRAMES = 2
_NETWORK = "dinov2-fine"


def build(images: Sequence[Path], index: Path, *options: object) -> float:
    """Index some files, and return the seconds that it took."""
    index.parent.mkdir(parents=True, exist_ok=True)
    (listed := index.with_suffix(".csv")).write_text("\n".join(map(str, ["path", *images])))
    return run_module("bowdist", "index", listed, "--out", index, "--no-prefect", *options).seconds


def search(
    index: Path, queries: Sequence[Path], *options: object
) -> tuple[list[list[Path]], float]:
    """Return each query's matches, and the seconds that they took."""
    process = run_module("bowdist", "search", index, *queries, "--json", *options)
    answers = {it["query"]: it["matches"] for it in map(json.loads, process.output.splitlines())}
    return [[Path(it["path"]) for it in answers[str(query)]] for query in queries], process.seconds


def pictures(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(folder.absolute().glob(f"{pattern}.jpg"))


def covers(data: Path) -> tuple[list[Path], list[Path]]:
    """Return the scans of the DVD covers, and the photographs of them."""
    scans = pictures(data / "dvd_covers/Reference")
    return scans, [it for it in pictures(data / "dvd_covers", "*/*") if it not in scans]


def share_first(found: Sequence[Sequence[Path]], right: Sequence[Path]) -> str:
    return f"{100 * np.mean([own[0] == it for own, it in zip(found, right, strict=True)]):.1f}"


def rate_objects(data: Path, out: Path, matches: Sequence[str]) -> Iterator[list[str]]:
    (scans, photos), flowers = covers(data), pictures(data / "flowers102/jpg")
    originals = [flowers[it] for it in np.random.default_rng(0).permutation(len(flowers))[:_COPIES]]
    right = [scans[0].with_name(it.name) for it in photos]
    build(scans, out / "covers")
    build([*scans, *flowers], out / "flowers")
    works = {
        "DVD covers": ("covers", photos, right),
        "among Flowers 102": ("flowers", photos, right),
        **{
            f"a {it} copy": ("flowers", make_copies(originals, out / "copies", it), originals)
            for it in CHANGES
        },
    }
    for name, (index, queries, wanted) in works.items():
        yield [
            name,
            *(
                share_first(search(out / index, queries, "--match", it)[0], wanted)
                for it in matches
            ),
        ]


def rate_places(
    data: Path, out: Path, matches: Sequence[str], network: str | None = None
) -> Iterator[list[str]]:
    frames, index = pictures(data / "GardensPointWalking/day_right"), out / f"gardens-{network}"
    build(frames, index, *(("--network", network) if network else ()))
    for walk in "day_left", "night_right":
        queries = pictures(data / "GardensPointWalking" / walk)
        found = (search(index, queries, "--match", it)[0] for it in matches)
        misses = np.array([[frames.index(it[0]) for it in own] for own in found]) - range(
            len(queries)
        )
        yield [
            f"Gardens Point, {walk}, {f'`{network}`' if network else 'no network'}",
            *(f"{100 * it:.1f}" for it in (abs(misses) <= _NEAR_FRAMES).mean(axis=1)),
        ]


def rate_network(data: Path, out: Path, matches: Sequence[str]) -> Iterator[list[str]]:
    yield from rate_places(data, out, matches, _NETWORK)
    scans, photos = covers(data)
    build(scans, index := out / "covers-network", "--network", _NETWORK)
    right = [scans[0].with_name(it.name) for it in photos]
    found = (search(index, photos, "--match", it)[0] for it in matches)
    yield [f"DVD covers, `{_NETWORK}`", *(share_first(it, right) for it in found)]


def rate_similar(data: Path, out: Path, matches: Sequence[str]) -> Iterator[list[str]]:
    """Test images are the queries, and training images are searched."""
    corpus = read_corpus(str(data / "flowers17")).usable
    known, queries = (
        {Path(it.address): it.label for it in own} for own in (corpus.training, corpus.test)
    )
    for recipe in None, "cl-ditc":
        if recipe:
            train(data / "flowers17", out / recipe, "--recipe", recipe, "--no-store-descriptors")
        build(
            list(known),
            index := out / f"similar-{recipe}",
            *(("--model", out / recipe) if recipe else ()),
        )
        row = [f"Flowers 17, mAP, {f'a `{recipe}`' if recipe else 'no'} model"]
        for match in matches:
            found, _ = search(index, list(queries), "--match", match, "--top", len(known))
            hits = (
                np.array([[known[it] for it in own] for own in found])
                == np.c_[list(queries.values())]
            )
            precisions = hits.cumsum(axis=1) / np.arange(1, len(known) + 1)
            row.append(f"{100 * ((precisions * hits).sum(axis=1) / hits.sum(axis=1)).mean():.1f}")
        yield row


def main() -> None:
    tables: dict[str, Callable[[Path, Path, Sequence[str]], Iterator[list[str]]]] = {
        "objects": rate_objects,
        "places": rate_places,
        "network": rate_network,
        "similar": rate_similar,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/search"))
    parser.add_argument("--only", action="append", choices=tables)
    parser.add_argument("--match", action="append", choices=MATCHES)
    arguments = parser.parse_args()
    matches, out = arguments.match or MATCHES, arguments.out.absolute()
    rows = (
        row for it in arguments.only or tables for row in tables[it](arguments.data, out, matches)
    )
    print(f"{describe_machine()}\n")
    print_table(["right image first, %", *matches], rows)


if __name__ == "__main__":
    main()
