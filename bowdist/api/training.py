"""`bowdist train` as a function."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from bowdist.api.trained import TrainedModel
from bowdist.errors import BowdistWarning
from bowdist.model.files import read_version
from bowdist.pipeline.job import TrainJob
from bowdist.pipeline.train import train as run_job
from bowdist.store.work_folder import WorkFolder

AnyPath = str | os.PathLike[str]


def train(
    source: AnyPath,
    out: AnyPath,
    *,
    recipe: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> TrainedModel:
    """Bring the run folder `out` up to date with the corpus `source`, and return the new model.

    Args:
        recipe: The name of a built-in recipe, or a TOML file.
        settings: Changes to the recipe, by dotted keys: `{"reduction.size": 800}`.
        options: Those of the command: `words`, `kernel`, `split`, `label_pattern`, `columns`,
            `image_folder`, `group_pattern`, `ignore_groups`, `seed`, `test_share`, `folds`,
            `cache`, `keep_codebook`, `store_descriptors`, `allow_shrink`, `prune`, `workers` and
            `scheduler`.
    """
    job = TrainJob.of(source=source, out=out, recipe=recipe, settings=settings, **options)
    metrics = run_job(job)
    if objection := metrics["model"]["objection"]:
        warnings.warn(
            f"this model is not the one that `load` opens: {objection}", BowdistWarning, 2
        )
    version = WorkFolder(job.out).models / metrics["model"]["version"]
    return TrainedModel(read_version(version), metrics)
