"""A user's own ONNX file, and a network that is missing."""

import os
import shutil
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

import bowdist as api
from bowdist.errors import InputError
from bowdist.features.cues import CUES
from bowdist.features.cues.tokens import as_descriptors
from bowdist.features.feature_set import Picture
from bowdist.features.patches import X, Y
from bowdist.features.sets.network import Network, _as_grid
from bowdist.networks.loading import load_network
from bowdist.pipeline.index import update_index
from bowdist.pipeline.job import IndexJob
from bowdist.recipes.loading import load_recipe
from bowdist.search.index import Index
from tests.runs import assert_model_repeats_run, learned, records, redone


def settings(path):
    return f"feature_sets.network={{model='{path}', side=48}}"


def test_descriptors_are_narrow_and_keep_the_tokens_angles(random):
    tokens = (random.standard_t(4, (50, 384)) + random.normal(size=(50, 1))).astype("f4")
    rows = as_descriptors(tokens).astype(float)
    assert (rows.max() <= 127, np.linalg.norm(rows, axis=1).max() <= 255) == (True, True)
    signed = rows[:, :384] - rows[:, 384:]
    assert np.corrcoef(signed) == pytest.approx(np.corrcoef(tokens), abs=0.02)


def test_leading_tokens_are_no_patches(random):
    tokens = random.random((1 + 4 + 25, 3))
    vector, grid = _as_grid(tokens)
    np.testing.assert_equal((vector, grid[1, 0]), (tokens[0], tokens[10]))
    np.testing.assert_equal(_as_grid(tokens[5:])[0], tokens[5:].mean(axis=0))


def test_colors_are_described_where_the_tokens_are(own_network):
    network, graph = load_network("", Network(model=str(own_network), side=48))
    rgb = np.full((120, 180, 3), 128, np.uint8)
    rgb[20:40, 120:150] = 255, 0, 0
    (patches,) = network.describe([Picture(rgb)], {it: CUES[it] for it in ("tokens", "hue")}, graph)
    assert (len(patches), patches.vector.shape) == (36, (1, network.vector_width))
    for rows in patches.descriptors.values():
        strangest = abs(rows - np.median(rows, axis=0)).sum(axis=1).argmax()
        assert patches.positions[strangest, [X, Y]].tolist() == [192, 64]


@pytest.mark.slow
@pytest.mark.parametrize("change", ["encoding.kind=pyramid", "feature_sets.network.vector=mean"])
def test_a_model_holds_its_network_with_any_weights_from_beside_it(
    run, own_network, tmp_path, change
):
    copy = tmp_path / "exported/own.onnx"
    copy.parent.mkdir()
    onnx.save(onnx.load(own_network), copy, save_as_external_data=True, location="own.onnx.data")
    changes = ["encoding.codebooks=[]"] * ("vector" in change)
    run(settings(copy), change, *changes, recipe="dinov2", words=8)
    shutil.rmtree(copy.parent)
    assert_model_repeats_run(tmp_path / "run")


@pytest.mark.slow
def test_a_moved_file_is_the_same_network_and_a_kept_one_needs_no_file(run, own_network, tmp_path):
    job = {"recipe": "dinov2", "words": 4}
    run(settings(own_network), **job)
    before = records(tmp_path / "run")
    run(settings(copy := shutil.copy(own_network, tmp_path)), **job)
    assert "descriptors" not in redone(before, tmp_path / "run")
    run(settings(copy), out="unstored", store_descriptors=False, **job)
    assert learned(tmp_path / "unstored") == learned(tmp_path / "run")
    (tmp_path / "own.onnx").unlink()
    assert run(keep_codebook=True, **job)["model"]["objection"] is None


@pytest.mark.slow
def test_a_vector_alone_is_explained_and_indexes(
    bowdist, run, own_network, corpus, scheduler, tmp_path
):
    for pattern in "dots", "grid":
        for color in "blue", "orange":
            shutil.rmtree(corpus / f"{color}_{pattern}")
    run(settings(own_network), "encoding.codebooks=[]", recipe="dinov2")
    image = Image.new("RGB", (96, 96), "gray")
    image.paste((215, 122, 30), (60, 10, 86, 36))
    evidence = api.load(tmp_path / "run").explain(image, "orange_stripes").evidence
    assert np.unravel_index(evidence.argmax(), evidence.shape) == pytest.approx((2.5, 8.5), abs=1.6)
    options = "--out", tmp_path / "index", "--match", "scene", "--scheduler", scheduler
    assert bowdist("index", corpus, "--model", tmp_path / "run", *options).returncode == 0
    (matches,) = api.open_index(tmp_path / "index").search([corpus / "blue_stripes/000.jpg"], top=4)
    assert all("blue" in it.path for it in matches)


@pytest.mark.slow
def test_an_index_keeps_its_network_as_it_grows(own_network, corpus, scheduler, tmp_path):
    recipe, source = tmp_path / "own.toml", tmp_path / "source"
    recipe.write_text(f"extends = 'dinov2'\n{settings(own_network)}")
    shutil.copytree(corpus / "blue_dots", source / "first")

    def index(network=None):
        job = {"match": "scene", "network": network and str(network), "scheduler": scheduler}
        update_index(IndexJob(source=str(source), out=str(tmp_path / "index"), **job))
        return (found := Index.open(str(tmp_path / "index"))).embedder_name, found.embedders()[0]

    assert index()[1].recipe is None
    first, _ = index(recipe)
    shutil.copy(corpus / "blue_grid/000.jpg", source)
    recipe.write_text(f"extends = 'dinov2'\n{settings(shutil.copy(own_network, tmp_path))}")
    assert [index()[0], index(recipe)[0]] == [first, first]
    max((tmp_path / "index/embedders" / first).glob("*.npy")).write_text("damaged")
    assert index(recipe)[1].recipe
    shutil.copytree(corpus, source / "all")
    recipe.unlink()
    name, grown = index()
    assert (name != first, list(grown.extractor.graphs)) == (True, ["network"])
    with pytest.raises(InputError, match="takes a recipe with a network"):
        index("bow")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"side": 64}, r"of \['any', 3, 48, 48\], but with side = 64"),
        ({"tokens": "mean"}, "name it as `vector`"),
        ({"tokens": "channels last"}, "not square"),
        ({"vector": "cls"}, "no output 'cls', but 'map', 'mean'"),
    ],
)
def test_a_network_that_does_not_fit_its_settings_is_refused(own_network, given, message):
    with pytest.raises(InputError, match=message):
        load_network("", Network(**{"model": str(own_network), "side": 48, **given}))


def test_a_file_that_is_no_network_is_refused(tmp_path):
    (path := tmp_path / "page.onnx").write_text("<html>")
    with pytest.raises(InputError, match=r"page\.onnx"):
        load_network("", Network(model=str(path)))


@pytest.mark.parametrize(
    ("recipe", "change", "message"),
    [
        ("dinov2", "feature_sets.network.side=100", "multiple of 14"),
        ("dinov2", "feature_sets.network.model=vit", "dinov2-small, resnet-50 or a .onnx file"),
        ("dinov2", "feature_sets.network.mean=[123, 116, 103]", "mean"),
        ("dinov2", "feature_sets.network.tokens=last_hidden_state", "outputs of a .onnx file"),
        ("dinov2", "feature_sets.network={model='a.onnx', vector='a'}", "name `tokens` too"),
        ("dinov2", "codebooks.tokens.align=centre", "aligned"),
        ("bow", "codebooks.feature.cues={tokens=1}", "need a network"),
        ("bow", "encoding.codebooks=[]", "may be empty only"),
    ],
)
def test_faults_of_a_recipe_are_named(recipe, change, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe, [change])


def test_without_the_extra_one_line_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"needs onnxruntime: install bowdist\[networks\]"):
        load_network("", Network())


@pytest.mark.slow
def test_without_a_connection_one_line_says_what_to_do(bowdist, corpus, tmp_path):
    offline = os.environ | {"HF_HOME": str(tmp_path / "none"), "HF_HUB_OFFLINE": "1"}
    process = bowdist("train", corpus, "--out", tmp_path / "run", "--recipe", "dinov2", env=offline)
    (line,) = process.stderr.splitlines()
    assert (process.returncode, "feature_sets.network.weights to that folder" in line) == (2, True)
    assert not (tmp_path / "run").exists()
