"""The built-in networks, with their real weights, which the first run downloads."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest
from huggingface_hub import try_to_load_from_cache
from PIL import Image

import bowdist as api
from bowdist.errors import InputError
from bowdist.features.cues import CUES
from bowdist.features.feature_set import Picture
from bowdist.features.sets.network import Network
from bowdist.networks.loading import load_network
from bowdist.recipes.loading import built_in_recipes, load_recipe
from tests.networks.record import CASES, RECORD, picture
from tests.runs import assert_model_repeats_run
from tests.scenes import save, scene

pytestmark = pytest.mark.slow


def cosines(first, second):
    first, second = (
        it.astype(float) / np.linalg.norm(it.astype(float), axis=-1, keepdims=True)
        for it in (first, second)
    )
    return (first * second).sum(axis=-1).ravel()


@pytest.mark.parametrize(("model", "side"), CASES)
@pytest.mark.parametrize(("bits", "mean", "least"), [(32, 0.99999, 0.9999), (8, 0.985, 0.95)])
def test_the_tokens_are_those_of_transformers(model, side, bits, mean, least):
    recorded = np.load(RECORD)
    network, graph = load_network("", Network(model=model, side=side, bits=bits))
    vector, grid = network.look(picture(side), graph)
    expected = recorded[f"{model} {side} tokens"]
    expected = (
        expected[1:].reshape(grid.shape) if expected.ndim == 2 else expected.transpose(1, 2, 0)
    )
    found = np.append(cosines(grid, expected), cosines(vector, recorded[f"{model} {side} vector"]))
    assert (found.mean() > mean, found.min() > least) == (True, True), found


def test_no_weight_can_overflow_16_bits_and_no_batch_changes_a_result():
    network, graph = load_network("", Network(side=56))
    arrays = map(
        onnx.numpy_helper.to_array, onnx.load_from_string(graph.file.tobytes()).graph.initializer
    )
    weights = [it for it in arrays if it.dtype == np.int8]
    assert len(weights) == 12 * 6
    assert 2 * 255 * max(int(abs(it).max()) for it in weights) <= np.iinfo(np.int16).max

    pictures = [Picture(np.asarray(it)) for it in (scene(0), Image.new("RGB", (9, 9), "white"))]
    alone, together = (
        network.describe(it, {"tokens": CUES["tokens"]}, graph)[0]
        for it in (pictures[:1], pictures)
    )
    np.testing.assert_equal(alone.arrays(), together.arrays())


def test_weights_come_from_a_folder_if_they_are_the_published_ones(tmp_path):
    _, expected = load_network("", Network(side=28))
    shutil.copyfile(
        try_to_load_from_cache("facebook/dinov2-small", "model.safetensors"),
        tmp_path / "model.safetensors",
    )
    own = Network(side=28, weights=str(tmp_path))
    assert np.array_equal(load_network("", own)[1].file, expected.file)
    with (tmp_path / "model.safetensors").open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"?")
    with pytest.raises(InputError, match="is not the published"):
        load_network("", own)


@pytest.mark.parametrize("recipe", [it for it in built_in_recipes() if load_recipe(it).networks])
def test_a_recipe_learns_and_its_model_needs_no_weights(bowdist, run, corpus, tmp_path, recipe):
    side = 96 if recipe == "resnet50" else 84
    assert run(f"feature_sets.network.side={side}", recipe=recipe, words=8)["accuracy"] > 0.85
    offline = os.environ | {"HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    said = bowdist("predict", tmp_path / "run", corpus / "blue_dots/000.jpg", "--json", env=offline)
    assert json.loads(said.stdout)["label"] == "blue_dots"
    assert api.load(tmp_path / "run").classify(scene(0))[0].unknown
    assert_model_repeats_run(tmp_path / "run")


_WORDS = "codebooks.tokens.residuals=none", "classifier={kernel='intersection', fusion='validated'}"
_COLORS = "codebooks.color={features='network', cues={hue=1, color-names=1}, words=8}"


@pytest.mark.parametrize(
    "changes",
    [
        ["codebooks.tokens.residuals=fisher", "encoding.kind=pyramid", "classifier.solver=linear"],
        [
            *_WORDS,
            _COLORS,
            "encoding.kind=color-level",
            "reduction={kind='ditc', size=32}",
            "mining.subsets=20",
        ],
        [
            *_WORDS,
            _COLORS,
            "encoding.kind=color-attention",
            "classifier.fusion=lrff",
        ],
        [
            *_WORDS,
            "codebooks.tokens.trees=2",
            "reduction={kind='pca', size=8}",
            "classifier.kernel=rbf",
        ],
        [*_WORDS, "encoding.kind=llc", "classifier.rule=nearest"],
    ],
)
def test_every_kind_of_part_works_on_tokens(run, tmp_path, changes):
    changes = "feature_sets.network.side=84", "encoding.vectors=[]", *changes
    assert run(*changes, recipe="dinov2", words=32)["accuracy"] > 0.6  # Guessing gets a sixth.
    assert_model_repeats_run(tmp_path / "run")


def test_an_index_finds_a_darkened_view_by_the_network(bowdist, scheduler, tmp_path):
    photos = save(tmp_path / "photos", {it: scene(it) for it in range(8)})
    options = "--network", "dinov2-fast", "--match", "scene", "--scheduler", scheduler
    assert bowdist("index", photos, "--out", tmp_path / "index", *options).returncode == 0
    query = save(tmp_path, {"query": scene(5).crop((8, 8, 235, 195)).point(lambda it: it * 0.7)})
    assert (
        "photos/5.jpg"
        in bowdist("search", tmp_path / "index", query / "query.jpg", "--top", 1).stdout
    )
