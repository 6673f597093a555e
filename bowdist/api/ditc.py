"""DITC as a scikit-learn transformer of any counts."""

import operator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bowdist.api.fitting import all_or_nothing
from bowdist.arrays import Floats
from bowdist.reduction.ditc import Ditc, check_convergence

_INPUT = {"accept_sparse": ("csr", "csc"), "dtype": (np.float64, np.float32)}


class DitcTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Adds up the columns of histograms that say the same about the class.

    Args:
        size: The number of clusters, or of the columns that are not all zero if that is less.
        smoothing: How strongly light columns are drawn towards the classes' prior.

    Attributes:
        clusters_: Each column's, or -1 for one that was all zero, which is dropped.
        losses_: The information given up after each step, in nats.
    """

    def __init__(self, size: int = 2000, *, smoothing: float = 1.0) -> None:
        self.size, self.smoothing = size, smoothing

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        ditc = Ditc(size=operator.index(self.size), smoothing=float(self.smoothing))
        X, y = validate_data(self, X, y, **_INPUT)
        check_non_negative(X, type(self).__name__)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        table = safe_sparse_dot(X.T, _indicators(labels, len(classes), X.dtype), dense_output=True)
        if not table.any():
            raise ValueError("all the counts are zero")
        clustering = ditc.cluster(np.ascontiguousarray(table, np.float32))
        check_convergence(clustering.losses)
        clusters = clustering.clusters.astype(int)
        self.clusters_ = np.where(clusters < clustering.size, clusters, -1)
        self.losses_, self._n_features_out = clustering.losses, clustering.size
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_INPUT)
        merging = _indicators(self.clusters_, self._n_features_out, X.dtype)
        sums: Floats = safe_sparse_dot(X, merging, dense_output=True)
        return sums

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _indicators(groups: Any, count: int, dtype: Any) -> sparse.csr_array:
    rows = np.flatnonzero(groups >= 0)
    ones = np.ones(len(rows), dtype)
    return sparse.csr_array((ones, (rows, groups[rows])), (len(groups), count))
