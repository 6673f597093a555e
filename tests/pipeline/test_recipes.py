import shutil

import numpy as np
import pytest
import scipy.io
from PIL import Image

from bowdist.errors import InputError
from bowdist.features.cues import CUES
from bowdist.features.cues.color_names import stored_probabilities
from bowdist.recipes.loading import built_in_recipes, load_recipe
from bowdist.storage.folder import Folder
from bowdist.store.cache import read_value
from tests.runs import assert_model_repeats_run, read_rows


def patterns_told(folder):
    """The share of test images that got a class of their own pattern, whatever its color."""
    rows = read_rows(folder / "predictions.csv")
    return np.mean(
        [len({row[it].split("_")[1] for it in ("label", "predicted")}) == 1 for row in rows]
    )


@pytest.mark.parametrize(
    "recipe", [it for it in built_in_recipes() if not load_recipe(it).networks]
)
def test_every_recipe_learns_and_its_model_alone_repeats_the_run(run, tmp_path, recipe):
    sees_color = any(
        CUES[cue].needs_color for own in load_recipe(recipe).cues.values() for cue in own
    )
    accuracy = run(recipe=recipe)["accuracy"]
    # Of three patterns in 18 images, guessing gets 13 right once in a thousand tries.
    assert (accuracy if sees_color else patterns_told(tmp_path / "run")) > 0.7
    assert_model_repeats_run(tmp_path / "run")


@pytest.mark.parametrize(
    ("recipe", "change"),
    [
        ("bow", "classifier.kernel=linear"),
        ("keypoints", "features.share=0.25"),
        ("cl", "encoding.levels=8"),
        ("cl-pca", "encoding.levels=8"),
    ],
)
def test_so_do_variations(run, tmp_path, recipe, change):
    words = 500 if "levels" in change else 16  # With these the vectors are too wide to build.
    run(change, recipe=recipe, words=words)
    assert patterns_told(tmp_path / "run") > 0.7
    assert_model_repeats_run(tmp_path / "run")


@pytest.mark.parametrize("store_descriptors", [True, False])
@pytest.mark.parametrize("encoding", ["encoding.plain=color", "encoding.vectors=tiny"])
def test_a_second_feature_set_adds_the_color_that_the_first_lacks(
    run, tmp_path, encoding, store_descriptors
):
    sets = [
        "feature_sets.coarse={patch_sizes=[24, 32], step=12}",
        "feature_sets.tiny={kind='thumbnail', side=1}",
        "codebooks.color={features='coarse', cues={hue=1}, words=8}",
    ]
    metrics = run(*sets, encoding, recipe="bow", store_descriptors=store_descriptors)
    assert metrics["accuracy"] > 0.85
    assert_model_repeats_run(tmp_path / "run")


@pytest.mark.parametrize("recipe", ["forest", "cl-ditc-mining", "lrff"])
def test_parts_that_learn_from_labels_are_validated_blind(run, corpus, tmp_path, random, recipe):
    shutil.rmtree(corpus)
    for number in range(60):
        (corpus / str(number % 3)).mkdir(parents=True, exist_ok=True)
        noise = Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8))
        noise.resize((48, 48)).save(corpus / f"{number % 3}/{number}.png")
    assert run(recipe=recipe, words=200, test_share=0)["validation"]["accuracy"] < 0.55
    (weighting,) = tmp_path.glob("run/cache/weights/*.npz")
    losses = read_value(Folder.at(str(weighting.parent)), weighting.name)
    assert min(losses) > 0.9 * np.log(3)


def test_masks_drop_the_background(run, corpus, tmp_path):
    """Each image gets a left half that tells of another class, and a mask that hides it."""
    paths = sorted(corpus.glob("*/*.jpg"))
    pictures = [np.asarray(Image.open(path)) for path in paths]
    for path, picture in zip(paths, pictures, strict=True):
        stranger = pictures[sum(path.read_bytes()) % len(pictures)]
        Image.fromarray(np.hstack([stranger, picture])).save(path)
        mask = tmp_path / "masks" / path.relative_to(corpus).with_suffix(".png")
        mask.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.arange(20)[None] > 10).save(mask)
    masked = f"features.masks={tmp_path / 'masks'}", "weighting.background=0"
    assert run("features.segment=false", recipe="late-fusion")["accuracy"] < 0.7
    assert run(*masked, recipe="late-fusion")["accuracy"] > 0.85
    assert_model_repeats_run(tmp_path / "run", masks=str(tmp_path / "masks"))


def test_a_users_color_names_count_and_travel_with_the_model(run, tmp_path):
    table = tmp_path / "w2c.mat"
    changes = f"features.color_names={table}", "codebooks.feature.cues={color-names=1}"
    scipy.io.savemat(table, {"w2c": np.full((32768, 11), 1 / 11)})
    blind = run(*changes, recipe="early-fusion")
    stored = stored_probabilities()
    scipy.io.savemat(table, {"w2c": stored / stored.sum(axis=1, keepdims=True)})
    seeing = run(*changes, recipe="early-fusion")["validation"]
    assert seeing["log_loss"] < np.log(6) - 0.1
    lean = run(*changes, recipe="early-fusion", out="lean", store_descriptors=False)
    assert lean["validation"] == seeing
    assert blind["validation"]["log_loss"] == pytest.approx(np.log(6), abs=0.01)

    scipy.io.savemat(table, {"w2c": np.ones((5, 11))})
    with pytest.raises(InputError, match="must be 32768 by 11"):
        run(*changes, recipe="early-fusion")
    assert_model_repeats_run(tmp_path / "run")
