"""Saying in one line what is wrong with a recipe."""

from typing import Any

from pydantic import ValidationError


def explain(error: ValidationError, tables: dict[str, Any]) -> str:
    """Describe a recipe's first fault in one line, with its dotted key."""
    # A misspelt key is the cause of any key that is then missing.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    keys, kind = [key for key in fault["loc"] if isinstance(key, str)], ""
    if len(keys) > 1 and isinstance(part := tables.get(keys[0]), dict) and "kind" in part:
        kind = f" where {keys[0]}.kind is {part['kind']!r}"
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
