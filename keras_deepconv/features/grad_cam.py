"""Grad-CAM (Selvaraju et al. 2017): where in a crop the evidence for a class lies."""

import numpy as np
import tensorflow as tf
from keras import layers

from keras_deepconv.errors import UsageError
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.heads import logits


class GradCam:
    """`layer` is by default the last one that makes a map, other than by pooling."""

    def __init__(self, graph: Graph, layer: str | None = None) -> None:
        self._graph = graph = logits(graph)
        shapes = graph.shapes()
        pools = (layers.MaxPooling2D, layers.AveragePooling2D)
        maps = [
            s.output
            for s in graph.steps
            if len(shapes[s.output]) == 3 and not isinstance(s.layer, pools)
        ]
        self._tensor = maps[-1] if layer is None else graph.activation_of(layer)
        if len(shapes[self._tensor]) != 3:
            raise UsageError(f"`layer` must make a feature map; {layer!r} makes a vector.")
        specs = [tf.TensorSpec(graph.input_shape, tf.uint8), tf.TensorSpec([], tf.int32)]
        self._heat = tf.function(self._heat_of, specs, autograph=False)

    def __call__(self, crop: np.ndarray, index: int) -> np.ndarray:
        """A coarse map over `crop`, whose strongest place is 1; all 0 if nothing speaks for it."""
        return self._heat(crop, index).numpy()

    def _heat_of(self, crop: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
        graph = self._graph
        (maps,) = graph.run(tf.cast(crop[None], tf.float32), [self._tensor])
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(maps)
            score = graph.run(tf.cast(crop[None], tf.float32), given={self._tensor: maps})[0, index]
        importance = tf.reduce_mean(tape.gradient(score, maps)[0], (0, 1))
        heat = tf.nn.relu(tf.reduce_sum(tf.cast(maps[0] * importance, tf.float32), -1))
        return tf.math.divide_no_nan(heat, tf.reduce_max(heat))
