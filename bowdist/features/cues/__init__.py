"""The kinds of descriptor. Each module here lists its own in `CUES`, by their names in a recipe."""

from bowdist.discovery import modules_in
from bowdist.features.cue import Cue

CUES: dict[str, Cue] = {
    name: cue for module in modules_in(__name__) for name, cue in module.CUES.items()
}
