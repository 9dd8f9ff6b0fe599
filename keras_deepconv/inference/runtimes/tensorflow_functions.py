"""A graph as a traced TensorFlow function from `uint8` pixels to an array."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_deepconv import strategies
from keras_deepconv.inference.runtimes.runtime import ACTIVATION_BUDGET
from keras_deepconv.inference.runtimes.tiling import run_in_tiles
from keras_deepconv.models.forking import require_usable_tensorflow
from keras_deepconv.passes.dense import slide, stride_and_reach
from keras_deepconv.passes.graph import Graph
from keras_deepconv.passes.optimizing import optimize

Function = Callable[[np.ndarray], np.ndarray]

_SAMPLED_WEIGHTS = 128  # About this many of each variable's.


def bytes_per_pixel(graph: Graph) -> float:
    """The memory that activations need: about three times the largest, in float32."""
    largest = max(math.prod(shape) for shape in graph.shapes().values())
    return 3 * 4 * largest / math.prod(graph.input_shape[:2])


def for_this_device(graph: Graph, precision: str) -> Graph:
    return optimize(graph, "gpu" if strategies.has_accelerator(None) else "cpu", precision)


def _run(graph: Graph, x: tf.Tensor) -> tf.Tensor:
    return tf.cast(graph.run(tf.cast(x, tf.float32)), tf.float32)


def traced(graph: Graph, dtype: str = "uint8") -> Function:
    """`graph` traced once, for any batch size and any height or width that it leaves open."""
    require_usable_tensorflow()
    # oneDNN rearranges a variable's kernel on every call, and a constant's only once.
    kernels = [v for v in graph.variables if len(v.shape) == 4 and math.prod(v.shape) < 2**20]
    values = [(variable, variable.numpy()) for variable in kernels]

    def run(x: tf.Tensor) -> tf.Tensor:
        with keras.StatelessScope([(variable, tf.constant(value)) for variable, value in values]):
            return _run(graph, x)

    spec = tf.TensorSpec((None, *graph.input_shape), dtype)
    function = tf.function(run, autograph=False).get_concrete_function(spec)

    def call(x: np.ndarray) -> np.ndarray:
        require_usable_tensorflow()
        return function(tf.constant(x)).numpy()

    return call


def weight_sampler(graph: Graph) -> Callable[[], bytes]:
    """A quick function whose result changes when the graph's weights are trained or replaced."""

    def sample() -> tf.Tensor:
        parts = [tf.zeros(0)]
        for variable in graph.variables:
            # An odd step reaches every filter, since their number is nearly always even.
            step = 2 * (math.prod(variable.shape) // _SAMPLED_WEIGHTS // 2) + 1
            parts.append(tf.cast(tf.reshape(variable.value, [-1])[::step], tf.float32))
        return tf.concat(parts, 0)

    function = tf.function(sample, autograph=False).get_concrete_function()
    return lambda: function().numpy().tobytes()


def on_any_size(graph: Graph, budget: int = ACTIVATION_BUDGET) -> Function:
    """`graph` slid over uncropped images, in tiles where they would not fit `budget`."""
    sliding = slide(graph)
    function, (stride, reach) = traced(sliding), stride_and_reach(sliding)
    most_pixels = int(budget / bytes_per_pixel(graph))
    return lambda images: run_in_tiles(function, images, most_pixels, stride, reach)


def on_replicas(graph: Graph, strategy: tf.distribute.Strategy, batch_size: int) -> Function:
    """`graph` with each batch divided among the replicas of `strategy`."""
    replicas, is_tpu = strategy.num_replicas_in_sync, strategies.is_tpu(strategy)
    # Batches are padded, since no replica's may be empty and a TPU compiles for each shape.
    unit = math.ceil(batch_size / replicas) * replicas if is_tpu else replicas

    @tf.function(autograph=False, reduce_retracing=not is_tpu)
    def run(shares: Any) -> tf.Tensor:
        return strategy.gather(strategy.run(lambda x: _run(graph, x), (shares,)), axis=0)

    def function(crops: np.ndarray) -> np.ndarray:
        padding = np.zeros((-len(crops) % unit, *crops.shape[1:]), crops.dtype)
        parts = np.split(np.concatenate([crops, padding]), replicas)
        shares = strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(parts[context.replica_id_in_sync_group])
        )
        return run(shares).numpy()[: len(crops)]

    return function
