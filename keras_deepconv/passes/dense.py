"""Dense evaluation: the classifier as convolutions, so that it runs over a photo of any size."""

import dataclasses

import keras
from keras import layers

from keras_deepconv.errors import UsageError
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.layers import CeilMaxPooling2D, DenseConvolution
from keras_deepconv.passes.graph import INPUT, Graph, Step
from keras_deepconv.passes.heads import logits


def fully_convolutional(model: keras.Model) -> keras.Model:
    """Turns a classifier into a network for uncropped photos (VGG paper, section 3.2).

    The result shares the weights of `model` and takes the same convention, at any size from the
    original's up. It returns a dict: `score_map`, the logits of each window of the original's
    size, 32 pixels apart; and `logits`, their mean.
    """
    dense = slide(logits(Graph.of(model)))
    inputs = keras.Input(dense.input_shape)
    score_map = dense.run(inputs)
    mean = layers.GlobalAveragePooling2D(name="mean_score", dtype="float32")(score_map)
    return keras.Model(inputs, {"score_map": score_map, "logits": mean}, name=f"{model.name}_dense")


def slide(graph: Graph) -> Graph:
    """Rewrites `graph` so that each vector that it computes becomes a map of such vectors."""
    height, width, channels = graph.input_shape
    sized = dataclasses.replace(
        graph, input_shape=(height or PAPER_SIDE, width or PAPER_SIDE, channels)
    )
    shapes = sized.shapes()
    flattened: dict[int, int] = {}
    steps = []
    for step in graph.steps:
        layer, source = step.layer, step.inputs[0]
        if isinstance(layer, layers.Flatten):
            flattened[step.output] = source
            continue
        if isinstance(layer, layers.Dense):
            source = flattened.get(source, source)
            window = _square_side(shapes[source], layer.name)
            layer = DenseConvolution(layer, window, name=layer.name, dtype=layer.dtype_policy)
            step = dataclasses.replace(step, layer=layer, inputs=(source,))
        elif source in flattened:
            raise UsageError(f"Dense evaluation needs a dense layer where {layer.name!r} is.")
        elif isinstance(layer, layers.GlobalAveragePooling2D | layers.GlobalMaxPooling2D):
            is_mean = isinstance(layer, layers.GlobalAveragePooling2D)
            pool = layers.AveragePooling2D if is_mean else layers.MaxPooling2D
            window = _square_side(shapes[source], layer.name)
            step = dataclasses.replace(step, layer=pool(window, strides=1, name=layer.name))
        steps.append(step)
    return Graph(tuple(steps), graph.output, (None, None, channels))


def _square_side(shape: tuple, name: str) -> int:
    if len(shape) == 3 and shape[0] != shape[1]:
        raise UsageError(f"Dense evaluation needs a square input; {name!r} sees {shape}.")
    return shape[0] if len(shape) == 3 else 1


def stride_and_reach(graph: Graph) -> tuple[int, int]:
    """The pixels between neighbouring outputs, and the most that one output depends on."""
    fields = {INPUT: (1, 1)}
    for step in graph.steps:
        stride, reach = max(fields[tensor] for tensor in step.inputs)
        size, step_stride = _window_of(step)
        fields[step.output] = (stride * step_stride, reach + (size - 1) * stride)
    return fields[graph.output]


def _window_of(step: Step) -> tuple[int, int]:
    layer = step.layer
    if isinstance(layer, CeilMaxPooling2D):
        return 3, 2
    size = getattr(layer, "kernel_size", None) or getattr(layer, "pool_size", None)
    if size is None:
        return getattr(layer, "window", 1), 1
    return max(size), max(layer.strides)
