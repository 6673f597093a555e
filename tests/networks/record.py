"""Records what transformers gives for a drawn picture, so that the tests need no PyTorch.

Run it with an interpreter that has transformers: python -m tests.networks.record
"""

from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("transformers.npz")
REPOSITORIES = {"dinov2-small": "facebook/dinov2-small", "resnet-50": "microsoft/resnet-50"}
CASES = ("dinov2-small", 168), ("dinov2-small", 70), ("resnet-50", 96)


def picture(side):
    """Waves and a disc, at the network's own size so that no resampling enters."""
    y, x = np.indices((side, side)) / side
    waves = [np.sin(9 * x + 14 * y * y), np.cos(23 * x * y), np.hypot(x - 0.3, y - 0.6) < 0.25]
    return np.rint(128 + 100 * np.dstack(waves)).astype(np.uint8)


def start_from_small_crops(embeddings):
    """Give transformers the 7 by 7 positions that DINOv2's own code samples for 98 pixels."""
    import torch

    table = embeddings.position_embeddings.data
    planes = table[:, 1:].reshape(1, 37, 37, -1).permute(0, 3, 1, 2)
    small = torch.nn.functional.interpolate(planes, scale_factor=7.1 / 37, mode="bicubic")
    embeddings.position_embeddings.data = torch.cat([table[:, :1], small.flatten(2).mT], dim=1)


if __name__ == "__main__":
    from transformers import AutoImageProcessor, AutoModel

    arrays = {}
    for name, side in CASES:
        prepare = AutoImageProcessor.from_pretrained(REPOSITORIES[name])
        inputs = prepare(picture(side), do_resize=False, do_center_crop=False, return_tensors="pt")
        model = AutoModel.from_pretrained(REPOSITORIES[name])
        if name == "dinov2-small" and side < 168:
            start_from_small_crops(model.embeddings)
        outputs = model(**inputs)
        for kind, it in ("tokens", outputs.last_hidden_state), ("vector", outputs.pooler_output):
            arrays[f"{name} {side} {kind}"] = it.detach().numpy().squeeze().astype("f2")
    np.savez_compressed(RECORD, **arrays)
