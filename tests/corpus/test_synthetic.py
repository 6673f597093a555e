from collections import Counter

import numpy as np
import pytest
from PIL import Image

from bowdist.corpus.source import read_corpus
from bowdist.corpus.synthetic import draw_corpus


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*.jpg")}


def test_the_drawing_is_a_corpus_of_six_classes(tmp_path):
    draw_corpus(tmp_path, images_per_class=2, side=40)
    images = read_corpus(str(tmp_path))
    assert list(Counter(image.label for image in images).values()) == [2] * 6
    with Image.open(next(iter(images)).path) as image:
        assert (image.format, image.size) == ("JPEG", (40, 40))


def test_the_seed_decides_the_drawing(tmp_path):
    for name, seed in {"a": 0, "b": 0, "c": 1}.items():
        draw_corpus(tmp_path / name, images_per_class=1, side=32, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


def test_a_corpus_grows_without_rewriting_its_files(tmp_path):
    draw_corpus(tmp_path, images_per_class=1, side=32)
    before = contents(tmp_path)
    draw_corpus(tmp_path, images_per_class=2, side=32, seed=1)
    assert before.items() < contents(tmp_path).items()


def test_every_class_is_equally_bright(tmp_path):
    draw_corpus(tmp_path, images_per_class=20, side=48)
    centre = (16, 16, 32, 32)
    brightness = [
        np.mean([Image.open(path).convert("L").crop(centre) for path in folder.iterdir()])
        for folder in tmp_path.iterdir()
    ]
    assert brightness == pytest.approx([np.mean(brightness)] * 6, rel=0.08)
