"""bowdist's own split of a corpus, for peers and for derived corpora."""

import numpy as np

from bowdist.corpus.images import ImageFile
from bowdist.corpus.source import read_corpus
from bowdist.corpus.split import assign_splits


def split_corpus(source: str, test_share: float, seed: int) -> list[ImageFile]:
    """No file is read, so copies are not kept together."""
    images = read_corpus(source).usable
    images = images.with_columns({"group": np.arange(len(images))})
    return list(assign_splits(images, np.zeros(len(images), int), test_share=test_share, seed=seed))
