"""Trees of folders as data sets are published. A case gives each folder's `label split`."""

import re
import shlex
import unicodedata

import numpy as np
import pytest
from PIL import Image

from bowdist.corpus.images import Hints
from bowdist.corpus.source import read_corpus, read_unlabelled
from bowdist.errors import InputError

LEFT_OUT = None
COMPOSED, DECOMPOSED = (unicodedata.normalize(it, "rayé") for it in ("NFC", "NFD"))


def both(folder, split=""):
    return {f"{folder}/{it}".lstrip("/"): f"{it} {split}".strip() for it in ("cat", "dog")}


def read(source, **hints):
    lines = []
    return read_corpus(str(source), hints=Hints(**hints), tell=lines.append), "\n".join(lines)


def by_folder(corpus):
    return {it.key.rpartition("/")[0]: f"{it.label} {it.split}".strip() for it in corpus.usable}


SPELLINGS = [
    ("training_set", "test_set"),
    ("seg_train/seg_train", "seg_test/seg_test"),
    ("Train data", "Test data"),
    ("TrainImages", "TestImages"),
    ("trainset", "testset"),
    ("train2017", "val2017"),
    ("train", "dev"),
    ("TRAIN", "eval"),
    ("pets-train-v2", "pets-valid-v2"),
    ("train/images", "test/images"),
    ("data/pets/train", "data/pets/test"),
]
TREES = {
    **{names[0]: both(names[0], "train") | both(names[1], "test") for names in SPELLINGS},
    "three splits": both("train", "train") | both("dev", "train") | both("test", "test"),
    "wrappers": both("archive/pets"),
    "images above": both("images"),
    "images below": {"cat/images": "cat", "dog/images": "dog"},
    "one class": {"cat/images": "cat"},
    "any depth": {"cat/2020": "cat", "cat/2021": "cat", "dog/2020": "dog", "dog/2021": "dog"},
    "shards": both("shard-000") | both("shard-001"),
    "parts": both("part_1") | both("part_2"),
    "parts as things": {"part_1": "part_1", "part_2": "part_2"},
    "copy inside": both("") | dict.fromkeys(both("pets"), LEFT_OUT),
    "copy beside": both("Pets") | dict.fromkeys(both("Pets (1)"), LEFT_OUT),
    "copy of splits": both("train", "train")
    | both("test", "test")
    | dict.fromkeys([*both("xray/train"), *both("xray/test")], LEFT_OUT),
    **{f"lone {it}": {"bus": "bus", "car": "car", it: it} for it in ("train", "dev", "images")},
    "things": {it: it for it in ("bullet train", "test tube", "train station", "constraint")},
    "trains in splits": {
        f"{s}/{it}": f"{it} {s}" for s in ("train", "test") for it in ("bus", "train")
    },
    "small test": {
        "train/bus": "bus train",
        "train/train": "train train",
        "test/train": "train test",
    },
    "splits below": {f"{it}/{s}": f"{it} {s}" for s in ("train", "test") for it in ("cat", "dog")},
    **{
        f"unlabelled {it}": both("train") | {it: LEFT_OUT}
        for it in ("test", "test1/test1", "test/images", "test/unknown")
    },
    "to predict": both("seg_train", "train") | both("seg_test", "test") | {"seg_pred": LEFT_OUT},
    "samples": both("train", "train") | both("test", "test") | {"samples": LEFT_OUT},
    "ground truth": both("train", "train")
    | both("test", "test")
    | dict.fromkeys(both("ground_truth")),
    "val for test": both("train", "train") | both("val", "test") | {"test": LEFT_OUT},
    "letter case": both("train", "train") | {"test/Cat": "cat test", "test/DOG": "dog test"},
    "letters": {"train/a": "a train", "train/A": "A train", "test/A": "A test"},
    "normal forms": {
        f"train/{COMPOSED}": f"{COMPOSED} train",
        f"test/{DECOMPOSED}": f"{COMPOSED} test",
    },
}


@pytest.mark.parametrize("name", TREES)
def test_a_tree_is_read_as_its_author_meant(anywhere, make_files, name):
    tree = TREES[name]
    corpus, told = read(make_files(anywhere, *(f"{it}/{n}.jpg" for it in tree for n in (1, 2))))
    assert by_folder(corpus) == {folder: it for folder, it in tree.items() if it}
    assert not corpus.unusable
    for folder in (folder for folder, it in tree.items() if it is LEFT_OUT):
        assert re.search(rf"left out +{re.escape(f'{anywhere}/{folder.split("/")[0]}')}", told)


@pytest.mark.parametrize(
    "folders",
    [
        ["cat", "dog", "test_images"],
        ["images/cat", "images/dog", "docs"],
        ["shard-0", "shard-1", "preview"],
        [*both("train"), *both("test"), *both("extra")],
        ["images_background/Latin/a", "images_background/Greek/a", "images_evaluation/Runic/a"],
        ["train", "test"],
        [*both("fold_1/train"), *both("fold_1/test"), *both("fold_2/train"), *both("fold_2/test")],
        ["batch_1", "batch_2"],
    ],
)
def test_an_ambiguous_tree_is_refused_with_the_option_that_settles_it(
    tmp_path, make_files, folders
):
    make_files(tmp_path, *(f"{it}/1.jpg" for it in folders))
    with pytest.raises(InputError, match="--label-pattern"):
        read(tmp_path)
    corpus, _ = read(tmp_path, label_pattern="^([^/]+)/")
    assert by_folder(corpus) == {it: it.split("/")[0] for it in folders}


def test_the_account_gives_each_class_in_each_split(tmp_path, make_files):
    keys = "train/cat/1.jpg", "train/cat/2.jpg", "train/d\x1bg/1.jpg", "val/cat/1.jpg", "test/1.jpg"
    _, told = read(make_files(tmp_path / "pets", *keys, "logo.png") and tmp_path)
    assert told.replace(str(tmp_path), "").splitlines() == [
        "layout       split folders and class folders, below /pets",
        "classes      2, with 3/1 images in train/val",
        "             cat 2/1; d\\x1bg 1/0",
        "testing      val is tested on, as there is no labelled test split; "
        "--test-share 0 trains on it",
        "left out     /pets/test, 1 image: no labels",
        "skipped      /pets/logo.png: in no class folder",
    ]


def test_a_folder_of_mostly_loose_images_is_no_corpus_of_its_few_folders(tmp_path, make_files):
    make_files(tmp_path, "a.jpg", "b.jpg", "c.jpg", "old/1.jpg", "edited/1.jpg")
    with pytest.raises(InputError, match=r"a\.jpg is in no class folder"):
        read(tmp_path)


def test_the_pattern_that_is_suggested_for_a_flat_folder_reads_it(tmp_path, make_files):
    make_files(tmp_path, "pitted_surface_1.jpg", "pitted_surface_20.jpg", "rolled-in_scale_3.jpg")
    with pytest.raises(InputError) as refusal:
        read(tmp_path)
    (pattern,) = shlex.split(re.search(r"--label-pattern (\S.*?) would", str(refusal.value))[1])
    corpus, _ = read(tmp_path, label_pattern=pattern)
    assert corpus.counts("label") == {"pitted_surface": 2, "rolled-in_scale": 1}


def test_a_pattern_keeps_split_folders_and_names_what_it_does_not_fit(tmp_path, make_files):
    make_files(tmp_path, "train/cat.1.jpg", "train/dog.1.jpg", "test/dog.2.jpg", "test/9.jpg")
    corpus, told = read(tmp_path, label_pattern=r"(cat|dog)\.")
    assert [(it.label, it.split) for it in corpus] == [
        ("dog", "test"),
        ("cat", "train"),
        ("dog", "train"),
    ]
    assert "test/9.jpg: --label-pattern does not fit" in told


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "no regular expression"), ("cat", "brackets"), ("(x)", "fits no")],
)
def test_a_useless_pattern_is_refused(tmp_path, make_files, pattern, message):
    with pytest.raises(InputError, match=message):
        read(make_files(tmp_path, "cat.jpg"), label_pattern=pattern)


@pytest.mark.parametrize("note", ["{}.cls:{}", '{}.json:{{"label": "{}", "url": "x"}}'])
def test_an_unpacked_webdataset_has_its_labels_beside_the_images(tmp_path, make_files, note):
    expected = {"00000/a.input.jpg": "3", "00000/b.jpg": "7", "00001/c.jpg": "3"}
    make_files(tmp_path, *expected)
    for key, label in expected.items():
        name, _, text = note.format(key.partition(".")[0], label).partition(":")
        (tmp_path / name).write_text(text)
    assert {it.key: it.label for it in read(tmp_path)[0]} == expected


def test_lists_beside_the_images_label_a_flat_folder(tmp_path, make_files):
    make_files(tmp_path, "train/1.jpg", "train/2.jpg", "train/extra.jpg", "test/1.jpg")
    (tmp_path / "train/metadata.csv").write_text("file_name,label\n1.jpg,cat\n2.jpg,dog")
    (tmp_path / "test/metadata.jsonl").write_text('{"file_name": "1.jpg", "label": "dog"}')
    corpus, told = read(tmp_path)
    assert sorted((it.split, it.label) for it in corpus) == [
        ("test", "dog"),
        ("train", "cat"),
        ("train", "dog"),
    ]
    assert "extra.jpg: in no list" in told


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/{}.jpg", "{}/{}.png"),
        ("{}/{}.png", "{}/{}_mask.png"),
        ("{}/{}.jpg", "{}/{}-seg.jpg"),
        ("{}/images/{}.png", "{}/masks/{}.png"),
        ("images/{}/{}.jpg", "annotations/{}/{}.png"),
    ],
)
def test_masks_are_not_images(tmp_path, random, image, mask):
    names = [(label, number) for label in ("cat", "dog") for number in range(3)]
    for name in names:
        save(tmp_path / image.format(*name), random.integers(60, 200, (32, 48, 3), np.uint8))
        save(tmp_path / mask.format(*name), np.uint8(255 * (np.indices((32, 48))[1] < 8 * name[1])))
    corpus, told = read(tmp_path)
    assert {it.key: it.label for it in corpus} == {image.format(*it): it[0] for it in names}
    assert re.search("6 files such as .*: masks", told)


@pytest.mark.parametrize("levels", [256, 2])
def test_photographs_or_drawings_that_share_names_are_all_images(tmp_path, random, levels):
    for name in ("cat/1.bmp", "cat/1.png", "dog/1.bmp", "dog/1.png", "masks/1.png"):
        save(
            tmp_path / name,
            random.integers(levels, size=(32, 32), dtype=np.uint8) * (255 // (levels - 1)),
        )
    assert len(read(tmp_path)[0].usable) == 5


def test_files_of_unread_formats_are_skipped_unless_they_are_an_images_original(
    tmp_path, make_files
):
    make_files(tmp_path, "cat/1.jpg", "cat/1.CR2", "cat/2.dcm", "dog/1.jpg")
    for corpus in (read(tmp_path)[0], read_unlabelled(str(tmp_path))):
        assert [(it.key, "format" in it.fault) for it in corpus.unusable] == [("cat/2.dcm", True)]
    make_files(tmp_path, "eel/1.exr")
    with pytest.raises(InputError, match=r"class 'eel' has no usable image .*format"):
        read(tmp_path)


def test_a_corpus_beside_a_few_illustrations_is_not_two_classes(tmp_path, make_files):
    make_files(
        tmp_path,
        "docs/1.png",
        "docs/2.png",
        *(f"{it}/{n}.jpg" for it in both("Pets") for n in range(50)),
    )
    with pytest.raises(InputError, match=r"hold a corpus \('Pets'\) .* \('docs'\)"):
        read(tmp_path)


def test_folders_that_every_class_has_are_pointed_out(tmp_path, make_files):
    _, told = read(make_files(tmp_path, *(f"{it}/1.jpg" for it in [*both("color"), *both("gray")])))
    assert "if 'cat' and 'dog' are the classes meant" in told
    corpus, _ = read(tmp_path, label_pattern=re.search("--label-pattern '(.*?)'", told)[1])
    assert corpus.classes == ("cat", "dog")


def test_numbered_folders_are_classes_unless_their_images_have_captions(tmp_path, make_files):
    assert read(make_files(tmp_path, "00000/a.jpg", "00001/b.jpg"))[0].classes == ("00000", "00001")
    with pytest.raises(InputError, match="in no class folder"):
        read(make_files(tmp_path, "00000/a.txt", "00001/b.txt"))


def test_a_list_that_contradicts_the_folders_must_be_chosen_or_overruled(tmp_path, make_files):
    make_files(tmp_path, "north/1.jpg", "north/2.jpg", "south/3.jpg")
    rows = "file_name,{}\nnorth/1.jpg,cat\nnorth/2.jpg,{}\nsouth/3.jpg,dog"
    for harmless in (rows.format("label", "cat"), rows.format("caption", "dog")):
        (tmp_path / "metadata.csv").write_text(harmless)
        assert read(tmp_path)[0].classes == ("north", "south")
    (tmp_path / "metadata.csv").write_text(rows.format("label", "dog"))
    with pytest.raises(InputError, match=r"class folders, and other labels in .*metadata\.csv"):
        read(tmp_path)
    assert read(tmp_path, columns=("label=label",))[0].counts("label") == {"cat": 1, "dog": 2}
