"""A saved model's answers for image files, a task for each batch."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from bowdist.codebook.learned import Bag
from bowdist.corpus.images import ImageFile, Skipped
from bowdist.model.answers import Answer, Prediction
from bowdist.model.files import read_version
from bowdist.model.model import Model
from bowdist.pipeline.shards.batches import cut_batches, fetching, read_or_skip
from bowdist.pipeline.shards.isolation import map_files
from bowdist.pipeline.workers.cluster import Cluster
from bowdist.storage.folder import Folder


def label_on(
    cluster: Cluster, version: Folder, images: Sequence[ImageFile], top: int
) -> list[Answer]:
    if not images:
        return []
    model = cluster.submit(read_version, version)
    return list(chain(*map_files(cluster, label_batch, list(cut_batches(images)), model, top)))


def label_batch(images: Sequence[ImageFile], model: Model, top: int) -> list[Answer]:
    answers: dict[ImageFile, Answer] = {}
    bags: dict[ImageFile, Bag] = {}
    trained_on = {}
    with fetching(images) as fetch:
        for image in images:
            decoded = read_or_skip(image, model.longest_side, fetch)
            if isinstance(decoded, Skipped):
                answers[image] = decoded
            else:
                bags[image] = model.bag(decoded.pixels, decoded.mask)
                trained_on[image] = np.uint64(decoded.mark) in model.training_marks
    if bags:
        scores = model.score(model.encoder.encode(list(bags.values())))
        for image, row in zip(bags, scores, strict=True):
            ranked = Prediction.rank(image.path, row, model.classes, top)
            answers[image] = replace(ranked, was_trained_on=trained_on[image])
    return [answers[image] for image in images]
