import numpy as np

from bowdist.corpus.images import ImageFile
from bowdist.corpus.table import ImageTable
from bowdist.pipeline.run import Vectors
from bowdist.pipeline.solvers import gram
from bowdist.runtime.dask_cluster import DaskCluster
from bowdist.runtime.progress import Reporter
from bowdist.storage.folder import Folder
from bowdist.store.cache import Cache


def test_products_on_the_workers_are_exact_and_in_the_order_of_the_table(
    tmp_path, scheduler, random
):
    rows = random.integers(-127, 128, (23, 2500), np.int8)
    rows[:2] = 127
    store = Cache(Folder.at(str(tmp_path))).store("histograms", [], {"block1": 1})
    shards = [
        store.write({int(it) + 1: {"block1": rows[[it]]} for it in own})
        for own in np.array_split(random.permutation(23), 5)
    ]
    images = ImageTable.of(ImageFile(f"{it}", f"{it}", f"{it}", 0, 0) for it in range(23))
    images = store.locate(images.with_columns({"content": np.arange(1, 24, dtype="u8")}), shards)

    exact, coefficients = rows.astype(np.int64), random.integers(-(2**20), 2**20, (3, 23))
    with DaskCluster(None, scheduler, Reporter()) as cluster:
        block = gram._StoredBlock(cluster, images, Vectors(store, [None, None]), 1, 2500)
        assert np.array_equal(block.products(), (exact @ exact.T).astype(np.float32))
        assert np.array_equal(block.combine(coefficients.astype(float)), coefficients @ exact)
