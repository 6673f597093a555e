"""The kinds of descriptor. Each module here lists its own in `CUES`, by their names in a recipe."""

from bowdist.features.cue import Cue
from bowdist.registry import Registry

CUES = Registry[Cue]("cue", "CUES")
CUES.discover(__name__)
