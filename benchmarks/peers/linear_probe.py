"""What users write today: transformers' DINOv2-small, and scikit-learn's logistic regression.

It takes a manifest with `path,label,split`, prints the mean class accuracy, and needs no bowdist.
"""

import csv
import sys
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from transformers import AutoImageProcessor, AutoModel

_MODEL, _BATCH = "facebook/dinov2-small", 32


def main() -> None:
    with Path(sys.argv[1]).open(newline="") as file:
        paths, labels, splits, *_ = np.array(list(csv.reader(file))[1:]).T
    processor, model = AutoImageProcessor.from_pretrained(_MODEL), AutoModel.from_pretrained(_MODEL)
    parts = []
    with torch.inference_mode():
        for batch in batched(paths, _BATCH, strict=False):
            inputs = processor([Image.open(it).convert("RGB") for it in batch], return_tensors="pt")
            parts.append(model(**inputs).pooler_output.numpy())
    vectors, is_test = np.concatenate(parts), splits == "test"
    probe = LogisticRegression(max_iter=1000).fit(vectors[~is_test], labels[~is_test])
    print(balanced_accuracy_score(labels[is_test], probe.predict(vectors[is_test])))


if __name__ == "__main__":
    main()
