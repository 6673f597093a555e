"""What every stage of a training run is given."""

from dataclasses import dataclass

from bowdist.features.extractor import Extractor
from bowdist.pipeline.shards.workspace import Workspace
from bowdist.recipes.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class Run(Workspace):
    recipe: Recipe
    extractor: Extractor
    seed: int
    stores_descriptors: bool = True
