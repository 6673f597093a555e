import re
import shutil

import numpy as np
import pandas as pd
import pytest

from bowdist.api.images import encode_sources, list_sources
from bowdist.blocks import side_by_side
from bowdist.model.files import find_current, read_version
from tests.runs import read_rows


@pytest.fixture
def encode(bowdist, trained, scheduler, tmp_path):
    """Run the command, hold its vectors to the model's own, and return its table and its output."""
    model = read_version(find_current(str(trained[0])))

    def run(source):
        options = "--out", tmp_path / "out", "--scheduler", scheduler
        process = bowdist("encode", trained[0], source, *options)
        assert process.returncode == 0, process.stderr
        table = pd.read_parquet(tmp_path / "out/vectors.parquet")
        assert list(table) == ["path", "label", "split", "vector"]
        expected = side_by_side(encode_sources(model, list_sources(table.path)))
        assert len(np.unique(expected, axis=0)) == len(table)
        np.testing.assert_allclose(np.stack(table.vector), expected, atol=1e-6)
        return table, process.stdout + process.stderr

    return run


def copy(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return str(shutil.copy(image, path))


def test_vectors_come_with_their_labels_and_an_unreadable_file_is_listed(
    encode, synthetic, tmp_path
):
    places = [(label, split) for split in ("test", "train") for label in ("a", "a", "b")]
    rows = [
        [copy(image, tmp_path / f"photos/{split}/{label}/{at}.jpg"), label, split]
        for at, (image, (label, split)) in enumerate(
            zip(sorted(synthetic.glob("*/001.jpg")), places, strict=True)
        )
    ]
    (bad := tmp_path / "photos/test/b/bad.jpg").write_text("no")
    table, said = encode(tmp_path / "photos")
    assert table.drop(columns="vector").to_numpy().tolist() == rows
    assert "6; 7 new or changed, 1 skipped" in said
    assert read_rows(tmp_path / "out/skipped.csv") == [
        {"path": str(bad), "reason": "not an image, or truncated"}
    ]

    shutil.copy(min(synthetic.glob("*/002.jpg")), bad)
    table, said = encode(tmp_path / "photos")
    assert table.path[3] == str(bad)
    assert "7; 1 new or changed, 0 skipped" in said
    assert read_rows(tmp_path / "out/skipped.csv") == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [("photos", "1.jpg is in no class folder"), ("list.csv", "no column of labels")],
)
def test_a_source_needs_no_labels(encode, synthetic, tmp_path, source, cause):
    names = ["photos/1.jpg", "photos/2.jpg", "photos/may/3.jpg"]
    images = sorted(synthetic.glob("*/001.jpg"))[:3]
    paths = [copy(it, tmp_path / name) for it, name in zip(images, names, strict=True)]
    (tmp_path / "list.csv").write_text("\n".join(["path", *names]))
    table, said = encode(tmp_path / source)
    assert re.search(f"leaving the labels empty: .*{cause}", said)
    assert table.path.tolist() == paths
    assert {*table.label, *table.split} == {""}
