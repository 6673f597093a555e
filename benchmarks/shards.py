"""Training from WebDataset shards beside training from class folders, on a disk and on S3.

AWS_ENDPOINT_URL must name a server without TLS. The run folder is beside the corpus, so on S3 the
requests are those for both.
"""

import argparse
import io
import json
import os
import shutil
import tarfile
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import s3fs

from benchmarks.measuring import compile_kernels, describe_machine, print_table, run_module
from benchmarks.proxy import counting
from bowdist.corpus.source import read_corpus
from bowdist.storage.files import read_bytes

_IMAGES_PER_SHARD = 1000
_DELAY = 0.03  # seconds, added to each request


def lay_out(source: Path, out: Path) -> None:
    """Write the corpus to `folders` and to `shards`."""
    corpus = read_corpus(str(source)).usable
    (out / "shards").mkdir()
    for split, images in {"train": corpus.training, "test": corpus.test}.items():
        for number, some in enumerate(batched(images, _IMAGES_PER_SHARD, strict=False)):
            with tarfile.open(out / f"shards/{split}-{number:06}.tar", "w") as shard:
                for image in some:
                    path, folder = Path(image.address), out / "folders" / split / image.label
                    folder.mkdir(parents=True, exist_ok=True)
                    stem = f"{image.stamp:x}"  # Classes may have files of one name.
                    shard.add(shutil.copy(path, folder), stem + path.suffix)
                    label = tarfile.TarInfo(f"{stem}.cls")
                    label.size = len(image.label.encode())
                    shard.addfile(label, io.BytesIO(image.label.encode()))


def measure(disk: str, store: str, recipe: str) -> Iterator[list[str]]:
    places = {"a disk": (disk, 0), "S3": (store, 0), "S3, 30 ms away": (store, _DELAY)}
    for kind in ("folders", "shards"):
        s3fs.S3FileSystem().put(f"{disk}/{kind}/", f"{store}/{kind}/", recursive=True)
        for name, (place, delay) in places.items():
            os.sync()
            out = f"{place}/run-{kind}-{delay}"
            command = "train", f"{place}/{kind}", "--out", out, "--recipe", recipe, "--no-prefect"
            with counting(os.environ["AWS_ENDPOINT_URL"], delay) as (url, seen):
                process = run_module("bowdist", *command, environment={"AWS_ENDPOINT_URL": url})
            metrics = json.loads(read_bytes(f"{out}/metrics.json"))
            accuracy, images = 100 * metrics["mean_class_accuracy"], sum(metrics["images"].values())
            figures = f"{accuracy:.1f}", f"{process.seconds:.1f}", f"{len(seen) / images:.2f}"
            yield [f"{kind} on {name}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a corpus with a split")
    parser.add_argument("place", help="such as s3://bucket/empty-folder")
    parser.add_argument("--recipe", default="cl-ditc")
    arguments = parser.parse_args()
    compile_kernels([arguments.recipe])
    print(f"{describe_machine()}\n")
    with TemporaryDirectory() as scratch:
        lay_out(arguments.source, Path(scratch))
        columns = "source", "mean class accuracy, %", "seconds", "requests an image"
        print_table(columns, measure(scratch, arguments.place, arguments.recipe))


if __name__ == "__main__":
    main()
