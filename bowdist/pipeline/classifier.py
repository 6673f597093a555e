"""Stage: the SVM, on the gathered training vectors, and with it a version of the model."""

from collections.abc import Mapping
from contextlib import suppress

from bowdist.classify.validation import Fold, choose, hold_out
from bowdist.errors import InputError
from bowdist.model.files import read_version, write_version
from bowdist.model.model import Model, marks_of
from bowdist.pipeline.codebooks import CENTRES
from bowdist.pipeline.encoders import Encoders
from bowdist.pipeline.histograms import VECTORS, encode_training
from bowdist.pipeline.run import Run
from bowdist.pipeline.shards import ShardSet
from bowdist.store.entry import Entry
from bowdist.store.fingerprints import fingerprint
from bowdist.store.folder import Folder


def fit_model(
    run: Run,
    training: ShardSet,
    codebooks: Mapping[str, Entry],
    words: Mapping[str, Folder],
    encoders: Encoders,
    histograms: Folder,
    models: Folder,
) -> tuple[Folder, Model]:
    """Returns the model and its version's folder, which is not yet the current one."""
    version = models / fingerprint(training.labelled_fingerprint, run.recipe, run.seed)
    with suppress(InputError):  # A version that is unfinished or damaged is written again.
        return version, read_version(version)

    svm, labels, encoder = run.recipe.classifier, training.labels, encoders.final.load()
    stored = [shard.entry_in(histograms).read(VECTORS) for shard in training.shards]
    whole = svm.compare(training.gather(stored), encoder.widths)
    masks = hold_out(labels, training.lots(run.seed))
    folds = [Fold(mask, whole.grams) for mask in masks]
    if encoders.by_fold:
        loading = [run.cluster.submit(it.load) for it in encoders.by_fold]
        blind = zip(masks, encode_training(run, training, words, loading), loading, strict=True)
        folds = [
            Fold(mask, svm.compare(rows, it.result().widths).grams) for mask, rows, it in blind
        ]

    classifier = svm.fit(whole, labels, choose(folds, labels, svm.costs))
    centres = {name: entry.read(CENTRES) for name, entry in codebooks.items()}
    marks = marks_of(training.images)
    model = Model(run.recipe, training.classes, centres, encoder, classifier, marks)
    write_version(version, model)
    return version, model
