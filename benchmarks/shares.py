"""How much of a run is decoding, the kernels that every image passes through, and the system."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.measuring import best_seconds, compile_kernels, describe_machine, print_table, train
from bowdist.corpus.decode import decode_image
from bowdist.corpus.images import ImageFile
from bowdist.corpus.source import read_corpus
from bowdist.features.feature_set import Picture
from bowdist.model.files import find_current, read_version
from bowdist.model.model import Model
from bowdist.simd.jit import THREADS
from bowdist.storage.files import read_bytes

_TIMED_IMAGES = 200


def bare_seconds(model: Model, images: Sequence[ImageFile]) -> list[float]:
    """Of decoding and of encoding all the images on one core, from a sample of them in memory."""
    files = [read_bytes(it.address) for it in images[:: max(1, len(images) // _TIMED_IMAGES)]]
    decode = partial(decode_image, decoding=model.decoding)
    pictures = list(map(decode, files))
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        seconds = best_seconds(
            lambda: [decode(it).shape for it in files], lambda: model.encode(map(Picture, pictures))
        )
    return [it * len(images) / len(files) for it in seconds]


def measure(source: Path, recipe: str) -> list[str]:
    with TemporaryDirectory() as out:
        before = psutil.cpu_times()
        process, _ = train(source, Path(out), "--recipe", recipe)
        after = psutil.cpu_times()
        model = read_version(find_current(out))
    parts = bare_seconds(model, list(read_corpus(str(source)).usable))
    parts += [after.system + after.iowait - before.system - before.iowait, after.idle - before.idle]
    shares = [100 * it / (THREADS * process.seconds) for it in parts]
    return [f"`{recipe}`", *(f"{it:.0f}" for it in (*shares, 100 - sum(shares)))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--recipe", action="append", help="by default, bow and cl-ditc")
    arguments = parser.parse_args()
    compile_kernels(recipes := arguments.recipe or ["bow", "cl-ditc"])
    print(f"{describe_machine()}\n")
    columns = "% of the cores' time", "decoding", "kernels", "system and disk", "idle", "the rest"
    print_table(columns, (measure(arguments.source, it) for it in recipes))


if __name__ == "__main__":
    main()
