"""Grad-CAM (Selvaraju et al. 2017): where in a crop the evidence for a class lies."""

import numpy as np
import tensorflow as tf
from keras import layers

from keras_deepconv.errors import UsageError
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import logits

_POOLING_LAYERS = (layers.MaxPooling2D, layers.AveragePooling2D)


class GradCam:
    """Computes heat maps for one classifier.

    Args:
        graph: The classifier, from RGB pixels to probabilities.
        layer: The layer whose feature map is used. By default it is the last one that makes a
            map of more than one position, other than by pooling.
    """

    def __init__(self, graph: Graph, layer: str | None = None) -> None:
        self._graph = logits(graph)
        if layer is None:
            self._tensor = _last_feature_map(self._graph)
        else:
            self._tensor = self._graph.activation_of(layer)
            if len(self._graph.shapes()[self._tensor]) != 3:
                raise UsageError(f"`layer` must make a feature map; {layer!r} makes a vector.")
        specs = [tf.TensorSpec(graph.input_shape, tf.uint8), tf.TensorSpec([], tf.int32)]
        self._traced_heat = tf.function(self._heat, specs, autograph=False)

    def __call__(self, crop: np.ndarray, index: int) -> np.ndarray:
        """A coarse map over `crop` with a peak of 1, or all 0 if nothing supports the class."""
        return self._traced_heat(crop, index).numpy()

    def _heat(self, crop: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        pixels = tf.cast(crop[None], tf.float32)
        (maps,) = self._graph.run(pixels, [self._tensor])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(maps)
            score = self._graph.run(pixels, given={self._tensor: maps})[0, index]
        importance = tf.reduce_mean(tape.gradient(score, maps)[0], (0, 1))
        heat = tf.nn.relu(tf.reduce_sum(tf.cast(maps[0] * importance, tf.float32), -1))
        return tf.math.divide_no_nan(heat, tf.reduce_max(heat))


def _last_feature_map(graph: Graph) -> int:
    shapes = graph.shapes()
    maps = [
        step.output
        for step in graph.steps
        if len(shapes[step.output]) == 3 and not isinstance(step.layer, _POOLING_LAYERS)
    ]
    if not maps:
        raise UsageError("The model has no feature map to explain its answers with.")
    # A map of one position, as in MobileNet's top, cannot show where anything is.
    spatial = [tensor for tensor in maps if shapes[tensor][:2] != (1, 1)]
    return (spatial or maps)[-1]
