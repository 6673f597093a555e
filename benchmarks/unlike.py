"""The recipes, untuned, on corpora unlike those that their settings were chosen on."""

import argparse
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.measuring import print_table
from benchmarks.splitting import split_corpus
from bowdist.compare.table import percent
from bowdist.compare.trials import Variant, run_trials
from bowdist.corpus.images import ImageFile
from bowdist.corpus.source import read_corpus
from bowdist.pipeline.job import TrainJob

RECIPES = "late-fusion", "fisher", "best"

_ALIKE = "11", "12"  # coltsfoot and dandelion

# Gives the picture that stands for a Flowers 17 image, or None to leave the image out.
Change = Callable[[Image.Image, ImageFile, int], Image.Image | None]


def changes(scenes: Sequence[ImageFile]) -> dict[str, Change]:
    """Each also gets the image's number among those of its class and side."""
    random = np.random.default_rng(0)

    def off_centre(picture: Image.Image, image: ImageFile, number: int) -> Image.Image:
        scene = scenes[int(random.integers(len(scenes)))]
        canvas = Image.open(scene.address).convert("RGB").resize((600, 600))
        canvas.paste(picture.resize((300, 300)), tuple(random.choice([0, 300], 2).tolist()))
        return canvas

    def unequal(picture: Image.Image, image: ImageFile, number: int) -> Image.Image | None:
        size = np.geomspace(60, 3, 17).round()[int(str(image.label))]
        return picture if image.split == "test" or number < size else None

    return {
        "gray": lambda picture, *_: picture.convert("L"),
        "32 pixels": lambda picture, *_: ImageOps.fit(picture, (32, 32)),
        "off-centre": off_centre,
        "two classes": lambda picture, image, _: picture if image.label in _ALIKE else None,
        "unequal classes": unequal,
    }


def derive(images: Sequence[ImageFile], change: Change, folder: Path) -> Path:
    seen = Counter[tuple[str | None, str | None]]()
    for image in images:
        number = seen[image.split, image.label]
        seen[image.split, image.label] += 1
        if picture := change(Image.open(image.address), image, number):
            path = folder / f"{image.split}/{image.label}/{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, quality=95)
    return folder


def corpora(data: Path, out: Path) -> Iterator[tuple[str, Path]]:
    yield "15 scenes", data / "scenes15"
    textures = split_corpus(str(data / "kth-tips"), 0.5, 0)
    yield "10 textures", derive(textures, lambda picture, *_: picture, out / "textures")
    named = list(read_corpus(str(data / "flowers17")).usable)
    flowers = [image._replace(label=str(number // 80)) for number, image in enumerate(named)]
    for name, change in changes(list(read_corpus(str(data / "scenes15")).usable)).items():
        yield name, derive(flowers, change, out / name)


def measure(source: Path, out: Path) -> list[str]:
    job = TrainJob(source=str(source), out=str(out))
    results = run_trials(job, list(map(Variant, RECIPES)), [None], 1)
    shutil.rmtree(out / "cache")  # Together they would take 20 GB.
    chosen = results[-1].runs[0]["chosen"]
    heaviest = max(chosen["weights"], key=chosen["weights"].get)
    return [*map(percent, results), f"{chosen['background']:g}", heaviest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the corpora")
    parser.add_argument("--out", type=Path, default=Path("runs/unlike"))
    arguments = parser.parse_args()
    rows = (
        [name, *measure(source, arguments.out / "runs" / name)]
        for name, source in corpora(arguments.data, arguments.out / "corpora")
    )
    choices = "background in `best`", "its heaviest block"
    print_table(["corpus", *(f"`{it}`, %" for it in RECIPES), *choices], rows)


if __name__ == "__main__":
    main()
