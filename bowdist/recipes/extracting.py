"""A recipe's extractor, with the files that its settings name."""

from bowdist.features.extractor import Extractor
from bowdist.networks.loading import load_network
from bowdist.recipes.color_names import read_color_names
from bowdist.recipes.recipe import Recipe


def open_extractor(recipe: Recipe, kept: Extractor | None = None) -> tuple[Recipe, Extractor]:
    """Also return the recipe with what its networks tell. One that is `kept` is not read again."""
    sets, graphs = dict(recipe.feature_sets), {}
    for name, it in recipe.networks.items():
        if kept and kept.graphs and kept.sets.get(name) == it:
            graphs[name] = kept.graphs[name]
        else:
            sets[name], graphs[name] = load_network(name, it)
    recipe = recipe.model_copy(update={"feature_sets": sets})
    color_names = read_color_names(path) if (path := recipe.features.color_names) else None
    return recipe, Extractor(recipe.sets, recipe.cues, color_names, graphs or None)
