"""A graph as a function whose convolutions run in OpenVINO.

Large dense layers stay in TensorFlow, which already holds their weights, and takes them for a whole
batch at once.
"""

import functools
import math
import threading
from typing import Any

import numpy as np

from keras_deepconv._util.parallel import core_count
from keras_deepconv._util.progress import log
from keras_deepconv.inference.runtimes.openvino_graphs import (
    can_write,
    import_openvino,
    openvino_model,
)
from keras_deepconv.inference.runtimes.tensorflow_functions import traced
from keras_deepconv.passes.graph import INPUT, Graph
from keras_deepconv.passes.optimizing import fold_all
from keras_deepconv.passes.precision import in_bfloat16
from keras_deepconv.passes.winograd_rewrite import openvino_tile, use_winograd

# With more weights than this, images that run side by side push them out of the CPU's cache.
_LARGE_TRUNK = 2**24


def _trunk_end(graph: Graph) -> int:
    """The last tensor that OpenVINO can reach, and that is the only input of all later steps."""
    end, shapes, cuts = INPUT, graph.shapes(), set(graph.cut_points())
    for step in graph.steps:
        if not can_write(step, shapes[step.inputs[0]]):
            break
        if step.output in cuts:
            end = step.output
    return end


def _has_bfloat16() -> bool:
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def in_openvino(graph: Graph, precision: str) -> "OpenVinoFunction | None":
    """None for a graph with convolutions that OpenVINO cannot reach."""
    graph = fold_all(graph)
    end = _trunk_end(graph)
    trunk, head = graph.up_to(end), graph.after(end)
    if end == INPUT or any(len(variable.shape) > 2 for variable in head.variables):
        return None
    if precision == "bfloat16" and not _has_bfloat16():
        log.info("This CPU has no bfloat16 instructions, so the model runs in float32.")
        precision = "float32"
    if precision == "float32":
        return OpenVinoFunction(use_winograd(trunk, openvino_tile), head, "f32")
    return OpenVinoFunction(trunk, in_bfloat16(head), "bf16")


class OpenVinoFunction:
    """Runs each image on its own, so that it stays in the cache, and several side by side."""

    def __init__(self, trunk: Graph, head: Graph, precision: str) -> None:
        self._model, self._precision = openvino_model(trunk), precision
        self._head = traced(head, "float32") if head.steps else None
        self._shape = head.input_shape
        is_large = sum(math.prod(variable.shape) for variable in trunk.variables) > _LARGE_TRUNK
        self._streams = max(core_count() // 2, 1) if is_large else core_count()
        self._lock = threading.Lock()

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(crops), *self._shape), np.float32)
        with self._lock:
            if 2 * len(crops) > self._streams > 1:
                for crop, row in zip(crops, outputs, strict=True):
                    self._side_by_side.start_async(np.ascontiguousarray(crop[None]), row)
                self._side_by_side.wait_all()
            else:
                for crop, row in zip(crops, outputs, strict=True):
                    self._alone.get_input_tensor().data[0] = crop
                    self._alone.infer(share_outputs=True)
                    _copy_output(self._alone, row)
        return outputs if self._head is None else self._head(outputs)

    @functools.cached_property
    def _alone(self) -> Any:
        return self._compile(streams=1).create_infer_request()

    @functools.cached_property
    def _side_by_side(self) -> Any:
        # With two requests for each stream, one runs while Python prepares the other.
        queue = import_openvino().AsyncInferQueue(self._compile(self._streams), 2 * self._streams)
        queue.set_callback(_copy_output)
        return queue

    def _compile(self, streams: int) -> Any:
        settings = {"INFERENCE_PRECISION_HINT": self._precision, "NUM_STREAMS": streams}
        return import_openvino().Core().compile_model(self._model, "CPU", settings)


def _copy_output(request: Any, row: np.ndarray) -> None:
    row[...] = request.get_output_tensor().data[0]
