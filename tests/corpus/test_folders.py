import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bowdist.corpus.images import Skipped
from bowdist.corpus.source import read_corpus
from bowdist.errors import InputError
from bowdist.storage.files import read_bytes

PETS = ["cat/1.jpg", "cat/2.jpg", "dog/1.jpg"]
NOT_UTF8 = os.fsdecode(b"caf\xe9")


def keys(source):
    return [image.key for image in read_corpus(str(source)).usable]


def labels_and_splits(source):
    return [(image.label, image.split) for image in read_corpus(source)]


def test_class_folders_label_images_at_any_depth(anywhere, make_files):
    make_files(anywhere, "dog/2021/may/1.JPG", "cat/1.png")
    cat, dog = read_corpus(anywhere)
    assert (cat.key, cat.label, cat.split, cat.size) == ("cat/1.png", "cat", "", 9)
    assert (dog.path, dog.label) == (f"{anywhere}/dog/2021/may/1.JPG", "dog")
    assert read_bytes(dog.address) == b"dog/2021/may/1.JPG"


def test_split_folders_give_splits_and_validation_trains(anywhere, make_files):
    make_files(anywhere, "TESTING/cat/1.jpg", "Train/cat/1.jpg", "val/dog/1.jpg")
    assert labels_and_splits(anywhere) == [("cat", "test"), ("cat", "train"), ("dog", "train")]


def test_a_train_among_vehicles_is_a_class(tmp_path, make_files):
    source = make_files(tmp_path, "bus/1.jpg", "train/1.jpg")
    assert labels_and_splits(source) == [("bus", ""), ("train", "")]


def test_classes_are_in_natural_order(tmp_path, make_files):
    labels = ("02", "2", "10", "a", "a9", "a10", "²")
    assert read_corpus(make_files(tmp_path, *(f"{x}/1.jpg" for x in labels))).classes == labels


def test_clutter_is_neither_a_class_nor_a_failure(anywhere, make_files):
    hidden = [".git/a.png", "cat/._1.jpg", "__MACOSX/cat/1.jpg", "cat/@eaDir/1.jpg"]
    notes = ["README", "docs/about the pictures.pdf", "cat/Thumbs.db", "dog/notes.txt"]
    make_files(anywhere, *PETS, *hidden, *notes)
    assert keys(anywhere) == PETS
    assert tuple(read_corpus(anywhere).skipped()) == ()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "GIF", "BMP", "WEBP", "AVIF"])
def test_an_image_without_its_suffix_is_known_by_its_content(tmp_path, make_files, file_format):
    make_files(tmp_path, *PETS)
    Image.new("RGB", (4, 4)).save(tmp_path / "dog/download", file_format)
    assert keys(tmp_path) == [*PETS, "dog/download"]


def test_keys_and_addresses_ignore_how_the_source_is_spelled(tmp_path, make_files, monkeypatch):
    source = make_files(tmp_path / "pets", *PETS)
    (tmp_path / "link").symlink_to("pets")
    monkeypatch.chdir(tmp_path)
    for spelling in ["pets", "./pets/", "pets/cat/..", "link", f"file://{source}"]:
        image, *_ = read_corpus(spelling)
        assert (image.key, image.address) == ("cat/1.jpg", f"{source}/cat/1.jpg")
    assert next(iter(read_corpus("pets/"))).path == "pets/cat/1.jpg"


def stamps(source):
    return read_corpus(source).column("stamp")


def test_the_stamp_follows_a_links_target_to_the_microsecond(tmp_path, make_files):
    source = make_files(tmp_path, ".blobs/1", "cat/2.jpg")
    (tmp_path / "cat/1.jpg").symlink_to("../.blobs/1")
    os.utime(tmp_path / ".blobs/1", ns=(0, 1_700_000_000_000_001_000))
    before = stamps(source)
    assert (stamps(source) == before).all()
    os.utime(tmp_path / ".blobs/1", ns=(0, 1_700_000_000_000_002_000))
    assert (stamps(source) == before).tolist() == [False, True]


def test_files_of_one_size_and_date_that_swap_names_get_new_stamps(tmp_path, make_files):
    source = make_files(tmp_path, *PETS)
    for key in PETS:
        os.utime(tmp_path / key, (0, 0))
    before = stamps(source)
    for old, new in [("1", "3"), ("2", "1"), ("3", "2")]:
        (tmp_path / f"cat/{old}.jpg").rename(tmp_path / f"cat/{new}.jpg")
    assert [it in before for it in stamps(source)] == [False, False, True]


def test_links_are_followed_but_no_folder_is_read_twice(tmp_path, make_files):
    make_files(tmp_path, "pets/cat/1.jpg", "pets/cat/2.jpg", "far/dog/1.jpg", "far/other.jpg")
    links = {
        "pets/dog": "../far/dog",
        "pets/alias": "cat",
        "pets/cat/here": ".",
        "pets/cat/up": "../..",
        "far/dog/up": "..",
        "far/dog/friend": "../../pets/cat",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    assert keys(tmp_path / "pets") == PETS


def test_unusable_files_are_skipped_with_their_reason(tmp_path, make_files, monkeypatch):
    source = make_files(tmp_path, *PETS)
    (tmp_path / "bird").symlink_to("unmounted")
    (tmp_path / "cat/loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(tmp_path / "cat/pipe.jpg")
    # Permission bits do not bind root, which runs the tests in a container.
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith("2.jpg"))
    assert tuple(read_corpus(source).skipped()) == (
        Skipped(f"{source}/bird", "broken link"),
        Skipped(f"{source}/cat/2.jpg", "no read permission"),
        Skipped(f"{source}/cat/loop.jpg", "broken link"),
        Skipped(f"{source}/cat/pipe.jpg", "not a file"),
    )


def test_a_class_folder_that_cannot_be_opened_stops_the_run(tmp_path, make_files, monkeypatch):
    def scandir(path, real=os.scandir):
        if path.endswith("dog"):
            raise PermissionError
        return real(path)

    source = make_files(tmp_path, *PETS)
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(InputError, match=r"class 'dog' has no usable image .*no read permission"):
        read_corpus(source)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["notes.txt"], "no images found"),
        (["1.jpg"], "1.jpg is in no class folder"),
        (["train/cat/1.jpg", "dog/1.jpg"], "mixes split folders .*'train'.*'dog'"),
        (["cat/1.jpg", "dog/1.jpg", "test/1.jpg"], "mixes split folders .*'test'.*'cat'"),
    ],
)
def test_an_unclear_layout_is_refused(anywhere, make_files, files, message):
    with pytest.raises(InputError, match=message):
        read_corpus(make_files(anywhere, *files))


names = st.text(" a7猫[]*?:%~\\\n", min_size=1, max_size=4) | st.sampled_from([NOT_UTF8, "a::b"])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sets(st.lists(names, min_size=2, max_size=4).map("/".join), min_size=1, max_size=6))
def test_every_image_is_listed_and_readable_whatever_its_name(tmp_path_factory, make_files, stems):
    files = sorted(f"{stem}.jpg" for stem in stems)
    images = read_corpus(make_files(tmp_path_factory.mktemp("corpus"), *files))
    assert [image.key for image in images] == files
    for image in images:
        assert image.label == image.key.split("/")[0]
        assert read_bytes(image.address) == Path(image.path).read_bytes() == os.fsencode(image.key)


@pytest.mark.parametrize(
    ("name", "classes", "train", "test"),
    [("soccer", 7, 175, 105), ("actions", 6, 240, 120), ("flowers17", 17, 1020, 340)],
)
def test_real_corpora(real_data, name, classes, train, test):
    corpus = read_corpus(str(real_data / name))
    splits = [image.split for image in corpus]
    assert len(corpus.classes) == classes
    assert (splits.count("train"), splits.count("test")) == (train, test)
