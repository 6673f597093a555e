"""Stored files name classes by tags and fields by keys, which outlive their names in Python."""

import json
import pkgutil
from dataclasses import dataclass, fields, is_dataclass
from importlib import import_module
from pathlib import Path

import pytest

import bowdist
from bowdist import registry
from bowdist.store.packing import pack, unpack


def test_no_tag_or_key_has_gone_or_moved():
    """tags.json only grows: by a new class's tag, or by a key at the end of an old one's."""
    for module in pkgutil.walk_packages(bowdist.__path__, "bowdist."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    own = {k: it for k, it in registry.TAGS.items() if k.__module__.startswith("bowdist.")}
    assert all(len(fields(k)) == len(keys) for k, (_, keys) in own.items() if is_dataclass(k))
    assert len({tag for tag, _ in own.values()}) == len(own)
    recorded = json.loads(Path(__file__).with_name("tags.json").read_text())
    assert {tag: " ".join(keys) for tag, keys in own.values()} == recorded


def test_a_renamed_class_reads_what_it_stored_and_an_unknown_key_is_refused():
    @registry.stored("a test's point", "x y")
    @dataclass
    class Point:
        x: int
        y: int

    content, _ = pack(Point(1, 2))
    del registry.STORED["a test's point"]

    @registry.stored("a test's point", "x y z")
    @dataclass
    class Place:
        across: int
        down: int
        depth: int = 0

    assert unpack(content, {}.get) == Place(1, 2)
    with pytest.raises(TypeError, match="later"):
        unpack(content | {"later": 3}, {}.get)
