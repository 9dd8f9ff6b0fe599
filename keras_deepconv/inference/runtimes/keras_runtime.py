"""Runs a Keras model: rewritten for speed, in whichever library is fastest on this device."""

import functools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv._util.extras import missing_extra
from keras_deepconv._util.parallel import core_count
from keras_deepconv.errors import UsageError
from keras_deepconv.inference.runtimes import tensorflow_functions
from keras_deepconv.inference.runtimes.openvino_functions import in_openvino
from keras_deepconv.inference.runtimes.openvino_graphs import import_openvino
from keras_deepconv.inference.runtimes.runtime import ACTIVATION_BUDGET, Runtime
from keras_deepconv.inference.runtimes.tensorflow_functions import Function, on_any_size
from keras_deepconv.models.identity import digest_of_graph
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.passes.features import descriptor_protocol, descriptor_steps
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import last_activation, logits
from keras_deepconv.passes.optimizing import optimize


class KerasRuntime(Runtime):
    """Nothing is compiled until it is needed.

    Args:
        library: "auto" takes OpenVINO for crops on a processor, if it is installed. "tensorflow"
            and "openvino" insist. "plain" also leaves the model as it is, to check others against.
    """

    def __init__(
        self,
        model: LabelledModel,
        precision: str = "float32",
        strategy: Any = None,
        library: str = "auto",
    ) -> None:
        self.name, self.classes, self.provenance = model.name, model.classes, model.provenance
        self.side, self.scale = model.side, model.scale
        self.own_protocol = descriptor_protocol(model.graph)
        self._graph, self._precision = model.graph, precision
        self._strategy, self._asked, self.library = strategy, library, "tensorflow"
        self._on_processor = not strategies.has_accelerator(strategy)
        if library == "openvino" and import_openvino() is None:
            raise missing_extra("openvino", "This runtime")
        replicas = strategy.num_replicas_in_sync if strategy else 1
        crop_bytes = tensorflow_functions.bytes_per_pixel(model.graph) * self.side**2
        self.largest_batch = max(int(ACTIVATION_BUDGET / crop_bytes), 1) * replicas
        self.batch_size = (max(32, 2 * core_count()) if self._on_processor else 64) * replicas

    def digest(self) -> str:
        return digest_of_graph(self._graph)

    def run_crops(self, crops: np.ndarray) -> np.ndarray:
        return self._on_crops(crops)

    def run_dense(self, scales: Sequence[np.ndarray]) -> np.ndarray:
        if self.own_protocol is not None:
            return self._from_descriptors(scales)
        scores = np.concatenate([self._score_maps(images).mean((1, 2)) for images in scales])
        is_sigmoid = last_activation(self._graph) == "sigmoid"
        return (tf.sigmoid if is_sigmoid else tf.nn.softmax)(scores).numpy().mean(0)

    def _from_descriptors(self, scales: Sequence[np.ndarray]) -> np.ndarray:
        given = {
            step.output: step.layer.combine(
                [maps(images).mean((0, 1, 2))[None] for images in scales]
            )
            for step, maps in zip(descriptor_steps(self._graph), self._feature_maps, strict=True)
        }
        return keras.ops.convert_to_numpy(self._graph.run(None, given=given))[0]

    @functools.cached_property
    def _feature_maps(self) -> list[Function]:
        parts = (self._graph.up_to(step.inputs[0]) for step in descriptor_steps(self._graph))
        return [on_any_size(self._optimized(part)) for part in parts]

    @functools.cached_property
    def _score_maps(self) -> Function:
        return on_any_size(self._optimized(logits(self._graph)))

    @functools.cached_property
    def _on_crops(self) -> Function:
        if self._strategy is not None:
            with self._strategy.scope():
                graph = self._optimized(self._graph)
            return tensorflow_functions.on_replicas(graph, self._strategy, self.batch_size)
        suits = self._asked == "auto" and self._on_processor and import_openvino() is not None
        if suits or self._asked == "openvino":
            if function := in_openvino(self._graph, self._precision):
                self.library = "openvino"
                return function
            if self._asked == "openvino":
                raise UsageError(f"{self.name} has layers that only TensorFlow can run.")
        return tensorflow_functions.traced(self._optimized(self._graph))

    def _optimized(self, graph: Graph) -> Graph:
        if self._asked == "plain":
            return graph
        return optimize(graph, "cpu" if self._on_processor else "gpu", self._precision)
