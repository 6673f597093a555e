import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bowdist as api
from benchmarks.copies import CHANGES
from bowdist.pipeline.index import update_index
from bowdist.pipeline.job import IndexJob
from bowdist.pipeline.pruning import prune_folder
from bowdist.search import inverted_file
from bowdist.search.index import Index
from bowdist.search.segments import Contents
from tests.scenes import copy_of, on_ground, save, scene

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[2] / "docs/search.md"


@pytest.fixture(scope="module")
def update(scheduler):
    def run(project, **options):
        places = {"source": str(project / "photos"), "out": str(project / "index")}
        return update_index(IndexJob(scheduler=scheduler, **places, **options))

    return run


@pytest.fixture(scope="module")
def project(tmp_path_factory, update):
    images = {str(it): scene(it) for it in range(16)} | {
        "blank": Image.new("RGB", (90, 70), "gray")
    }
    images |= {f"gray{it}": scene(it).convert("L") for it in range(20, 25)}
    images |= {f"product{it}": on_ground(scene(it)) for it in range(30, 35)}
    folder = save(tmp_path_factory.mktemp("project") / "photos", images).parent
    update(folder)
    return folder


@pytest.fixture(scope="module")
def index(project):
    return api.open_index(project / "index")


@pytest.fixture
def copied(project, tmp_path, update):
    update(folder := shutil.copytree(project, tmp_path / "project"))
    return folder


def names(matches):
    return [Path(it.path).stem for it in matches]


def in_clutter(number):
    clutter = scene(99, (640, 480))
    clutter.paste(scene(number).resize((200, 140)).rotate(90, expand=True), (420, 200))
    return clutter


@pytest.mark.parametrize("kind", CHANGES)
def test_a_copy_finds_its_original_first(index, kind):
    found = index.search([copy_of(scene(it), kind, it) for it in range(6)], top=2)
    assert [names(it)[0] for it in found] == list("012345")
    assert all(first.inliers > 15 > (second.inliers or 0) for first, second in found)


def test_an_object_is_found_in_clutter_and_outlined_in_a_match(index):
    ((whole,), (corner,)) = index.search([in_clutter(7), scene(8).crop((120, 100, 240, 200))], 1)
    assert names([whole, corner]) == ["7", "8"]
    assert np.abs(np.min(corner.outline, axis=0) * 240 - (125, 105)).max() < 20
    assert np.abs(np.max(corner.outline, axis=0) * 240 - (235, 195)).max() < 20


def test_a_box_chooses_between_two_objects(index, bowdist, project, tmp_path):
    pair = Image.fromarray(np.hstack([scene(3), scene(4)])).resize((2400, 1000))
    assert names(index.search(pair, 1, box=(0, 0, 1200, 1000))[0]) == ["3"]
    pair.save(query := tmp_path / "pair.jpg")
    search = "search", project / "index", query, "--json", "--box"
    first, second, *_ = json.loads(bowdist(*search, "1200,0,9999,1000").stdout)["matches"]
    assert (Path(first["path"]).stem, first["inliers"] > 10 * second["inliers"]) == ("4", True)
    for box, cause in {
        "1,2,3": "LEFT,TOP",
        "90,0,10,90": "at least",
        "3000,0,4000,90": "2400x1000",
    }.items():
        process = bowdist(*search, box)
        assert (process.returncode, cause in process.stderr) == (2, True)


@pytest.mark.parametrize(
    ("trait", "change"), [("gray", lambda it: it.convert("L")), ("product", on_ground)]
)
def test_pictures_do_not_match_for_a_trait_that_they_share(project, trait, change):
    by_vectors = api.open_index(project / "index", match="scene")
    assert [
        names(it)[0] for it in by_vectors.search([change(scene(it)) for it in range(5)])
    ] == list("01234")
    strangers = [scene(it) for it in range(50, 60)]
    without, with_trait = (
        np.mean([name.startswith(trait) for it in by_vectors.search(own, 5) for name in names(it)])
        for own in (strangers, list(map(change, strangers)))
    )
    assert with_trait < min(without + 0.4, 0.8)


def test_an_image_finds_itself_with_a_score_of_one_even_if_blank(index, project):
    paths = sorted(project.glob("photos/*"))
    found = [it[:2] for (it,) in index.search(paths, top=1)]
    assert found == [(str(it), pytest.approx(1, abs=5e-4)) for it in paths]


def test_the_manuals_example_runs(copied, monkeypatch, capsys):
    (example,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    monkeypatch.chdir(save(copied, {"new": in_clutter(7), "other": scene(0)}))
    capsys.readouterr()
    exec(example)
    assert "photos/7.jpg" in capsys.readouterr().out.splitlines()[0]


def test_threads_share_an_index(index):
    queries = [np.asarray(copy_of(scene(it), "cropped")) for it in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert [it for (it,) in pool.map(index.search, queries)] == index.search(queries)
    assert (len(index), index.search([])) == (27, [])


def test_an_index_keeps_its_kind_until_another_is_asked_for(copied, update):
    def first(**options):
        return api.open_index(copied / "index", **options).search(scene(2), 1)[0][0]

    assert first(match="scene").inliers is None
    for kind, other in ("object", "scene"), ("scene", "object"):
        update(copied, match=kind)
        assert update(copied)["read"] == 0
        prune_folder(str(copied / "index"), None, dry_run=False)
        assert (names([first()]), first().inliers is None) == (["2"], kind == "scene")
        with pytest.raises(api.InputError, match=f"only the {kind}.*--match both"):
            first(match=other)
    assert not any(copied.glob("index/segments/*"))


def test_an_update_writes_only_what_is_new_and_gives_the_answers_of_one_segment(
    copied, update, monkeypatch
):
    def segments():
        folder = (index := Index.open(str(copied / "index"))).folder
        return {it: len(Contents.read(folder / "segments" / it).images) for it in index.segments}

    monkeypatch.setattr(inverted_file, "_MOST_SMALL", 3)
    opened, ((name, size),) = api.open_index(copied / "index"), segments().items()
    written = (postings := copied / "index/segments" / name / "postings").stat().st_mtime_ns
    (copied / "photos/5.jpg").unlink()
    for number, sizes in (40, [1]), (41, [1, 1]), (42, [3]):
        save(copied / "photos", {number: scene(number)})
        update(copied)
        assert list(segments().values()) == [size, *sizes]
    assert postings.stat().st_mtime_ns == written
    queries = [in_clutter(it) for it in (5, 6, 41)]
    before = api.open_index(copied / "index").search(queries, 99)
    assert ("5" in names(before[0]), names(before[1])[0], names(before[2])[0]) == (False, "6", "41")

    assert prune_folder(str(copied / "index"), None, dry_run=False) > 0
    assert sum(segments().values()) == size + 2
    assert not postings.exists()
    assert (
        api.open_index(copied / "index").search(queries, 99) == before == opened.search(queries, 99)
    )


@pytest.mark.parametrize(
    "pattern", ["segments/*/postings", "segments/*/*stops.npy", "keypoints/*/*/keypoints/c/0/0"]
)
def test_damage_is_named_and_an_update_mends_it(copied, update, pattern):
    def search():
        return api.open_index(copied / "index").search(scene(1))

    before, path = search(), max(copied.glob(f"index/{pattern}"), key=lambda it: it.stat().st_size)
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(api.InputError, match=r"damaged.*`bowdist index`"):
        search()
    update(copied)
    assert search() == before


@pytest.mark.parametrize("is_relative", [True, False])
def test_an_index_that_moves_with_its_images_leads_to_them(
    copied, update, monkeypatch, is_relative
):
    monkeypatch.chdir(copied)
    update(Path() if is_relative else copied)
    monkeypatch.chdir(copied.parent)
    copied.rename("moved")
    assert api.open_index("moved/index").search(scene(0), 1)[0][0].path == "moved/photos/0.jpg"
    assert update(Path("moved")) == {"images": 27, "read": 0, "skipped": 0, "dropped": 0}


@pytest.mark.parametrize("sizes", [[(40, 40)], [(1, 1), (300, 2), (64, 64)]])
def test_a_few_blank_images_can_be_indexed(tmp_path, update, sizes):
    save(
        tmp_path / "photos", {n: Image.new("RGB", it, (90 * n, 9, 9)) for n, it in enumerate(sizes)}
    )
    update(tmp_path)
    (found,) = api.open_index(tmp_path / "index").search(scene(0))
    assert [it.inliers for it in found] == [0] * len(sizes)
