"""Dense evaluation: the classifier as convolutions, so that it runs over a photo of any size."""

import dataclasses

import keras
import numpy as np
from keras import layers

from keras_deepconv import layers as our_layers
from keras_deepconv.errors import UsageError
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.layers import CeilMaxPooling2D, DenseConvolution
from keras_deepconv.passes.graph import INPUT, Graph, Step
from keras_deepconv.passes.heads import logits
from keras_deepconv.passes.probing import as_array, eagerly

# These types work alike on maps of any size. Any other is tested by running it.
_SLIDING = {
    layers.Conv2D,
    layers.DepthwiseConv2D,
    layers.SeparableConv2D,
    layers.MaxPooling2D,
    layers.AveragePooling2D,
    layers.ZeroPadding2D,
    layers.ReLU,
    layers.Activation,
    layers.Rescaling,
    our_layers.BoxRegression,
    our_layers.CeilMaxPooling2D,
    our_layers.ChannelSlice,
    our_layers.InputAdapter,
    our_layers.LocalResponseNormalization,
    our_layers.PreprocessInput,
    our_layers.ScoredBoxes,
    our_layers.Standardization,
    our_layers.WinogradConv2D,
}
_GLOBAL_POOLS = {
    layers.GlobalAveragePooling2D: layers.AveragePooling2D,
    layers.GlobalMaxPooling2D: layers.MaxPooling2D,
}


def fully_convolutional(model: keras.Model) -> keras.Model:
    """Turns a classifier into a network for uncropped photos (VGG paper, section 3.2).

    Args:
        model: A Functional or Sequential classifier.

    Returns:
        A model that shares the weights of `model` and takes the same input convention, at any size
        from the original's up. It returns a dict: `score_map`, the logits of each window of the
        original's size, 32 pixels apart; and `logits`, their mean.

    Raises:
        UsageError: If a layer needs a fixed image size, or the model's logits cannot be found.

    Example:
        >>> dense = passes.fully_convolutional(applications.VGG16())
        >>> dense(np.zeros((1, 256, 352, 3)))["score_map"].shape
        TensorShape([1, 2, 5, 1000])
    """
    dense = slide(logits(Graph.of(model)))
    inputs = keras.Input(dense.input_shape)
    score_map = dense.run(inputs)
    mean = layers.GlobalAveragePooling2D(name="mean_score", dtype="float32")(score_map)
    return keras.Model(inputs, {"score_map": score_map, "logits": mean}, name=f"{model.name}_dense")


def slide(graph: Graph) -> Graph:
    """Rewrites `graph` so that each vector that it computes becomes a map of such vectors."""
    height, width = (side or PAPER_SIDE for side in graph.input_shape[:2])
    channels = graph.input_shape[2]
    shapes = dataclasses.replace(graph, input_shape=(height, width, channels)).shapes()
    flattened: dict[int, int] = {}
    steps = []
    for step in graph.steps:
        layer, source = step.layer, step.inputs[0]
        if type(layer) is layers.Flatten and step.output != graph.output:
            flattened[step.output] = flattened.get(source, source)
            continue
        if type(layer) is layers.Dense and len(shapes[source]) == 1:
            source = flattened.get(source, source)
            window = _square_side(shapes[source], layer.name)
            layer = DenseConvolution(layer, window, name=layer.name, dtype=layer.dtype_policy)
            step = Step(layer, (source,), step.output)
        elif any(tensor in flattened for tensor in step.inputs):
            raise UsageError(f"Dense evaluation needs a dense layer where {layer.name!r} is.")
        elif type(layer) in _GLOBAL_POOLS:
            window = _square_side(shapes[source], layer.name)
            pool = _GLOBAL_POOLS[type(layer)](window, strides=1, name=layer.name)
            step = Step(pool, step.inputs, step.output)
        elif type(layer) not in _SLIDING and not _works_on_each_position(step, shapes):
            raise UsageError(
                f"Dense evaluation cannot run layer {layer.name!r} on a larger image, because it "
                "looks at the whole image or needs one size. Use a protocol that takes crops."
            )
        steps.append(step)
    if not _joins_line_up(Graph(tuple(steps), graph.output, (2 * height, 2 * width, channels))):
        raise UsageError(
            "Dense evaluation cannot run this model, because it joins features that are pooled "
            "from maps of different sizes. Use a protocol that takes crops."
        )
    return Graph(tuple(steps), graph.output, (None, None, channels))


def _joins_line_up(graph: Graph) -> bool:
    try:
        shapes = graph.shapes()
    except ValueError:
        return False
    # Once it is built, Concatenate no longer compares the shapes of its inputs.
    joins = [step for step in graph.steps if isinstance(step.layer, layers.Concatenate)]
    return all(len({shapes[tensor][:2] for tensor in step.inputs}) == 1 for step in joins)


def _works_on_each_position(step: Step, shapes: dict[int, tuple]) -> bool:
    """Whether `step` computes each position of a map from the same position of its inputs."""
    layer = step.layer
    if type(layer) in (layers.BatchNormalization, layers.Concatenate) and layer.axis == -1:
        return True
    if any(len(shapes[tensor]) not in (1, 3) for tensor in (*step.inputs, step.output)):
        return False
    random = np.random.default_rng(0)
    maps = [random.uniform(0.1, 2, (1, 5, 7, shapes[i][-1])).astype("float32") for i in step.inputs]
    # Each of the 35 positions becomes an example of its own: a vector, or a 1x1 map.
    apart = [
        one.reshape(35, -1) if len(shapes[tensor]) == 1 else one.reshape(35, 1, 1, -1)
        for one, tensor in zip(maps, step.inputs, strict=True)
    ]
    try:
        with eagerly():
            found, expected = (
                as_array(step.apply([keras.ops.convert_to_tensor(x) for x in inputs]))
                for inputs in (maps, apart)
            )
    except Exception:  # A layer that needs one size can fail in any way.
        return False
    if found.shape != (1, 5, 7, shapes[step.output][-1]) or found.size != expected.size:
        return False
    return np.allclose(found.ravel(), expected.ravel(), rtol=1e-2, atol=1e-4)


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
    dilation = max(getattr(layer, "dilation_rate", (1,)))
    return (max(size) - 1) * dilation + 1, max(layer.strides)
