"""Runs `.tflite` and `.onnx` files that `export` wrote. Imports no TensorFlow."""

import json
import mmap
import threading
from pathlib import Path

import numpy as np

from keras_deepconv._util.digests import digest_of_file
from keras_deepconv._util.extras import require_extra
from keras_deepconv._util.parallel import core_count
from keras_deepconv.errors import DeepconvError, WeightsError, first_line
from keras_deepconv.inference.runtimes.runtime import Runtime
from keras_deepconv.labels import Classes

CARD_KEY = "keras_deepconv"
CARD_VERSION = 1


class _ExportedRuntime(Runtime):
    batch_size = largest_batch = 16

    def digest(self) -> str:
        return digest_of_file(Path(self.name))

    def _take_card(self, path: Path, text: str | bytes | None) -> None:
        if text is None:
            raise WeightsError(f"{path} has no class names; it was not written by `export`.")
        card = json.loads(text)
        if card["format_version"] > CARD_VERSION:
            raise WeightsError(f"{path} has a newer format; upgrade keras_deepconv.")
        self.name, self.provenance = str(path), card["models"][0]
        self.classes = Classes(tuple(card["class_names"]), tuple(card["labels"]))
        self.side, self.scale = card["models"][0]["side"], card["models"][0]["scale"]


class LiteRuntime(_ExportedRuntime):
    library = "litert"

    def __init__(self, path: Path) -> None:
        litert = require_extra("ai_edge_litert.interpreter", "Running a .tflite file")
        self._interpreter = litert.Interpreter(str(path), num_threads=core_count())
        self._take_card(path, _tflite_card(path))
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._lock = threading.Lock()

    def run_crops(self, crops: np.ndarray) -> np.ndarray:
        rows = []
        with self._lock:
            for crop in crops:
                self._interpreter.set_tensor(self._input, crop[None])
                self._interpreter.invoke()
                rows.append(self._interpreter.get_tensor(self._output)[0])
        return np.array(rows)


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

    def __init__(self, path: Path) -> None:
        onnxruntime = require_extra("onnxruntime", "Running an .onnx file")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = core_count()
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._take_card(path, self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY))

    def run_crops(self, crops: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"pixels": crops})[0]


def open_exported(path: Path) -> Runtime:
    try:
        return LiteRuntime(path) if path.suffix.lower() == ".tflite" else OnnxRuntime(path)
    except DeepconvError:
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise WeightsError(f"{path} is cut off or damaged ({first_line(error)}).") from error
