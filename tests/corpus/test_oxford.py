import pytest
from scipy.io import savemat

from bowdist.corpus.images import Hints, Skipped
from bowdist.corpus.source import read_corpus
from bowdist.errors import InputError


@pytest.fixture
def flowers17(tmp_path, make_files):
    make_files(tmp_path, "jpg/files.txt", *(f"jpg/image_{n:04}.jpg" for n in (1, 80, 81)))
    first = {"trn1": [1], "val1": [80], "tst1": [81]}
    second = {"trn2": [81], "val2": [80], "tst2": [1]}
    savemat(tmp_path / "datasplits.mat", first | second)
    return tmp_path


@pytest.fixture
def flowers102(tmp_path, make_files):
    make_files(tmp_path, *(f"jpg/image_{n:05}.jpg" for n in (1, 2, 3)))
    savemat(tmp_path / "setid.mat", {"trnid": [3], "valid": [1], "tstid": [2]})
    savemat(tmp_path / "imagelabels.mat", {"labels": [77.0, 77.0, 9.0]})
    return tmp_path


def rows(source, split=None):
    return [(image.label, image.split) for image in read_corpus(str(source), hints=Hints(split))]


def test_flowers17_has_80_images_a_class_and_a_choice_of_split(flowers17):
    assert rows(flowers17) == [("1", "train"), ("1", "train"), ("2", "test")]
    assert rows(flowers17, split=2) == [("1", "test"), ("1", "train"), ("2", "train")]


@pytest.mark.parametrize("split", [0, 4])
def test_flowers17_has_only_three_splits(flowers17, split):
    with pytest.raises(InputError, match=f"no split {split}"):
        rows(flowers17, split)


def test_flowers17_takes_names_from_classes_txt(flowers17):
    (flowers17 / "classes.txt").write_bytes(b"\xef\xbb\xbftulip\r\n\r\ntiger lily \r\n")
    assert [label for label, _ in rows(flowers17)] == ["tulip", "tulip", "tiger lily"]


def test_flowers102_has_numbers_until_it_is_given_names(flowers102):
    assert rows(flowers102) == [("77", "train"), ("77", "test"), ("9", "train")]
    (flowers102 / "cat_to_name.json").write_text('{"9": "iris", "77": "rose"}')
    assert rows(flowers102) == [("rose", "train"), ("rose", "test"), ("iris", "train")]


def test_a_missing_image_is_skipped(flowers102):
    missing = flowers102 / "jpg/image_00002.jpg"
    missing.unlink()
    assert tuple(read_corpus(str(flowers102)).skipped()) == (
        Skipped(str(missing), "no such file or folder"),
    )


@pytest.mark.parametrize("name", ["setid.mat", "imagelabels.mat", "jpg"])
def test_a_missing_part_is_named(flowers102, name):
    (flowers102 / name).rename(flowers102 / "elsewhere")
    with pytest.raises(InputError, match=f"{name} is missing"):
        rows(flowers102)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("setid.mat", "<html>Not found</html>", "setid.mat is damaged"),
        ("cat_to_name.json", '["iris"]', "must be JSON of the form"),
        ("cat_to_name.json", '{"9": "iris"}', "2 classes a different name each"),
        ("cat_to_name.json", '{"9": "iris", "77": "iris"}', "2 classes a different name each"),
    ],
)
def test_a_damaged_part_is_named(flowers102, name, text, message):
    (flowers102 / name).write_text(text)
    with pytest.raises(InputError, match=message):
        rows(flowers102)


def test_too_few_labels_are_refused(flowers102):
    savemat(flowers102 / "imagelabels.mat", {"labels": [77, 77]})
    with pytest.raises(InputError, match="no label for image 3"):
        rows(flowers102)
