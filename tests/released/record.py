"""Store a run, models and indexes with the installed bowdist, and the answers that they give.

Run it once for each release, with that release's Python and constraints:

    python tests/released/record.py /example tests/released/NAME

The first argument is a new folder to work in, whose path the indexes keep. The results are
NAME.tar.xz and NAME.json, which never change afterwards.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

from bowdist.pipeline.indexing import update_index
from bowdist.pipeline.labelling import label_corpus

import bowdist
from bowdist.corpus.synthetic import draw_corpus
from bowdist.pipeline.job import IndexJob, LabelJob
from bowdist.pipeline.stages import cataloguing

COLORS = {"codebooks.color.words": 8}
COLOR_LEVEL = {**COLORS, "reduction.size": 32}
MODELS = {
    "histogram": ("bow", 400, {}),  # with enough words for shortlists
    "color-level": ("cl-ditc", 16, COLOR_LEVEL),
    "mining": ("cl-ditc-mining", 16, {**COLOR_LEVEL, "mining.subsets": 40}),
    "forest": ("forest", 16, {}),
    "keypoints": ("keypoints", 16, {}),
    "fisher": ("fisher", 2, {}),
    "aligned-fisher": ("best", 2, {}),
    "vlad": ("vlad", 2, {}),
    "linear-solver": ("pyramid-color", 8, {**COLORS, "classifier.solver": "linear"}),
    "pca": ("cl-pca", 8, {**COLORS, "reduction.size": 8}),
    "color-attention": ("color-attention", 8, COLORS),
    "lrff": ("lrff", 16, COLORS),
    "nearest": ("nearest", 16, {}),
}


def answers(*arguments):
    command = [sys.executable, "-m", "bowdist", *arguments, "queries", "--top", "3", "--json"]
    return [json.loads(line) for line in subprocess.check_output(command).splitlines()]


def store():
    draw_corpus(Path("queries"), images_per_class=1, side=96, seed=1)
    for count in (8, 10):  # The split of a corpus that has grown is not that of a fresh run.
        draw_corpus(Path("photos"), images_per_class=count, side=96)
        bowdist.train("photos", "run", recipe="late-fusion", words=16)
    shutil.rmtree("run/cache/descriptors")  # the bulk of it

    for name, (recipe, words, settings) in MODELS.items():
        bowdist.train("photos", name, recipe=recipe, words=words, settings=settings, cache="cache")
        shutil.copytree(f"{name}/model", f"models/{name}")

    label_corpus(LabelJob(model="run", source="photos", out="labels"))
    update_index(IndexJob(source="photos", out="indexes/vectors"))
    cataloguing.FEWEST_CODED = 50
    update_index(IndexJob(source="photos", out="indexes/codes", model="models/color-level"))


def main():
    work, result = (Path(it).resolve() for it in sys.argv[1:])
    work.mkdir()
    os.chdir(work)
    socket.gethostname = lambda: "example"
    store()
    models = [*Path("run/model").glob("*/model.json"), *Path("models").glob("*/current.json")]
    said = {
        "predict": {str(it.parent): answers("predict", it.parent) for it in sorted(models)},
        "search": {str(it): answers("search", it) for it in sorted(Path("indexes").iterdir())},
    }
    Path(f"{result}.json").write_text(json.dumps(said) + "\n")
    with tarfile.open(f"{result}.tar.xz", "w:xz") as archive:
        for name in ("photos", "queries", "run", "models", "labels", "indexes"):
            archive.add(name)


if __name__ == "__main__":
    main()
