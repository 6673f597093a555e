import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from benchmarks.copies import CHANGES
from bowdist.pipeline.duplicates import find_duplicates
from bowdist.pipeline.job import ClusterJob
from bowdist.pipeline.stages import copies
from bowdist.search import inverted_file
from tests.runs import read_rows
from tests.scenes import copy_of, on_ground, save, scene

pytestmark = pytest.mark.slow


def groups_in(out):
    groups = defaultdict(set)
    for row in read_rows(out / "duplicates.csv"):
        groups[int(row["group"])].add(Path(row["path"]).stem)
    assert list(groups) == list(range(1, len(groups) + 1))
    return list(groups.values())


def nearly_blank(number):
    random = np.random.default_rng(number)
    image = Image.fromarray(random.normal(245, number % 3, (300, 400)).clip(0, 255).astype("u1"))
    ImageDraw.Draw(image).text(
        tuple(random.integers(200, size=2)), ["", "7", "Draft", "."][number % 4], 0
    )
    return image


@pytest.fixture
def find(tmp_path, scheduler):
    def run(**options):
        places = {"source": str(tmp_path / "photos"), "out": str(tmp_path / "out")}
        return find_duplicates(ClusterJob(**{"scheduler": scheduler, **places, **options}))

    return run


def test_copies_are_grouped_and_nothing_else(bowdist, scheduler, tmp_path, find, monkeypatch):
    images = {str(it): scene(it) for it in range(12)}
    images |= {kind: copy_of(scene(it), kind, it) for it, kind in enumerate(CHANGES)}
    images |= {"framed": on_ground(scene(6), "black"), "stretched": scene(7).resize((224, 224))}
    images |= {f"meme{it}": copy_of(scene(it), "captioned") for it in range(20, 26)}
    images |= {f"product{it}": on_ground(scene(it)) for it in range(30, 35)}
    images |= {f"page{it}": nearly_blank(it) for it in range(1, 5)}
    images |= {f"plain{it}": Image.new("L", (80, 60), it) for it in (0, 128, 255)}
    photos = save(tmp_path / "photos", images)
    shutil.copy(photos / "0.jpg", photos / "same.jpg")
    (photos / "broken.jpg").write_text("no")
    before = {it: it.read_bytes() for it in photos.iterdir()}
    process = bowdist("duplicates", photos, "--out", tmp_path / "out", "--scheduler", scheduler)
    assert "groups       8, of 17 images" in process.stdout, process.stderr
    expected = [{str(at), it} for at, it in enumerate([*CHANGES, "framed", "stretched"])]
    expected[0].add("same")
    assert groups_in(tmp_path / "out") == expected
    rows = read_rows(tmp_path / "out/duplicates.csv")
    assert list(rows[0]) == ["group", "path", "score"]
    assert (rows[0]["score"], min(float(it["score"]) for it in rows) < 0.9) == ("1.0", True)
    assert Image.open(tmp_path / "out/duplicates.png").size == (3 * 168 + 8, 8 * 206 + 8)
    assert [Path(it["path"]).name for it in read_rows(tmp_path / "out/skipped.csv")] == [
        "broken.jpg"
    ]
    assert {it: it.read_bytes() for it in photos.iterdir()} == before

    monkeypatch.setattr(inverted_file, "_SEGMENT_IMAGES", 7)
    monkeypatch.setattr(copies, "_IMAGES_PER_TALLY", 6)
    monkeypatch.setattr("bowdist.pipeline.solvers.pairs._MOST_PAIRS", 5)
    assert find()["read"] == 0
    assert read_rows(tmp_path / "out/duplicates.csv") == rows


def invoice(number):
    page, random = Image.new("L", (850, 1100), 255), np.random.default_rng(number)
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(22)
    page.paste(scene(77, (700, 160)), (75, 50))
    for y in range(300, 1000, 50):
        pen.rectangle((75, y, 775, y + 50), outline=0)
        words = random.choice(["bolts", "washers", "delivery", "oak planks", "glue", "hinges"], 3)
        pen.text((90, y + 12), f"{', '.join(words)}  {random.integers(10**7)}", 0, font)
    return page


def screenshot(number):
    window = scene(78, (640, 480))
    window.paste(scene(number, (320, 240)), (200, 120))
    return window


def test_pictures_in_one_template_are_no_copies_of_each_other(tmp_path, find):
    images = {f"{it.__name__}{n}": it(n) for it in (invoice, screenshot) for n in range(4)}
    images |= {"scan": invoice(0).resize((600, 776)), "inner": scene(1, (320, 240))}
    for number in 1, 2:
        images[f"chapter{number}"] = page = Image.new("L", (850, 1100), 255)
        ImageDraw.Draw(page).text((300, 400), f"Chapter {number}", 0, font_size=30)
    save(tmp_path / "photos", images)
    find()
    assert groups_in(tmp_path / "out") == [{"inner", "screenshot1"}, {"invoice0", "scan"}]


def test_many_copies_of_one_picture_are_one_group(tmp_path, find):
    save(
        tmp_path / "photos",
        {it: copy_of(scene(0, (300, 260)), "recompressed", it) for it in range(40)},
    )
    find()
    assert list(map(len, groups_in(tmp_path / "out"))) == [40]


def test_a_corpus_that_has_lost_its_copies_has_an_empty_table_and_no_sheet(tmp_path, find):
    photos = save(tmp_path / "photos", dict.fromkeys("ab", Image.new("L", (30, 30))))
    assert find()["grouped"] == 2
    (photos / "b.jpg").unlink()
    assert (find()["groups"], groups_in(tmp_path / "out")) == (0, [])
    assert not (tmp_path / "out/duplicates.png").exists()
