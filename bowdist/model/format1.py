"""Reading models and indexes of format 1, whose JSON had no tags.

An object is known by its set of keys. This table describes stored files, and so never changes.
"""

from typing import Any

from bowdist.store.packing import ARRAY, MAP, TAG

_TAGS = {
    frozenset(keys.split()): tag
    for tag, keys in {
        "basis": "axes origin",
        "block kernel": "name gamma standard support",
        "calibration": "sharpness biases",
        "centres": "centres shortlists",
        "choice": "weights cost calibration log_loss accuracy",
        "coder": "origin projection",
        "factored block": "cells counts membership words power",
        "factored pooling": "membership words",
        "forest": "nodes",
        "gaussians": "basis mixture hard",
        "histogram pooling": "membership targets width",
        "hyperplanes": "normals feature_map",
        "identity map": "width",
        "landmark map": "kernel whitening",
        "lrff kernel": "regressions standard support support_probabilities",
        "machines": "coefficients intercepts",
        "mixture": "priors means variances temperature",
        "neighbours": "labels handicaps",
        "patch weights": "centre background scales",
        "patterns": "settings classes mean scales subsets starts patterns owners",
        "projection": "training combinations mean",
        "projections": "projections",
        "regressions": "weights intercepts",
        "residual pooling": "gaussians membership temperature",
        "shortlists": "guides listed",
        "standardisation": "offset scale",
        "step map": "knots",
    }.items()
}
_RENAMED = {"sharpness": "inverse_temperature"}


def migrate_model(old: dict[str, Any]) -> dict[str, Any]:
    classifier = dict(old["classifier"])
    settings = _settings("classification", classifier.pop("settings"))
    return {
        TAG: "model",
        **_describer(old),
        "recipe": _settings(
            "recipe", old["recipe"] | {"features": _features(old["recipe"]["features"])}
        ),
        "classes": old["classes"],
        "transforms": add_tags(old["steps"]),
        "classifier": {TAG: "classifier", "settings": settings}
        | {k: add_tags(it) for k, it in classifier.items()},
        "vector_length": old["vector_length"],
        "training_hashes": old["training_marks"],
    }


def migrate_embedder(old: dict[str, Any]) -> dict[str, Any]:
    own = {"factors": old["factors"], "shares": old["shares"], "sample_size": old["teachers"]}
    return {TAG: "embedder", **_describer(old), **own}


def add_tags(part: Any) -> Any:
    if isinstance(part, list):
        return list(map(add_tags, part))
    if not isinstance(part, dict) or ARRAY in part:
        return part
    return {TAG: _TAGS[frozenset(part)]} | {
        _RENAMED.get(key, key): _settings("mining", it) if key == "settings" else add_tags(it)
        for key, it in part.items()
    }


def _describer(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one feature set, and its residual poolings did not know their layers."""
    extractor, encoder = old["extractor"], old["encoder"]
    encoding, poolings = encoder["encoding"], add_tags(encoder["poolings"])
    for number, pooling in enumerate(poolings):
        if pooling[TAG] == "residual pooling":
            is_pyramid = encoding["kind"] == "pyramid" and number < len(encoding["codebooks"])
            pooling["layers"] = (
                [4**it for it in range(encoding["levels"] + 1)] if is_pyramid else [1]
            )
    codebooks = {
        name: {
            TAG: "codebook",
            "spec": _settings("codebook settings", it["spec"]),
            "quantiser": add_tags(it["rule"]),
        }
        for name, it in old["codebooks"].items()
    }
    return {
        "extractor": {
            TAG: "extractor",
            "sets": _map(main=_settings("features", _features(extractor["settings"]))),
            "cues": _map(main=extractor["cues"]),
            "color_names": extractor["color_names"],
        },
        "codebooks": _map(**codebooks),
        "encoder": {
            TAG: "encoder",
            "encoding": _settings("encoding", encoding),
            "weights": _map(main=add_tags(encoder["weights"])),
            "poolings": poolings,
        },
    }


def _features(table: dict[str, Any]) -> dict[str, Any]:
    return table | {"decoder": 1}


def _settings(tag: str, table: dict[str, Any]) -> dict[str, Any]:
    return {TAG: tag, "settings": table}


def _map(**items: Any) -> dict[str, Any]:
    return {TAG: MAP, "items": list(items.items())}
