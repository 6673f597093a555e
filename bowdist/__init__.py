"""Distributed bag-of-visual-words image classification."""

from importlib import import_module
from typing import TYPE_CHECKING

from bowdist.errors import BowdistError, BowdistWarning, InputError

if TYPE_CHECKING:
    from bowdist.api.ditc import DitcTransformer
    from bowdist.api.estimators import BagOfWordsClassifier, BagOfWordsTransformer
    from bowdist.api.search import SearchIndex, open_index
    from bowdist.api.trained import TrainedModel, load
    from bowdist.api.training import train

__version__ = "0.1.0.dev0"
__all__ = [
    "BagOfWordsClassifier",
    "BagOfWordsTransformer",
    "BowdistError",
    "BowdistWarning",
    "DitcTransformer",
    "InputError",
    "SearchIndex",
    "TrainedModel",
    "load",
    "open_index",
    "train",
]

# Imported on first use, so that the command line and the workers start without scikit-learn.
_MODULES = {
    "BagOfWordsClassifier": "estimators",
    "BagOfWordsTransformer": "estimators",
    "DitcTransformer": "ditc",
    "SearchIndex": "search",
    "TrainedModel": "trained",
    "load": "trained",
    "open_index": "search",
    "train": "training",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'bowdist' has no attribute {name!r}")
    return getattr(import_module(f"bowdist.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
