"""The architecture page's new descriptor and encoding, in a copy of the package."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_part_takes_one_file_and_one_recipe(tmp_path, synthetic):
    shutil.copytree(ROOT / "bowdist", tmp_path / "bowdist")
    page = (ROOT / "docs/architecture.md").read_text()
    files = re.findall(r"```\w+\n# (bowdist/\S+)\n(.*?)```", page, re.DOTALL)
    assert len(files) == 3
    for path, text in files:
        assert not (tmp_path / path).exists()
        (tmp_path / path).write_text(text)
    recipe = Path(files[-1][0]).stem
    command = [sys.executable, "-m", "bowdist", "train", synthetic, "--out", "run"]
    process = subprocess.run(
        [*command, "--recipe", recipe, "--words", "32"], cwd=tmp_path, capture_output=True
    )
    assert process.returncode == 0, process.stderr
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["vector_length"] == 2 * 32
    assert metrics["recipe"]["codebooks"]["feature"]["cues"] == {"mean-color": 1}
