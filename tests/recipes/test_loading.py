import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowdist.errors import InputError
from bowdist.recipes.loading import built_in_recipes, load_recipe, spell_out


@pytest.mark.parametrize("name", built_in_recipes())
def test_a_built_in_recipe_saved_as_windows_does_is_the_same(name, tmp_path):
    copy = tmp_path / "Mine.TOML"
    copy.write_text(built_in_recipes()[name], encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(str(copy)) == load_recipe(name)


@pytest.mark.parametrize("name", built_in_recipes())
def test_a_recipe_spelt_out_is_the_same(name, tmp_path):
    (tmp_path / "full.toml").write_text(spell_out(name))
    assert load_recipe(str(tmp_path / "full.toml")) == load_recipe(name)


def test_extending_replaces_cues_whole_and_drops_the_keys_of_another_kind(tmp_path):
    text = 'extends = "cl-ditc"\n[codebooks.opponent.cues]\nhue = 1\n[encoding]\nkind = "pyramid"'
    (tmp_path / "mine.toml").write_text(text)
    recipe = load_recipe(str(tmp_path / "mine.toml"), ["reduction.kind=none"])
    assert recipe.codebooks["opponent"].cues == {"hue": 1}
    assert (recipe.encoding.levels, recipe.features) == (2, load_recipe("cl-ditc").features)


def test_changes_merge_whatever_their_order_or_spelling():
    changes = ["reduction.size=100", "reduction.kind=pca", 'features={contrast="clahe"}']
    changes += ["features.relative_to=none", "mining=none", "encoding.plain=color"]
    recipe = load_recipe("cl-ditc-mining", changes, words=9, kernel="rbf")
    assert (recipe.reduction.kind, recipe.reduction.size, recipe.mining) == ("pca", 100, None)
    assert (recipe.features.contrast, recipe.features.segment) == ("clahe", True)
    assert (recipe.features.relative_to, recipe.encoding.plain) == (None, ("color",))


@pytest.mark.parametrize("key", ["reduction", "reduction.kind", "features.share", "classifier"])
def test_none_leaves_a_default_as_it_is(key):
    assert load_recipe("late-fusion", [f"{key}=none"]) == load_recipe("late-fusion")


def test_none_may_be_said_of_a_key_that_is_not_set():
    changes = ["codebooks.feature.align=none", "features.masks=none", "features.contrast=none"]
    assert load_recipe("bow", changes) == load_recipe("bow")
    with pytest.raises(InputError, match="mask_"):
        load_recipe("bow", ["features.mask_=none"])


def test_bow_is_the_classic_setting():
    recipe = load_recipe("bow")
    assert (recipe.features.patch_sizes, recipe.features.step) == ((16,), 8)
    assert (recipe.cues, recipe.words) == ({"main": ("sift",)}, {"feature": 1000})
    assert (recipe.classifier.kernel, recipe.features.longest_side) == ("intersection", 1024)


def test_words_sizes_every_codebook_but_the_colors():
    words = load_recipe("cl-ditc", words=64).words
    assert words.pop("color") == 500
    assert set(words.values()) == {64}


def test_changes_take_toml_values_bare_strings_and_one_value_for_a_list():
    changes = ["features.patch_sizes=[16, 24]", " classifier.kernel = rbf", "classifier.costs=2"]
    recipe = load_recipe("bow", changes, kernel="chi2")
    assert recipe.features.patch_sizes == (16, 24)
    assert (recipe.classifier.kernel, recipe.classifier.costs) == ("rbf", (2,))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("features.stepp=4", "unknown key 'features.stepp'"),
        ("codebook.words=4", "unknown key 'codebook.words'"),
        ("codebooks.shape.wrds=4", "unknown key 'codebooks.shape.wrds'"),
        ("codebooks.shape.words=4", "'codebooks.shape.cues' is missing"),
        ("reduction.size=9", "unknown key 'reduction.size' where reduction.kind is 'none'"),
        ("features.step.x=1", "step is no table"),
        ("features.step=6", "features.step = 6: .*multiple of 4"),
        ("features.patch_sizes=[]", "needs at least one value"),
        ("codebooks.feature.words=true", "words = True: .*integer"),
        ("codebooks.feature.cues.sfit=1", "unknown cue 'sfit'"),
        ("encoding.power=nan", "encoding.power = nan"),
        ("encoding.kind=vlda", "'vlda'.*'pyramid'"),
        ("encoding.kind=color-level", r"needs a table \[codebooks.color\]"),
        ("encoding.codebooks=['feature', 'feature']", "'feature' twice"),
        ("features.step=18446744073709551616", "less than or equal"),
        ("weighting.judged_by=other", "'other', which is not encoded"),
        ("features.masks=", "at least 1 character"),
        ("features.stepp=none", "unknown key"),
        ("codebooks.feature={residuals='vlad', trees=2}", "forest has no residuals"),
        ("features", "KEY=VALUE"),
    ],
)
def test_a_fault_is_named_in_one_line(change, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load_recipe("bow", [change])
    assert "\n" not in str(caught.value)


def test_a_recipe_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "bad.toml").write_text("[features]\nstep 8\n")
    with pytest.raises(InputError, match=r"bad\.toml is not valid TOML.*line 2"):
        load_recipe(str(tmp_path / "bad.toml"))
    with pytest.raises(InputError, match=r"absent\.toml: no such file"):
        load_recipe(str(tmp_path / "absent.toml"))
    with pytest.raises(InputError, match=r"unknown recipe 'bwo'.*bow"):
        load_recipe("bwo")


NAMES = ["features", "codebooks", "feature", "encoding", "reduction", "kind", "cues", "step", ""]
VALUES = st.sampled_from(["4", "-1", "1e99", "[]", "{}", "[[1]]", "{a=1}", "ditc", "1979-05-27"])


@given(st.lists(st.tuples(st.lists(st.sampled_from(NAMES), max_size=3), VALUES | st.text())))
def test_any_changes_give_a_recipe_or_a_message(pairs):
    try:
        recipe = load_recipe("cl-ditc", [f"{'.'.join(keys)}={value}" for keys, value in pairs])
    except InputError:
        return
    assert recipe == recipe.model_validate(recipe.model_dump())


@pytest.mark.parametrize(
    ("recipe", "change", "cause"),
    [
        ("keypoints", "codebooks.feature.align=gradient", "only the patches of the grid"),
        ("cl", "classifier.fusion=leave-one-out", "parts that learn from the labels"),
        ("lrff", "classifier.solver=linear", "does not go with"),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(recipe, change, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe(recipe, [change])


@pytest.fixture
def earlier():
    return load_recipe(
        "late-fusion", ["features.contrast=clahe", "feature_sets.tiny.kind=thumbnail"]
    )


@pytest.mark.parametrize("name", ["bow", "pyramid-ditc"])
def test_another_recipes_features_replace_the_built_in_ones_whole(earlier, name):
    recipe = load_recipe(name, features_of=earlier)
    assert (recipe.features, recipe.feature_sets) == (earlier.features, earlier.feature_sets)
    assert recipe.codebooks["feature"].cues == load_recipe(name).codebooks["feature"].cues


def test_an_earlier_tuning_of_the_codebooks_replaces_the_built_in_one_but_not_the_users():
    earlier = load_recipe("cl-ditc", ["codebooks.opponent={align='none', recall=1, passes='none'}"])
    assert load_recipe("cl-ditc", features_of=earlier) == earlier
    changed = load_recipe("cl-ditc", ["codebooks.opponent.recall=0.8"], features_of=earlier)
    assert changed.codebooks["opponent"].recall == 0.8


@pytest.mark.parametrize("rest", ['extends = "bow"', "codebooks.feature.cues.sift = 1"])
def test_what_the_user_sets_outweighs_another_recipes_features(earlier, tmp_path, rest):
    (tmp_path / "mine.toml").write_text(f"{rest}\nfeatures.step = 12")
    changes = ["features.relative_to=none", "feature_sets.tiny.side=2"]
    recipe = load_recipe(str(tmp_path / "mine.toml"), changes, features_of=earlier)
    assert recipe.features == earlier.features.model_copy(update={"step": 12, "relative_to": None})
    assert recipe.feature_sets["tiny"].side == 2
