"""Stage: the new model's predictions for the test images."""

from bowdist.corpus.columns import Categories
from bowdist.corpus.table import ImageTable
from bowdist.model.model import Model
from bowdist.pipeline.run import Run, Vectors
from bowdist.pipeline.stages.scores import likeliest, score_images
from bowdist.storage.folder import Folder


def predict_test(
    run: Run, test: ImageTable, version: Folder, model: Model, vectors: Vectors
) -> ImageTable:
    """Return the test images, sorted by key, with `predicted`, `score` and `familiarity`."""
    test = ImageTable(test.by_key().columns, model.classes)
    classes, scores, familiarity = likeliest(
        *score_images(run, test, version, model, (run.descriptors, vectors))
    )
    return test.with_columns(
        {
            "predicted": Categories(classes, model.classes),
            "score": scores,
            "familiarity": familiarity,
        }
    )
