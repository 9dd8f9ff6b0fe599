"""Runs a model in traced TensorFlow functions, on one device or under a strategy."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv.checkpoints.saved import LabelledModel
from keras_deepconv.inference.runtime import ACTIVATION_BUDGET, Runtime
from keras_deepconv.inference.tiling import run_in_tiles
from keras_deepconv.passes.dense import slide, stride_and_reach
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import last_activation, logits

Function = Callable[[np.ndarray], np.ndarray]


def traced(graph: Graph) -> Any:
    """`graph` on `uint8` pixels, traced once for every batch size and every free side."""

    def run(pixels: tf.Tensor) -> tf.Tensor:
        return tf.cast(graph.run(tf.cast(pixels, tf.float32)), tf.float32)

    function = tf.function(run, autograph=False)
    return function.get_concrete_function(tf.TensorSpec((None, *graph.input_shape), tf.uint8))


def bytes_per_pixel(graph: Graph) -> float:
    """Activations alive at once: about three of the largest, with room for a workspace."""
    largest = max(math.prod(shape) for shape in graph.shapes().values())
    return 3 * 4 * largest / math.prod(graph.input_shape[:2])


def on_any_size(graph: Graph, budget: int = ACTIVATION_BUDGET) -> Function:
    """`graph` slid over uncropped images, in tiles where they would not fit `budget`."""
    sliding = slide(graph)
    function = traced(sliding)
    stride, reach = stride_and_reach(sliding)
    most_pixels = int(budget / bytes_per_pixel(graph))
    return lambda images: run_in_tiles(
        lambda tile: function(tile).numpy(), images, most_pixels, stride, reach
    )


class TensorFlowRuntime(Runtime):
    def __init__(self, model: LabelledModel, strategy: Any = None) -> None:
        self.name, self.classes = model.name, model.classes
        self.side, self.scale = model.side, model.scale
        self._graph = model.graph
        self._strategy = strategy or tf.distribute.get_strategy()
        replicas = self._strategy.num_replicas_in_sync
        fitting = int(ACTIVATION_BUDGET / bytes_per_pixel(model.graph) / self.side**2)
        self.largest_batch = max(fitting, 1) * replicas
        self.batch_size = (64 if strategies.has_accelerator(self._strategy) else 16) * replicas

    def probabilities(self, crops: np.ndarray) -> np.ndarray:
        return self._on_crops(crops)

    def score_maps(self, images: np.ndarray) -> np.ndarray:
        return self._on_images(images)

    def activate(self, logits: np.ndarray) -> np.ndarray:
        if last_activation(self._graph) == "sigmoid":
            return 0.5 + 0.5 * np.tanh(logits / 2)
        return super().activate(logits)

    @functools.cached_property
    def _on_images(self) -> Function:
        return on_any_size(logits(self._graph))

    @functools.cached_property
    def _on_crops(self) -> Function:
        strategy, graph = self._strategy, self._graph
        replicas = strategy.num_replicas_in_sync
        if replicas == 1 and not strategies.is_tpu(strategy):
            function = traced(graph)
            return lambda crops: function(crops).numpy()

        @tf.function(autograph=False, reduce_retracing=not strategies.is_tpu(strategy))
        def run(shares: Any) -> tf.Tensor:
            outputs = strategy.run(lambda x: graph.run(tf.cast(x, tf.float32)), (shares,))
            return tf.cast(strategy.gather(outputs, axis=0), tf.float32)

        def on_replicas(crops: np.ndarray) -> np.ndarray:
            # No replica may go empty, and a TPU compiles anew for each shape.
            unit = self.batch_size if strategies.is_tpu(strategy) else replicas
            padded = np.concatenate([crops, np.zeros((-len(crops) % unit, *crops.shape[1:]), "u1")])
            parts = np.split(padded, replicas)
            shares = strategy.experimental_distribute_values_from_function(
                lambda context: tf.constant(parts[context.replica_id_in_sync_group])
            )
            return run(shares).numpy()[: len(crops)]

        return on_replicas
