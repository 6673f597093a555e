from bowdist.features.cues import CUES
from bowdist.features.cues.tokens import TOKENS

# Those that describe pixels, and so need no network.
PIXEL_CUES = {name: it for name, it in CUES.items() if name != TOKENS}
