import csv
import json
import statistics

import pytest
from PIL import Image

from bowdist.compare.trials import Sweep
from bowdist.errors import InputError
from bowdist.recipes.loading import built_in_recipes, load_recipe
from tests.runs import contents_in


@pytest.mark.slow
def test_recipes_share_their_work_and_are_tabled_and_plotted(bowdist, synthetic, tmp_path):
    pyramid, mine = tmp_path / "pyramid.toml", tmp_path / "$my$ recipe.toml"
    pyramid.write_text('extends = "bow"\nencoding.kind = "pyramid"\n')
    mine.write_text(pyramid.read_text() + "codebooks.feature.cues = { hue = 1 }")
    arguments = "compare", synthetic, "--out", tmp_path / "out", "--words", 24, "--seeds", 2
    arguments += "--recipe", "bow", "--recipe", pyramid, "--recipe", mine
    process = bowdist(*arguments, "--sweep", "classifier.kernel=rbf,intersection")
    assert process.returncode == 0, process.stderr

    table = (tmp_path / "out/comparison.csv").read_text()
    rows = list(csv.DictReader(table.splitlines()))
    assert [row["vector_length"] for row in rows] == ["24"] * 2 + ["504"] * 4
    runs = [json.loads(it.read_text()) for it in tmp_path.glob("out/runs/bow-rbf-*/metrics.json")]
    accuracies = [run["mean_class_accuracy"] for run in runs]
    mean, spread = statistics.mean(accuracies), statistics.stdev(accuracies)
    assert (rows[0]["settings"], rows[0]["runs"]) == ("classifier.kernel=rbf", "2")
    assert float(rows[0]["mean_class_accuracy"]) == pytest.approx(mean, abs=1e-6)
    assert f"{100 * mean:.1f} ± {100 * spread:.1f}" in process.stdout.splitlines()[1]
    assert Image.open(tmp_path / "out/comparison.png").width > 500

    shards = tmp_path.glob("out/cache/descriptors/*/*/record.json")
    assert sum(len(contents_in(it)) for it in shards) == 72
    assert len(list(tmp_path.glob("out/cache/codebooks/*"))) == 2 * 2, "two cues by two seeds"

    again = bowdist(*arguments, "--sweep", "classifier.kernel=rbf,intersection")
    assert "Dask" not in again.stderr
    assert (tmp_path / "out/comparison.csv").read_text() == table


def test_a_bad_value_is_refused_before_anything_runs(bowdist, synthetic, tmp_path):
    process = bowdist("compare", synthetic, "--out", tmp_path, "--sweep", "reduction.size=9,x")
    assert process.returncode == 2
    assert "reduction.size = 'x'" in process.stderr
    assert not list(tmp_path.iterdir())


def test_a_sweep_keeps_lists_whole():
    assert Sweep.parse("a.b=[16, 24],[8], 3") == Sweep("a.b", ("[16, 24]", "[8]", "3"))
    with pytest.raises(InputError, match="KEY=V1,V2"):
        Sweep.parse("a.b")


def test_recipes_are_listed_and_printed_ready_to_use(bowdist, tmp_path):
    listed = [line.split()[0] for line in bowdist("recipes").stdout.splitlines()]
    assert listed == list(built_in_recipes())
    (tmp_path / "copy.toml").write_text(bowdist("recipes", "cl-ditc-mining").stdout)
    assert load_recipe(str(tmp_path / "copy.toml")) == load_recipe("cl-ditc-mining")
