"""Records what transformers gives for a drawn picture, so that the tests need no PyTorch.

Run it with an interpreter that has transformers: python -m tests.networks.record
"""

from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("transformers.npz")
CASES = {"dinov2-small": ("facebook/dinov2-small", 112), "resnet-50": ("microsoft/resnet-50", 96)}


def picture(side):
    """Waves and a disc, at the network's own size so that no resampling enters."""
    y, x = np.indices((side, side)) / side
    waves = [np.sin(9 * x + 14 * y * y), np.cos(23 * x * y), np.hypot(x - 0.3, y - 0.6) < 0.25]
    return np.rint(128 + 100 * np.dstack(waves)).astype(np.uint8)


if __name__ == "__main__":
    from transformers import AutoImageProcessor, AutoModel

    arrays = {}
    for name, (repository, side) in CASES.items():
        prepare = AutoImageProcessor.from_pretrained(repository)
        inputs = prepare(picture(side), do_resize=False, do_center_crop=False, return_tensors="pt")
        outputs = AutoModel.from_pretrained(repository)(**inputs)
        arrays[f"{name} tokens"] = outputs.last_hidden_state[0].detach().numpy().astype("f2")
        arrays[f"{name} vector"] = outputs.pooler_output.detach().numpy().ravel().astype("f2")
    np.savez_compressed(RECORD, **arrays)
