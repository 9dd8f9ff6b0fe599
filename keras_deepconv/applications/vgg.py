"""The six VGG columns, and the usual names for four of them."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import keras

from keras_deepconv.applications.assemble import Shape, WeightsArgument, build
from keras_deepconv.errors import require_choice
from keras_deepconv.networks.blocks import Top
from keras_deepconv.networks.registry import NETWORKS, Request, network_name
from keras_deepconv.networks.vgg import COLUMNS
from keras_deepconv.records import Architecture


def VGG(
    configuration: str,
    include_top: bool = True,
    weights: WeightsArgument = "imagenet",
    input_tensor: Any = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: Any = "softmax",
    name: str | None = None,
    *,
    batch_norm: bool | None = None,
    dropout: float = 0.0,
    new_head: bool = False,
    initializer: Any = "glorot_uniform",
) -> keras.Model:
    """Builds a VGG network (Simonyan & Zisserman 2014). It takes the output of `preprocess_input`.

    Args:
        configuration: The paper's column: "A", "A-LRN", "B", "C", "D" or "E".
        include_top: Whether to include the dense layers.
        weights: None for random weights, "imagenet", "torchvision", or a `.keras`, `.h5`,
            `.caffemodel`, `.safetensors` or `.pth` file. Layers are matched by name.
        input_tensor: A Keras tensor to build on. The layers before it are left as they are.
        input_shape: `(height, width, channels)`, at least 32x32. Without the top, sides may be
            None. One channel works with pretrained weights, as grey.
        pooling: Without the top: None for the last feature map, or "avg" or "max" over it.
        classes: The number of outputs.
        classifier_activation: "softmax", or None for logits.
        name: The model's name.
        batch_norm: Put batch norm before each convolution's ReLU. By default, as the weights need.
        dropout: The rate after each hidden dense layer. The paper trains with 0.5; 0 adds no layer.
        new_head: Load everything but the last layer, which starts afresh with `classes` outputs.
        initializer: The Keras initializer for kernels that `weights` does not supply.
    """
    column = configuration.upper() if isinstance(configuration, str) else configuration
    require_choice("configuration", column, COLUMNS)
    return build(
        Request("vgg", column, batch_norm),
        Top(classes, classifier_activation, dropout) if include_top else None,
        weights,
        input_tensor=input_tensor,
        input_shape=input_shape,
        pooling=pooling,
        new_head=new_head,
        initializer=initializer,
        name=name or network_name(Architecture("vgg", column)).replace("-", "_"),
    )


def _named_by_depth(depth: int) -> Callable[..., keras.Model]:
    column = NETWORKS[f"vgg{depth}"].variant

    def builder(*args: Any, **kwargs: Any) -> keras.Model:
        return VGG(column, *args, **kwargs)

    builder.__name__ = builder.__qualname__ = f"VGG{depth}"
    builder.__doc__ = f"Builds VGG-{depth}, the paper's column {column}. Arguments: see `VGG`."
    builder.__signature__ = inspect.signature(functools.partial(VGG, column))  # type: ignore[attr-defined]
    return builder


VGG11 = _named_by_depth(11)
VGG13 = _named_by_depth(13)
VGG16 = _named_by_depth(16)
VGG19 = _named_by_depth(19)
