import pytest


@pytest.fixture
def night(bowdist, corpus, scheduler, tmp_path):
    """Run `train`, `label` or `index` on the corpus, into the folder of that name."""

    def run_command(command, *options):
        first = {
            "train": (
                "--recipe",
                "late-fusion",
                "--words",
                32,
                "--set",
                "codebooks.color.words=16",
            ),
            "label": ("train",),
            "index": ("--model", "train"),
        }[command]
        last = "--out", command, "--scheduler", scheduler
        return bowdist(command, *first, corpus, *last, *options, cwd=tmp_path)

    return run_command
