"""Stage: the model's answers for the test images."""

from bowdist.blocks import stack_each
from bowdist.model.answers import Prediction
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.pipeline.shards.shard_set import Group, ShardSet, deal
from bowdist.pipeline.stages.run import Run
from bowdist.report.page import Outcome
from bowdist.storage.folder import Folder

_IMAGES_PER_TASK = 800  # Each task passes over all the support vectors.

# The likeliest label of each image, by its key, with its score.
Verdicts = dict[str, tuple[str, float]]


def predict_test(run: Run, test: ShardSet, histograms: Folder, version: Folder) -> Verdicts:
    if not test.shards:
        return {}
    entry = run.entry("predictions", version.name, test.fingerprint)
    if not entry.is_complete():
        model = run.cluster.submit(read_version, version)
        groups = deal(test.shards, 2 + len(test.images) // _IMAGES_PER_TASK)
        by_group = run.cluster.map(predict_group, groups, histograms, model)
        entry.write({}, answers={key: it for answers in by_group for key, it in answers.items()})
    return {key: (label, score) for key, (label, score) in entry.fact("answers").items()}


def outcomes_of(test: ShardSet, answers: Verdicts) -> list[Outcome]:
    return [Outcome(image, *answers[image.key]) for image in test.images]


def predict_group(group: Group, histograms: Folder, model: Model) -> Verdicts:
    scores = model.score(stack_each([it.read_blocks(histograms) for it in group.shards]))
    return {
        image.key: Prediction.rank(image.path, row, model.classes, 1).top[0]
        for image, row in zip(group.images, scores, strict=True)
    }
