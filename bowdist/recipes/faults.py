"""Saying in one line what is wrong with a recipe."""

from pydantic import ValidationError

from bowdist.recipes.recipe import Recipe


def explain(error: ValidationError) -> str:
    # A misspelt key is the cause of any key that is then missing.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys, kind = [key for key in fault["loc"] if isinstance(key, str)], ""
    part = Recipe.model_fields.get(keys[0]) if len(keys) > 1 else None
    if part and part.discriminator:
        kind = f" where {keys[0]}.kind is {keys.pop(1)!r}"
    key = ".".join(keys)
    if fault["type"] == "extra_forbidden":
        while isinstance(fault["input"], dict) and fault["input"]:
            inner, fault["input"] = next(iter(fault["input"].items()))
            key += f".{inner}"
        return f"unknown key {key!r}{kind}"
    if fault["type"] == "missing":
        return f"the key {key!r} is missing"
    message: str = fault["msg"].removeprefix("Value error, ")
    if not isinstance(fault["input"], dict):
        key += f" = {fault['input']!r}"
    return f"{key}: {message[0].lower()}{message[1:]}" if keys else message
