"""The kinds of feature set: each class in a module here that has a `kind`."""

from bowdist.features.feature_set import FeatureSet

FeatureSet.kinds.discover(__name__)
