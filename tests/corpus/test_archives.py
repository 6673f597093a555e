import tarfile
import zipfile
from functools import partial

import fsspec
import pytest

from bowdist.corpus.archives import access
from bowdist.corpus.images import Hints
from bowdist.corpus.inspection import find_images
from bowdist.corpus.reading import fetching, read_file
from bowdist.corpus.source import read_corpus, read_unlabelled
from bowdist.errors import InputError, PassingImageError, UnreadableImageError
from tests.packing import as_parquet, as_tar, as_webdataset, as_zip

IMAGES = {
    f"pets/{split}/{label}/{number}.jpg": f"{split} {label} {number}".encode() * 99
    for split in ("train", "test")
    for label in ("cat", "chèvre")
    for number in range(3)
}
CLUTTER = {"__MACOSX/pets/._train": b"x", "pets/README.md": b"x", "pets/train/cat/.DS_Store": b"x"}
PACKERS = {
    "zip": as_zip,
    "stored.ZIP": partial(as_zip, method=zipfile.ZIP_STORED),
    "zstd.zip": partial(as_zip, method=zipfile.ZIP_ZSTANDARD),
    "tar": as_tar,
    "tgz": partial(as_tar, compression="gz"),
    "tar.xz": partial(as_tar, compression="xz"),
}
SAMPLES = [(f"s{it}", bytes([it]) * 50, ("cat", "dog")[it % 2]) for it in range(5)]


def put(path, data):
    with fsspec.open(str(path), "wb") as file:
        file.write(data)
    return str(path)


def contents(files):
    with fetching(files) as fetch:
        together = [fetch(it) for it in files]
    assert together == [read_file(it) for it in files]
    return together


@pytest.mark.parametrize("suffix", PACKERS)
def test_an_archive_reads_as_its_folder_does(anywhere, suffix):
    source = put(f"{anywhere}/data.{suffix}", PACKERS[suffix](IMAGES | CLUTTER))
    for corpus in (read_corpus(source), read_corpus(anywhere)):
        assert [it.path for it in corpus] == [f"{source}/{it}" for it in sorted(IMAGES)]
        assert [[it.split, it.label] for it in corpus] == [
            it.split("/")[1:3] for it in sorted(IMAGES)
        ]
        assert contents(corpus) == [IMAGES[it] for it in sorted(IMAGES)]
    paths = [it.path for it in corpus]
    assert contents(find_images(paths)) == contents(find_images([source])) == contents(corpus)
    assert find_images([f"{source}/none.jpg"])[0].fault == "not in its archive"


@pytest.mark.parametrize(("suffix", "pack"), [("tar", as_webdataset), ("parquet", as_parquet)])
def test_shards_hold_their_labels_and_are_named_for_their_splits(anywhere, suffix, pack):
    shards = {"test-0": SAMPLES[:2], "train-0-of-2": SAMPLES[2:4], "train-1-of-2": SAMPLES[4:]}
    for name, samples in shards.items():
        put(f"{anywhere}/data/{name}.{suffix}", pack(samples))
    put(f"{anywhere}/cover.png", b"a picture for the README")
    corpus = read_corpus(anywhere)
    assert [it.label for it in corpus] == [label for *_, label in SAMPLES]
    assert [it.split for it in corpus] == ["test"] * 2 + ["train"] * 3
    assert (
        contents(corpus)
        == contents(find_images([it.path for it in corpus]))
        == [it[1] for it in SAMPLES]
    )


def test_rows_are_found_across_row_groups_and_unlabelled_ones_left_out(tmp_path):
    put(tmp_path / "train.parquet", as_parquet(SAMPLES))
    put(
        tmp_path / "test.parquet",
        as_parquet([(it, it.encode(), None) for it in "xyz"]),
    )
    corpus = read_corpus(str(tmp_path))
    assert {it.split for it in corpus} == {""}
    assert contents(list(corpus)[::-1]) == [it[1] for it in SAMPLES][::-1]
    assert len(read_unlabelled(str(tmp_path))) == 8


def test_labels_in_json_and_an_archive_for_each_class(tmp_path):
    notes = {
        "a.jpg": b"a",
        "a.json": b'{"caption": "x", "label": 7}',
        "b.jpg": b"b",
        "b.json": b"{}",
    }
    assert [it.label for it in read_corpus(put(tmp_path / "0.tar", as_tar(notes)))] == ["7"]
    for label in ("cat", "dog"):
        put(tmp_path / f"by class/{label}.zip", as_zip({"1.jpg": b"1"}))
    assert read_corpus(str(tmp_path / "by class")).classes == ("cat", "dog")


def test_an_archive_beside_its_own_content_is_left_out(tmp_path, make_files):
    make_files(tmp_path, "cat/1.jpg", "dog/1.jpg")
    put(tmp_path / "backup.zip", as_zip(IMAGES))
    told = []
    assert len(read_corpus(str(tmp_path), tell=told.append)) == 2
    assert "backup.zip: an archive that is not opened" in told[-1]


def test_a_list_may_lead_into_an_archive(tmp_path):
    packed = put(tmp_path / "photos.zip", as_zip({"all/1.jpg": b"1", "all/2.jpg": b"2"}))
    source = put(tmp_path / "list.csv", b"path,label\n2.jpg,cat\n1.jpg,dog")
    corpus = read_corpus(source, hints=Hints(image_folder=f"{packed}/all"))
    assert list(zip(corpus.texts("label"), contents(corpus), strict=True)) == [
        ("dog", b"1"),
        ("cat", b"2"),
    ]


def test_links_in_a_tar_file_lead_to_their_targets(tmp_path):
    with tarfile.open(put(tmp_path / "a.tar", as_tar({"./cat/1.jpg": b"1"})), "a") as archive:
        for name, kind, target in [
            ("dog/1.jpg", tarfile.LNKTYPE, "cat/1.jpg"),
            ("dog/2.jpg", tarfile.SYMTYPE, "../cat/1.jpg"),
            ("dog/3.jpg", tarfile.SYMTYPE, "/outside.jpg"),
        ]:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, target
            archive.addfile(info)
    corpus = read_corpus(str(tmp_path / "a.tar"))
    assert contents(corpus.usable) == [b"1"] * 3
    assert [it.fault for it in corpus.unusable] == ["broken link"]


def test_a_zip_member_with_a_long_header_is_read_and_an_altered_one_refused(tmp_path):
    name = f"cat/{'x' * 2000}.jpg"
    data = as_zip({name: b"long", "dog/1.jpg": b"whiskers"}, zipfile.ZIP_STORED)
    long, altered = read_corpus(put(tmp_path / "a.zip", data.replace(b"whiskers", b"whispers")))
    assert read_file(long) == b"long"
    with pytest.raises(UnreadableImageError, match="damaged in its archive"):
        read_file(altered)


@pytest.mark.parametrize("suffix", [*PACKERS, "parquet"])
@pytest.mark.parametrize("kept", [0, 100, 1536, 2048])
def test_an_archive_that_was_cut_short_stops_the_run(tmp_path, suffix, kept):
    data = as_parquet(SAMPLES) if suffix == "parquet" else PACKERS[suffix](IMAGES)
    with pytest.raises(InputError, match=rf"a\.{suffix} is truncated"):
        read_corpus(put(tmp_path / f"a.{suffix}", data[: min(kept, len(data) // 2)]))


def test_an_archive_that_changes_gives_no_other_images_bytes(anywhere):
    (file,) = read_corpus(put(f"{anywhere}/a.tar", as_tar({"cat/1.jpg": b"cat"})))
    put(f"{anywhere}/a.tar", as_tar({"dog/1.jpg": b"dog"}))
    with pytest.raises(PassingImageError, match="its archive changed"):
        read_file(file)


def test_a_compressed_tar_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(access, "MOST_UNPACKED", 2**20)
    with pytest.raises(InputError, match="give it as a plain tar file"):
        read_corpus(put(tmp_path / "a.tgz", as_tar({"cat/1.jpg": bytes(2**23)}, "gz")))


def test_numbered_archives_are_parts_of_one_corpus_and_never_classes(tmp_path):
    for number, label in enumerate(("cat", "dog"), start=1):
        put(
            tmp_path / f"drive/pets-2024-00{number}.zip",
            as_zip({f"pets/{it}/{label}.jpg": b"1" for it in ("cat", "dog")}),
        )
        put(tmp_path / f"captions/0000{number}.tar", as_tar({"a.jpg": b"1", "a.txt": b"a pet"}))
        put(tmp_path / f"synsets/n0144{7 * number}.tar", as_tar({"a.jpg": b"1"}))
    assert read_corpus(str(tmp_path / "drive")).counts("label") == {"cat": 2, "dog": 2}
    assert read_corpus(str(tmp_path / "synsets")).classes == ("n01447", "n014414")
    with pytest.raises(InputError, match="in no class folder"):
        read_corpus(str(tmp_path / "captions"))


def test_other_shards_beside_the_splits_are_left_out_and_other_versions_refused(tmp_path):
    for name in ("train", "test", "extra"):
        put(tmp_path / f"full/{name}-00000-of-00001.parquet", as_parquet(SAMPLES))
    assert read_corpus(str(tmp_path)).counts("split") == {"train": 5, "test": 5}
    put(tmp_path / "cropped/train-00000-of-00001.parquet", as_parquet(SAMPLES))
    with pytest.raises(InputError, match="'cropped' and 'full': name one as SOURCE"):
        read_corpus(str(tmp_path))


def test_lists_inside_an_archive_label_it_and_a_folder_inside_is_a_source(tmp_path):
    members = {
        f"export/{split}/{name}": data
        for split in ("train", "test")
        for name, data in {
            "_classes.csv": b"filename, Unlabeled, cat, dog\n1.jpg,0,1,0\n2.jpg,0,0,1\n3.jpg,1,0,0",
            **{f"{it}.jpg": b"x" for it in (1, 2, 3)},
        }.items()
    }
    corpus = read_corpus(source := put(tmp_path / "a.zip", as_zip(members)))
    assert corpus.counts("label") == {"cat": 2, "dog": 2}
    assert corpus.counts("split") == {"train": 2, "test": 2}
    assert list(read_unlabelled(f"{source}/export/test").texts("key")) == [
        "1.jpg",
        "2.jpg",
        "3.jpg",
    ]
