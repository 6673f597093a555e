"""Training from WebDataset shards beside training from class folders, on a disk and on S3.

AWS_ENDPOINT_URL must name a server without TLS. The run folder is local, so every request counted
is one for the corpus.
"""

import argparse
import io
import os
import shutil
import tarfile
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import s3fs

from benchmarks.measuring import compile_kernels, describe_machine, print_table, train
from benchmarks.proxy import counting
from bowdist.corpus.source import read_corpus

_IMAGES_PER_SHARD = 1000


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
                    shard.add(shutil.copy(path, folder), path.name)
                    label = tarfile.TarInfo(f"{path.stem}.cls")
                    label.size = len(image.label.encode())
                    shard.addfile(label, io.BytesIO(image.label.encode()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a corpus with a split")
    parser.add_argument("place", help="such as s3://bucket/empty-folder")
    parser.add_argument("--recipe", default="bow")
    arguments, rows = parser.parse_args(), []
    compile_kernels([arguments.recipe])
    with TemporaryDirectory() as scratch, counting(os.environ["AWS_ENDPOINT_URL"]) as (url, seen):
        lay_out(arguments.source, Path(scratch))
        for kind in ("folders", "shards"):
            s3fs.S3FileSystem().put(
                f"{scratch}/{kind}/", f"{arguments.place}/{kind}/", recursive=True
            )
        os.environ["AWS_ENDPOINT_URL"] = url
        for name, place in {"a disk": scratch, "S3": arguments.place}.items():
            for kind in ("folders", "shards"):
                seen.clear()
                os.sync()
                out = Path(scratch, "run")
                process, metrics = train(f"{place}/{kind}", out, "--recipe", arguments.recipe)
                accuracy = f"{100 * metrics['mean_class_accuracy']:.1f}"
                rows.append(
                    [f"{kind} on {name}", accuracy, f"{process.seconds:.1f}", f"{len(seen):,}"]
                )
                shutil.rmtree(out)
    print(f"{describe_machine()}\n")
    print_table(("source", "mean class accuracy, %", "seconds", "requests"), rows)


if __name__ == "__main__":
    main()
