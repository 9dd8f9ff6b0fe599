"""Made-up inputs on which a graph is run, to find out what it does."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from PIL import Image

from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.passes.graph import Graph


def probe_crops(height: int, width: int) -> np.ndarray:
    """Two `uint8` RGB images of smooth random colours: one bright, and one dark and dull."""
    random = np.random.default_rng(0)
    coarse = [random.integers(top, size=(6, 7, 3), dtype=np.uint8) for top in (256, 96)]
    resized = [Image.fromarray(image).resize((width, height)) for image in coarse]
    return np.stack([np.asarray(image) for image in resized])


def probe_inputs(graph: Graph) -> np.ndarray:
    """`probe_crops` as floats, in the shape that `graph` takes."""
    height, width, channels = graph.input_shape
    crops = probe_crops(height or PAPER_SIDE, width or PAPER_SIDE)
    return crops[..., np.arange(channels) % 3].astype(np.float32)


def as_array(tensor: Any) -> np.ndarray:
    return keras.ops.convert_to_numpy(keras.ops.cast(tensor, "float32"))


def run_on_array(graph: Graph, x: np.ndarray) -> np.ndarray:
    with eagerly():
        return as_array(graph.run(keras.ops.convert_to_tensor(x)))


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Computes values at once, even while TensorFlow is tracing a function for an export."""
    if keras.backend.backend() != "tensorflow":
        yield
        return
    import tensorflow as tf

    with tf.init_scope():
        yield
