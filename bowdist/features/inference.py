"""Running an ONNX graph on one image at a time, so that no result depends on a batch."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any

import xxhash

from bowdist.arrays import Bytes, Floats
from bowdist.errors import InputError
from bowdist.registry import stored

_MOST_SESSIONS = 2
_SESSIONS: dict[int, Any] = {}  # by the graph's hash, so that a worker's stages share one
_OPENING = threading.Lock()


def import_extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"a network needs {error.name}: install bowdist[networks], on any workers too"
        ) from error


@stored("onnx graph", "file")
@dataclass(frozen=True)
class OnnxGraph:
    """The bytes of an ONNX file, which takes one (1, 3, side, side) array."""

    file: Bytes

    def __call__(self, pixels: Floats, outputs: Sequence[str]) -> list[Floats]:
        session = self.session
        results: list[Floats] = session.run(outputs, {session.get_inputs()[0].name: pixels})
        return results

    @property
    def session(self) -> Any:
        with _OPENING:
            if self._hash not in _SESSIONS:
                runtime = import_extra("onnxruntime")
                runtime.disable_telemetry_events()
                options = runtime.SessionOptions()
                # Each worker has one core, and a fault is told by its exception alone.
                options.intra_op_num_threads, options.log_severity_level = 1, 4
                session = runtime.InferenceSession(
                    self.file.tobytes(), options, ["CPUExecutionProvider"]
                )
                _SESSIONS[self._hash] = session
                if len(_SESSIONS) > _MOST_SESSIONS:
                    del _SESSIONS[next(iter(_SESSIONS))]
            return _SESSIONS[self._hash]

    @cached_property
    def _hash(self) -> int:
        return xxhash.xxh3_64_intdigest(self.file.data)
