"""One wide convolution in place of several narrow ones."""

from collections import defaultdict

import numpy as np
from keras import activations

from keras_deepconv.layers.channels import ChannelSlice
from keras_deepconv.passes.convolutions import arrays_of, conv_like, is_ordinary_conv
from keras_deepconv.passes.graph import Graph, Step, model_pass


@model_pass
def merge_pointwise(graph: Graph) -> Graph:
    """Joins the 1x1 convolutions that read one tensor, as an Inception module's three do.

    Args:
        graph: A Functional or Sequential Keras model.

    Returns:
        A model for inference with the same outputs.

    Raises:
        UsageError: If the model is subclassed, or has several inputs or outputs.

    Example:
        >>> faster = passes.merge_pointwise(applications.GoogLeNet())
    """
    groups = defaultdict(list)
    for step in graph.steps:
        conv = step.layer
        is_pointwise = is_ordinary_conv(conv) and conv.kernel_size == conv.strides == (1, 1)
        # These activations treat each channel alone, unlike a softmax.
        if is_pointwise and conv.activation in (activations.relu, activations.linear):
            groups[step.inputs, conv.activation].append(step)

    replaced: dict[int, list[Step]] = {}
    for first, *others in (group for group in groups.values() if len(group) > 1):
        kernels, biases = zip(*(arrays_of(step.layer) for step in (first, *others)), strict=True)
        arrays = np.concatenate(kernels, -1), np.concatenate(biases)
        wide = Step(
            conv_like(first.layer, *arrays, name=f"{first.layer.name}_merged"), first.inputs
        )
        start = 0
        for step in (first, *others):
            conv = step.layer
            part = ChannelSlice(
                start, start + conv.filters, name=conv.name, dtype=conv.dtype_policy
            )
            replaced[step.output] = [Step(part, (wide.output,), step.output)]
            start += conv.filters
        replaced[first.output].insert(0, wide)
    return graph.with_steps(new for old in graph.steps for new in replaced.get(old.output, [old]))
