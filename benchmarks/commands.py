"""Every command and the Python calls, on a small corpus and a large one."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import bowdist
from benchmarks.measuring import (
    best_seconds,
    compile_kernels,
    describe_machine,
    free_port,
    print_table,
    run_module,
)
from benchmarks.shapes import SMALL
from bowdist.corpus.images import ImageFile
from bowdist.corpus.source import read_corpus

_BATCH, _QUERIES = 500, 100
_ROUNDS = 3

Figures = Iterator[tuple[str, str]]


def time_commands(source: Path, out: Path) -> Figures:
    run, index, network = out / "run", out / "index", out / "network"
    image, *_ = queries = [it.path for it in _some_images(source, _QUERIES)]
    training = "train", source, "--out", run, "--no-prefect"
    archive = shutil.make_archive(str(out / "corpus"), "zip", source)
    once = {
        "`train`": training,
        "`predict`, all": ("predict", run, source),
        "`evaluate`": ("evaluate", run, source),
        "`label`": ("label", run, source, "--out", out / "labels", "--no-prefect"),
        "`label`, from a zip file": ("label", run, archive, "--out", out / "zip", "--no-prefect"),
        "`encode`": ("encode", run, source, "--out", out / "vectors"),
        "`duplicates`": ("duplicates", source, "--out", out / "copies", "--no-prefect"),
        "`index`": ("index", source, "--out", index, "--no-prefect"),
        f"`search`, up to {_QUERIES} images": ("search", index, *queries),
        "`train`, `dinov2-fast`": (*training[:3], network, "--no-prefect", "--recipe=dinov2-fast"),
    }
    repeatable = {
        "`predict` with that, one image": ("predict", network, image),
        "`inspect`": ("inspect", source),
        "`train` again, nothing changed": training,
        "`index` again": once["`index`"],
        "`predict`, one image": ("predict", run, image),
        "`explain`": ("explain", run, image, "--out", out / "why.png"),
        "`search`, one image": ("search", index, image),
        "`status`": ("status", run),
        "`prune`": ("prune", run),
    }
    for name, command in (once | repeatable).items():
        rounds = _ROUNDS if name in repeatable else 1
        best = min(run_module("bowdist", *command) for _ in range(rounds))
        yield name, f"{best.seconds:.2f} s, {best.peak_bytes / 1e9:.1f} GB"


def time_calls(source: Path, out: Path) -> Figures:
    some, model = _some_images(source, _BATCH), bowdist.load(out / "run")
    paths, labels = [it.path for it in some], [it.label for it in some]
    singly: dict[str, Callable[[str], object]] = {
        "a loaded model": model.predict,
        "an open index": bowdist.open_index(out / "index").search,
    }
    for name, ask in singly.items():
        each = (best_seconds(partial(ask, path), rounds=2)[0] for path in paths[:50])
        yield f"{name}, one image; median", f"{1000 * median(each):.1f} ms"
    transformer, classifier = bowdist.BagOfWordsTransformer(), bowdist.BagOfWordsClassifier()
    calls: dict[str, Callable[[], object]] = {
        "a loaded model": partial(model.predict, paths),
        "`BagOfWordsTransformer.fit`": partial(transformer.fit, paths),
        "its `transform`": partial(transformer.transform, paths),
        "`BagOfWordsClassifier.fit`": partial(classifier.fit, paths, labels),
    }
    for name, call in calls.items():
        (seconds,) = best_seconds(call, rounds=1)
        yield f"{name}, up to {_BATCH} images", f"{1000 * seconds / len(paths):.1f} ms each"


def _some_images(source: Path, most: int) -> list[ImageFile]:
    images = list(read_corpus(str(source)).usable)
    return images[:: -(-len(images) // most)]


def time_starts(source: Path, out: Path) -> Figures:
    def fresh(*options: str, **environment: str) -> float:
        shutil.rmtree(out / "run", ignore_errors=True)
        return run_module(
            "bowdist", "train", source, "--out", out / "run", *options, environment=environment
        ).seconds

    warm = min(fresh("--no-prefect") for _ in range(_ROUNDS))
    cold = fresh("--no-prefect", NUMBA_CACHE_DIR=str(out / "kernels"))
    yield "directly", f"{warm:.1f}"
    yield "the first after installing", f"{cold:.1f}"
    with prefect_server(out / "prefect") as environment:
        flow = min(fresh(**environment) for _ in range(_ROUNDS))
    yield "as a flow, on a running Prefect server", f"{flow:.1f}"


@contextmanager
def prefect_server(home: Path) -> Iterator[dict[str, str]]:
    port = free_port()
    environment = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
    }
    command = [
        sys.executable,
        "-m",
        "prefect",
        "server",
        "start",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"{environment['PREFECT_API_URL']}/health"):
                    break
                time.sleep(0.5)
            yield environment
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the large corpus")
    parser.add_argument("--out", type=Path, default=Path("runs/shapes"))
    parser.add_argument("--only", action="append", choices=("starts", "commands"))
    arguments = parser.parse_args()
    small = SMALL.derive(list(read_corpus(str(arguments.source)).usable), arguments.out)
    compile_kernels(["cl-ditc"])
    print(f"{describe_machine()}\n")
    if "starts" in (arguments.only or ["starts"]):
        with TemporaryDirectory() as out:
            print_table([f"`train` on {SMALL.name}", "seconds"], time_starts(small, Path(out)))
    if "commands" in (arguments.only or ["commands"]):
        columns = []
        for source in (small, arguments.source):
            with TemporaryDirectory() as out:
                columns.append(
                    dict(time_commands(source, Path(out))) | dict(time_calls(source, Path(out)))
                )
        rows = ([name, *(it[name] for it in columns)] for name in columns[0])
        print()
        print_table(["`cl-ditc`", SMALL.name, arguments.source.name], rows)


if __name__ == "__main__":
    main()
