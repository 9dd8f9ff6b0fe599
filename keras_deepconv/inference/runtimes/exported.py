"""Runs `.tflite` and `.onnx` files that `export` wrote. Imports no TensorFlow."""

import abc
import ctypes
import json
import mmap
import os
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from keras_deepconv._util.digests import digest_of_file
from keras_deepconv._util.extras import require_extra
from keras_deepconv._util.format_versions import require_known_version
from keras_deepconv._util.parallel import core_count
from keras_deepconv.errors import DeepconvError, WeightsError, first_line
from keras_deepconv.inference.runtimes.runtime import Runtime
from keras_deepconv.labels import Classes

CARD_KEY = "keras_deepconv"
CARD_VERSION = 1


class _ExportedRuntime(Runtime):
    batch_size = largest_batch = 16

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path.absolute()
        self._version = _version_of(self._path)
        self._session, self._process = self._open(), os.getpid()
        text = self._card_text()
        if text is None:
            raise WeightsError(f"{path} has no class names; it was not written by `export`.")
        card = json.loads(text)
        require_known_version(card.get("format_version"), CARD_VERSION, self.name, WeightsError)
        self.provenance = card["models"][0]
        self.classes = Classes(tuple(card["class_names"]), tuple(card["labels"]))
        self.side, self.scale = self.provenance["side"], self.provenance["scale"]
        _OPEN_RUNTIMES.add(self)

    def digest(self) -> str:
        return digest_of_file(self._path)

    @abc.abstractmethod
    def _open(self) -> Any:
        """The library's object that runs the file."""

    @abc.abstractmethod
    def _card_text(self) -> str | bytes | None:
        """The model card that `export` stored in the file."""

    def _own_session(self) -> Any:
        """A forked process opens the file again, since the session's threads were not copied."""
        if self._process != os.getpid():
            if _version_of(self._path) != self._version:
                raise WeightsError(f"{self.name} has changed since it was opened; open it again.")
            self._session, self._process = self._open(), os.getpid()
        return self._session


def _version_of(path: Path) -> tuple[int, int] | None:
    if not path.is_file():
        return None
    return path.stat().st_size, path.stat().st_mtime_ns


def _keep_inherited_sessions() -> None:
    """Freeing a session waits for its threads, so a forked process must never free one."""
    for runtime in _OPEN_RUNTIMES:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime._session))


_OPEN_RUNTIMES: "weakref.WeakSet[_ExportedRuntime]" = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_inherited_sessions)


class LiteRuntime(_ExportedRuntime):
    library = "litert"

    def run_crops(self, crops: np.ndarray) -> np.ndarray:
        interpreter, lock, pixels, output = self._own_session()
        rows = []
        with lock:
            for crop in crops:
                interpreter.set_tensor(pixels, crop[None])
                interpreter.invoke()
                rows.append(interpreter.get_tensor(output)[0])
        return np.array(rows)

    def _open(self) -> Any:
        litert = require_extra("ai_edge_litert.interpreter", "Running a .tflite file")
        interpreter = litert.Interpreter(str(self._path), num_threads=core_count())
        interpreter.allocate_tensors()
        pixels = interpreter.get_input_details()[0]["index"]
        output = interpreter.get_output_details()[0]["index"]
        return interpreter, threading.Lock(), pixels, output

    def _card_text(self) -> bytes | None:
        return _tflite_card(self._path)


def _tflite_card(path: Path) -> bytes | None:
    from ai_edge_litert import schema_py_generated as schema

    with path.open("rb") as file:
        model = schema.Model.GetRootAs(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    for entry in map(model.Metadata, range(model.MetadataLength())):
        if entry.Name() == CARD_KEY.encode():
            return model.Buffers(entry.Buffer()).DataAsNumpy().tobytes()
    return None


class OnnxRuntime(_ExportedRuntime):
    library = "onnxruntime"

    def run_crops(self, crops: np.ndarray) -> np.ndarray:
        return self._own_session().run(None, {"pixels": crops})[0]

    def _open(self) -> Any:
        onnxruntime = require_extra("onnxruntime", "Running an .onnx file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = core_count()
        return onnxruntime.InferenceSession(self._path, options, ["CPUExecutionProvider"])

    def _card_text(self) -> str | None:
        return self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY)


def open_exported(path: Path) -> Runtime:
    try:
        return LiteRuntime(path) if path.suffix.lower() == ".tflite" else OnnxRuntime(path)
    except DeepconvError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise WeightsError(f"{path} is cut off or damaged ({first_line(error)}).") from error
