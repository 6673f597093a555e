"""The manual's examples of reading a run's stores without bowdist."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from bowdist.blocks import side_by_side
from bowdist.corpus.decode import decode_image
from bowdist.features.feature_set import MAIN, Picture
from bowdist.model.files import find_current, read_version
from bowdist.pipeline.encode import encode_corpus
from bowdist.pipeline.job import LabelJob
from bowdist.pipeline.pruning import prune_folder

MANUAL = Path(__file__).parents[1] / "docs/runs.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
DESCRIPTORS, VECTORS, ENCODED = EXAMPLES


@pytest.fixture(autouse=True)
def beside_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def execute(example):
    exec(example, names := {})
    return names


def model_and_pictures(paths):
    model = read_version(find_current("run"))
    return model, [Picture(decode_image(Path(it).read_bytes(), model.decoding)) for it in paths]


def assert_descriptors_are_the_models(example):
    found = execute(example)
    model, pictures = model_and_pictures([found["image"].path])
    (patches,) = model.extractor.describe(pictures)
    assert len(patches[MAIN])
    for name, expected in ("descriptors", "root-sift"), ("positions", "positions"):
        np.testing.assert_array_equal(found[name], patches[MAIN].arrays()[expected], strict=True)


def assert_vectors_are_the_models(example, corpus):
    found = execute(example)
    assert sorted(zip(found["paths"], found["labels"], strict=True)) == sorted(
        (str(it), it.parent.name) for it in corpus.glob("*/*.jpg")
    )
    model, pictures = model_and_pictures(found["paths"])
    np.testing.assert_array_equal(found["vectors"], side_by_side(model.encode(pictures)))


@pytest.mark.parametrize("example", EXAMPLES, ids=["descriptors", "vectors", "encoded"])
def test_an_example_takes_five_lines_and_no_bowdist(example):
    assert len([line for line in example.splitlines() if line]) <= 5
    assert "bowdist" not in example


def test_the_table_leads_to_each_images_rows_also_after_pruning(run, corpus):
    def check():
        for row in (0, 5, -1):
            assert_descriptors_are_the_models(DESCRIPTORS.replace("iloc[0]", f"iloc[{row}]"))
        assert_vectors_are_the_models(VECTORS, corpus)

    run(recipe="pyramid")
    check()

    first, second, *_ = sorted(corpus.glob("*/*.jpg"))
    first.unlink()
    shutil.copy(second, second.with_name("copy.jpg"))
    run(recipe="pyramid", keep_codebook=True)
    before = set(execute(VECTORS)["images"].descriptors)
    prune_folder("run", None, dry_run=False)
    assert set(execute(VECTORS)["images"].descriptors) != before
    check()


def test_encode_writes_all_the_blocks_of_each_image(run, corpus, scheduler):
    run("feature_sets.tiny.kind=thumbnail", "encoding.vectors=tiny", recipe="bow")
    encode_corpus(LabelJob(model="run", source=str(corpus), out="encoded", scheduler=scheduler))
    assert_vectors_are_the_models(ENCODED, corpus)
    assert execute(ENCODED)["vectors"].shape[1] == 32 + 3 * 8 * 8
