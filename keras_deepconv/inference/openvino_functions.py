"""A graph as a function whose convolutions run in OpenVINO.

The dense layers stay in TensorFlow, which already holds their weights, and takes them for a whole
batch at once.
"""

import functools
import threading
from typing import Any

import numpy as np

from keras_deepconv.inference.openvino_graphs import can_write, import_openvino, openvino_model
from keras_deepconv.inference.tensorflow_functions import traced
from keras_deepconv.parallel import core_count
from keras_deepconv.passes.graph import INPUT, Graph
from keras_deepconv.passes.optimizing import fold_all
from keras_deepconv.passes.precision import in_bfloat16
from keras_deepconv.passes.winograd import use_winograd


def openvino_tile(side: int, channels: int, filters: int, size: int) -> int | None:
    if size != 3 or channels < 64 or side < 14:
        return None
    return 6 if side > 56 else 4


def _trunk_end(graph: Graph) -> int:
    """The last tensor that OpenVINO can reach, and that the rest of the graph depends on alone."""
    end, last_read = INPUT, {i: n for n, step in enumerate(graph.steps) for i in step.inputs}
    shapes, needed_until = graph.shapes(), last_read[INPUT]
    for position, step in enumerate(graph.steps):
        if not can_write(step) or len(shapes[step.inputs[0]]) != 3:
            break
        if needed_until <= position:
            end = step.output
        needed_until = max(needed_until, last_read.get(step.output, 0))
    return end


def in_openvino(graph: Graph, precision: str) -> "OpenVinoFunction | None":
    """None for a graph with convolutions that OpenVINO cannot reach."""
    graph = fold_all(graph)
    end = _trunk_end(graph)
    trunk, head = graph.up_to(end), graph.after(end)
    if end == INPUT or any(hasattr(step.layer, "kernel_size") for step in head.steps):
        return None
    if precision == "float32":
        return OpenVinoFunction(use_winograd(trunk, openvino_tile), head, "f32")
    return OpenVinoFunction(trunk, in_bfloat16(head), "bf16")


class OpenVinoFunction:
    """One image gets all cores. Several get a core each, which keeps each image in its cache."""

    def __init__(self, trunk: Graph, head: Graph, precision: str) -> None:
        self._model, self._precision = openvino_model(trunk, 1), precision
        self._head = traced(head, "float32")
        self._lock = threading.Lock()

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        crops = np.ascontiguousarray(crops)
        with self._lock:
            if 2 * len(crops) <= core_count() or core_count() == 1:
                maps = np.concatenate([self._alone.infer(crop[None])[0] for crop in crops])
            else:
                maps = self._side_by_side(crops)
        return self._head(maps)

    def _side_by_side(self, crops: np.ndarray) -> np.ndarray:
        maps = np.empty((len(crops), *list(self._model.output(0).shape)[1:]), np.float32)
        for index, crop in enumerate(crops):
            self._queue.start_async(crop[None], maps[index : index + 1])
        self._queue.wait_all()
        return maps

    @functools.cached_property
    def _alone(self) -> Any:
        return self._compile(streams=1).create_infer_request()

    @functools.cached_property
    def _queue(self) -> Any:
        # A second request for each core hides the moment that Python takes to hand one over.
        queue = import_openvino().AsyncInferQueue(self._compile(core_count()), 2 * core_count())
        queue.set_callback(lambda request, row: np.copyto(row, request.get_output_tensor().data))
        return queue

    def _compile(self, streams: int) -> Any:
        settings = {
            "INFERENCE_PRECISION_HINT": self._precision,
            "NUM_STREAMS": streams,
            "ENABLE_CPU_PINNING": False,  # Photos are being decoded on the same cores.
        }
        return import_openvino().Core().compile_model(self._model, "CPU", settings)
