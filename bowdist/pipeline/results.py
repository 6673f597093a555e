"""The files that a finished run leaves for its user."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bowdist.classify.metrics import measure
from bowdist.corpus.images import Corpus
from bowdist.corpus.split import count_test_copies
from bowdist.model.model import Model
from bowdist.pipeline.evaluation import Answers
from bowdist.pipeline.extraction import Described
from bowdist.pipeline.run import Run
from bowdist.store.run_folder import METRICS, PREDICTIONS, SKIPPED, RunFolder
from bowdist.store.tables import csv_bytes


def write_results(
    run: Run,
    out: RunFolder,
    described: Described,
    model: Model,
    answers: Answers,
    seconds: Mapping[str, float],
) -> dict[str, Any]:
    """Returns the content of metrics.json."""
    training, test = described.training, described.test
    rows = [(image.path, str(image.label), *answers[image.key]) for image in test.images]
    choice = asdict(model.classifier.choice)
    metrics = {
        **measure([row[1] for row in rows], [row[2] for row in rows], model.classes),
        "images": {
            "train": len(training.images),
            "test": len(test.images),
            "skipped": len(described.skipped),
        },
        "test_copies": count_test_copies(Corpus((*training.images, *test.images))),
        "descriptors": training.descriptors + test.descriptors,
        "vector_length": sum(model.encoder.widths),
        "chosen": {
            "centre": model.encoder.weights.centre,
            "weights": dict(zip(run.recipe.encoding.codebooks, choice["weights"], strict=True)),
            "cost": choice["cost"],
        },
        "validation": {"accuracy": choice["accuracy"], "log_loss": choice["log_loss"]},
        "seconds": {name: round(value, 3) for name, value in seconds.items()},
        "seed": run.seed,
        "recipe": run.recipe.model_dump(mode="json"),
    }
    skipped = [(file.path, file.reason) for file in described.skipped]
    out.folder.write(SKIPPED, csv_bytes(("path", "reason"), skipped))
    out.folder.write(PREDICTIONS, csv_bytes(("path", "label", "predicted", "score"), rows))
    out.folder.write_json(METRICS, metrics)
    return metrics
