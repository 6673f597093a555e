"""Search: mean average precision, finding copies, binary codes, and the scan beside faiss's."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import best_seconds, describe_machine, print_table, run_module, train
from benchmarks.peers.tuned_faiss import faiss
from benchmarks.shapes import crop
from bowdist.arrays import Floats
from bowdist.corpus.inspection import find_images
from bowdist.corpus.source import read_corpus
from bowdist.features.feature_set import Picture
from bowdist.search.codes import BITS, Coder, inverse_lengths, nearest_codes
from bowdist.search.index import Index
from bowdist.search.queries import answer_queries
from bowdist.search.ranking import Ranker, shortlist_length

KINDS = None, "cl-ditc", "fisher"
COPIES, QUERIES, TOP, CODES = 200, 300, 10, 1_000_000


def build(source: Path, out: Path, recipe: str | None) -> Index:
    model: tuple[object, ...] = ()
    if recipe:
        train(
            source,
            run := out / f"{source.name}-{recipe}",
            "--recipe",
            recipe,
            "--no-store-descriptors",
        )
        model = "--model", run
    folder = out / f"{source.name}-{recipe or 'own'}-index"
    run_module("bowdist", "index", source, "--out", folder, "--no-prefect", *model)
    return Index.open(str(folder))


def vectors_of(index: Index) -> Floats:
    catalogue, blank = index.catalogue(), Picture(np.zeros((64, 64, 3), np.uint8))
    vectors = np.empty((len(catalogue), len(next(index.embedder().embed([blank])))), np.float32)
    for _, page in catalogue.pages():
        vectors[page] = Ranker(index.folder, catalogue).vectors(page, vectors.shape[1])
    return vectors


def mean_average_precision(scores: Floats, is_relevant: Floats) -> float:
    hits = np.take_along_axis(is_relevant, np.argsort(-scores, axis=1, kind="stable"), axis=1)
    precisions = hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return float(((precisions * hits).sum(axis=1) / hits.sum(axis=1)).mean())


def spoil(paths: list[str], folder: Path) -> list[str]:
    """Up to 15% cut from each edge, scaled by 0.4 to 1.2, and saved at a quality of 30 to 70."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for number, picture in enumerate(map(Image.open, paths)):
        cut = crop(picture, 0.15, random)
        size = (np.array(cut.size) * random.uniform(0.4, 1.2)).astype(int).tolist()
        cut.resize(size).save(folder / f"{number}.jpg", quality=int(random.integers(30, 71)))
    return [str(folder / f"{number}.jpg") for number in range(len(paths))]


def copies_found(index: Index, out: Path) -> str:
    """The shares of copies whose original is first, and among the first three."""
    catalogue = index.catalogue()
    drawn = np.random.default_rng(0).choice(len(catalogue), COPIES, replace=False)
    originals = [catalogue.paths[it] for it in drawn]
    answers = answer_queries(index, find_images(spoil(originals, out / "copies")), 3)
    found = np.array([[match.path for match in it] for it in answers if isinstance(it, list)])
    hits = 100 * (found == np.array(originals)[:, None]).mean(axis=0)
    return f"{hits[0]:.1f}; {hits.sum():.1f}"


def rate_kinds(source: Path, out: Path) -> Iterator[list[str]]:
    """Test images are the queries, and training images are searched."""
    images = {it.path: it for it in list(read_corpus(str(source)).usable)}
    for recipe in KINDS:
        index = build(source, out, recipe)
        vectors, paths = vectors_of(index), index.catalogue().paths
        listed = [images[paths[at]] for at in range(len(vectors))]
        labels, tested = (
            np.array([it.label for it in listed]),
            np.array([it.split == "test" for it in listed]),
        )
        codes = Coder.learn(vectors[~tested])(vectors)
        corners = np.unpackbits(codes.view(np.uint8), axis=1) * inverse_lengths(codes)[:, None]
        relevant = labels[tested, None] == labels[~tested]
        precisions = (
            mean_average_precision(it[tested] @ it[~tested].T, relevant)
            for it in (vectors, corners)
        )
        name = f"`{recipe}` model" if recipe else "tf-idf, no model"
        yield [name, *(f"{100 * it:.1f}" for it in precisions), copies_found(index, out)]


def rate_codes(source: Path, out: Path) -> Iterator[list[str]]:
    """Queries are images of the index, and do not count as their own matches."""
    for recipe in KINDS[:2]:
        index = build(source, out, recipe)
        ranker, vectors = Ranker(index.folder, index.catalogue()), vectors_of(index)
        queries = vectors[np.random.default_rng(0).choice(len(vectors), QUERIES, replace=False)]
        exact, coded = (ranker.search(queries, TOP + 1, exact=it) for it in (True, False))
        kept = [
            len({it.path for it in first[1:]} & {it.path for it in second}) / TOP
            for first, second in zip(exact, coded, strict=True)
        ]
        works = (partial(ranker.search, queries[:1], TOP, exact=it) for it in (True, False))
        times = (f"{1000 * it:.0f}" for it in best_seconds(*works, rounds=3))
        name = f"`{recipe}` model" if recipe else "tf-idf, no model"
        yield [name, f"{100 * np.mean(kept):.1f}", copies_found(index, out), *times]


def time_scan() -> Iterator[list[str]]:
    codes = np.random.default_rng(0).integers(0, 2**64, (CODES, BITS // 64), np.uint64)
    flat, inverses = faiss.IndexBinaryFlat(BITS), inverse_lengths(codes)
    flat.add(codes.view(np.uint8))
    for count in (TOP, shortlist_length(CODES, TOP)):
        theirs, ours = best_seconds(
            partial(flat.search, codes[:1].view(np.uint8), count),
            partial(nearest_codes, codes, inverses, codes[0], count),
        )
        yield [f"{count:,}", f"{1000 * theirs:.1f}", f"{1000 * ours:.1f}", f"{ours / theirs:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/search"))
    parser.add_argument("--only", action="append", choices=("kinds", "codes", "scan"))
    arguments = parser.parse_args()
    copies = "copy's original first; in three, %"
    tables = {
        "kinds": (
            ["Flowers 17", "mAP, %", "of the codes alone, %", copies],
            rate_kinds(arguments.data / "flowers17", arguments.out),
        ),
        "codes": (
            ["Flowers 102", "exact top ten kept, %", copies, "exact, ms", "by codes, ms"],
            rate_codes(arguments.data / "flowers102", arguments.out),
        ),
        "scan": (["best of a million codes", "faiss, ms", "bowdist, ms", "ratio"], time_scan()),
    }
    print(describe_machine())
    for name in arguments.only or tables:
        print()
        print_table(*tables[name])


if __name__ == "__main__":
    main()
