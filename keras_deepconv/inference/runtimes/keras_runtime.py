"""Runs a Keras model: rewritten for speed, in whichever library is fastest on this device."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv._util.extras import missing_extra
from keras_deepconv._util.parallel import core_count
from keras_deepconv._util.progress import log
from keras_deepconv.errors import UsageError
from keras_deepconv.inference import averaging
from keras_deepconv.inference.runtimes import tensorflow_functions
from keras_deepconv.inference.runtimes.openvino_functions import in_openvino
from keras_deepconv.inference.runtimes.openvino_graphs import import_openvino
from keras_deepconv.inference.runtimes.runtime import ACTIVATION_BUDGET, Runtime
from keras_deepconv.inference.runtimes.tensorflow_functions import Function, on_any_size
from keras_deepconv.models.forking import require_usable_tensorflow
from keras_deepconv.models.identity import digest_of_graph
from keras_deepconv.models.saved import LabelledModel
from keras_deepconv.models.thresholds import MULTI_LABEL_KEY
from keras_deepconv.models.untouched import WholeModel, same_answers
from keras_deepconv.passes.features import descriptor_protocol, descriptor_steps
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import logits
from keras_deepconv.passes.optimizing import optimize
from keras_deepconv.passes.probing import probe_crops
from keras_deepconv.protocols import Protocol

_BFLOAT16_TOLERANCE = 0.1
# What TensorFlow raises when it cannot trace or run a layer.
_GRAPH_ERRORS = (ValueError, TypeError, AttributeError, NotImplementedError, tf.errors.OpError)


class KerasRuntime(Runtime):
    """Compiles the model when it is first run. A user's model is then checked against Keras.

    Args:
        library: "auto" takes OpenVINO for crops on a CPU, if it is installed. "tensorflow" and
            "openvino" take that library. "plain" runs the untouched Keras model, which is what
            exports are checked against.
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
        self._model, self._graph, self._precision = model, model.graph, precision
        self._strategy, self._asked, self.library = strategy, library, "tensorflow"
        self._on_cpu = not strategies.has_accelerator(strategy)
        if library == "openvino" and import_openvino() is None:
            raise missing_extra("openvino", "This runtime")
        if library == "openvino" and strategy is not None:
            raise UsageError('`runtime="openvino"` cannot run under a `strategy`; drop one.')
        runs_whole = any(isinstance(step.layer, WholeModel) for step in model.graph.steps)
        if runs_whole and precision != "float32":
            raise UsageError(f"`precision` has no effect on {self.name}, which runs as it is.")
        replicas = strategy.num_replicas_in_sync if strategy else 1
        crop_bytes = tensorflow_functions.bytes_per_pixel(model.graph) * self.side**2
        self.largest_batch = max(int(ACTIVATION_BUDGET / crop_bytes), 1) * replicas
        self.batch_size = (max(32, 2 * core_count()) if self._on_cpu else 64) * replicas
        self._compiled_weights: bytes | None = None

    def digest(self) -> str:
        require_usable_tensorflow()
        return digest_of_graph(self._graph)

    def require_protocol(self, protocol: Protocol) -> None:
        if self._asked == "openvino" and not protocol.crops:
            raise UsageError(
                '`runtime="openvino"` has no effect here: OpenVINO runs only crops, and the '
                f"protocol {protocol.name!r} takes none."
            )

    def run_crops(self, crops: np.ndarray) -> np.ndarray:
        self._prepare_to_run()
        return self._on_crops(crops)

    def run_dense(self, scales: Sequence[np.ndarray]) -> np.ndarray:
        self._prepare_to_run()
        if self.own_protocol is None:
            return self._dense_answer(self._score_maps, scales)
        means = [_mean_of_each_view(maps, scales) for maps in self._feature_maps]
        answer = averaging.from_descriptors(np, self._graph, descriptor_steps(self._graph), means)
        return keras.ops.convert_to_numpy(answer)

    def _prepare_to_run(self) -> None:
        """Compiled functions hold copies of the weights, so they go when the weights change."""
        require_usable_tensorflow()
        if self._model.can_change and (weights := self._sample_weights()) != self._compiled_weights:
            for compiled in ("_on_crops", "_score_maps", "_feature_maps"):
                vars(self).pop(compiled, None)
            self._compiled_weights = weights

    @functools.cached_property
    def _sample_weights(self) -> Callable[[], bytes]:
        return tensorflow_functions.weight_sampler(self._graph)

    def _dense_answer(self, score_maps: Function, scales: Sequence[np.ndarray]) -> np.ndarray:
        multi_label = bool(self.provenance.get(MULTI_LABEL_KEY))
        return averaging.over_dense_views(np, _mean_of_each_view(score_maps, scales), multi_label)

    @functools.cached_property
    def _feature_maps(self) -> list[Function]:
        parts = (self._graph.up_to(step.inputs[0]) for step in descriptor_steps(self._graph))
        return [on_any_size(self._optimized(part)) for part in parts]

    @functools.cached_property
    def _score_maps(self) -> Function:
        score_maps = on_any_size(self._optimized(logits(self._graph)))

        def on_crops(crops: np.ndarray) -> np.ndarray:
            return np.stack([self._dense_answer(score_maps, [crop[None]]) for crop in crops])

        if not self._answers_as_keras(on_crops):
            raise UsageError(
                f"Rewritten for dense evaluation, {self.name} does not answer as it does in "
                "Keras. Use a protocol that takes crops."
            )
        return score_maps

    @functools.cached_property
    def _on_crops(self) -> Function:
        if self._asked == "plain" and self._model.untouched is not None:
            return self._model.reference
        try:
            function, library = self._rewritten()
            if self._answers_as_keras(function):
                self.library = library
                return function
        except _GRAPH_ERRORS as error:
            if self._model.is_ours or isinstance(error, UsageError):
                raise
        if self._asked == "openvino":
            raise UsageError(f"OpenVINO changes the answers of {self.name}; drop `runtime`.")
        if self._precision != "float32":
            raise UsageError(f"bfloat16 changes the answers of {self.name}; drop `precision`.")
        log.info(f"Optimizing {self.name} changes its answers, so it runs as it is.")
        return self._model.reference

    def _rewritten(self) -> tuple[Function, str]:
        """The fastest function on crops, and the library that computes it."""
        if self._strategy is not None:
            with self._strategy.scope():
                graph = self._optimized(self._graph)
            function = tensorflow_functions.on_replicas(graph, self._strategy, self.batch_size)
            return function, "tensorflow"
        suits = self._asked == "auto" and self._on_cpu and import_openvino() is not None
        if suits or self._asked == "openvino":
            if compiled := in_openvino(self._graph, self._precision):
                return compiled, "openvino"
            if self._asked == "openvino":
                raise UsageError(
                    f"{self.name} has layers that only TensorFlow can run; drop `runtime`."
                )
        return tensorflow_functions.traced(self._optimized(self._graph)), "tensorflow"

    def _answers_as_keras(self, function: Function) -> bool:
        if self._model.is_ours:
            return True
        crops = probe_crops(self.side, self.side)
        found, expected = function(crops), self._model.reference(crops)
        if self._precision == "float32":
            return same_answers(found, expected)
        return bool(np.abs(found - expected).max() <= _BFLOAT16_TOLERANCE)

    def _optimized(self, graph: Graph) -> Graph:
        if self._asked == "plain":
            return graph
        return optimize(graph, "cpu" if self._on_cpu else "gpu", self._precision)


def _mean_of_each_view(maps: Function, scales: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of `maps` over all positions: shape (scales, mirrors, outputs)."""
    return np.stack([maps(images).mean((1, 2)) for images in scales])
