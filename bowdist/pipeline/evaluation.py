"""Stage: the model's answers for the test images."""

from bowdist.model.answers import Prediction
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.pipeline.histograms import VECTORS
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import Shard, ShardSet
from bowdist.store.folder import Folder

# The likeliest label of each image, by its key, with its score.
Answers = dict[str, tuple[str, float]]


def predict_test(run: Run, test: ShardSet, histograms: Folder, version: Folder) -> Answers:
    if not test.shards:
        return {}
    entry = run.entry("predictions", version.name, test.fingerprint)
    if not entry.is_complete():
        model = run.cluster.submit(read_version, version)
        by_shard = run.cluster.map(predict_shard, test.shards, histograms, model)
        entry.write({}, answers={key: it for answers in by_shard for key, it in answers.items()})
    return {key: (label, score) for key, (label, score) in entry.fact("answers").items()}


def predict_shard(shard: Shard, histograms: Folder, model: Model) -> Answers:
    scores = model.classifier.score(shard.entry_in(histograms).read(VECTORS))
    return {
        image.key: Prediction.rank(image.path, row, model.classes, 1).top[0]
        for image, row in zip(shard.images, scores, strict=True)
    }
