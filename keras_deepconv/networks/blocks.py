"""The pieces that every family of networks is made of."""

from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

CLASSIFIER_NAME = "predictions"


@dataclass(frozen=True)
class ConvStyle:
    """How every convolution of one network is made."""

    batch_norm: bool = False
    epsilon: float = 1e-3
    # Batch norm makes a bias redundant, but torchvision's VGG checkpoints hold one.
    bias_with_batch_norm: bool = False
    initializer: Any = "glorot_uniform"


@dataclass(frozen=True)
class Top:
    """The classifier on top of the convolutions. `dropout=None` means the network's default.

    With `reads_stages`, the last layer reads all of the family's feature taps. Without
    `has_main`, there are only the auxiliary heads, and the main output is the last feature map.
    """

    classes: int = 1000
    activation: Any = "softmax"
    dropout: float | None = None
    auxiliary: bool = False
    reads_stages: bool = False
    has_main: bool = True


def fresh(initializer: Any) -> Any:
    """A copy for one layer, since an unseeded Keras initializer object repeats its numbers."""
    if not isinstance(initializer, keras.Initializer):
        return initializer
    return type(initializer).from_config(initializer.get_config())


def conv_relu(x: Any, filters: int, size: int, style: ConvStyle, name: str, **geometry: Any) -> Any:
    x = layers.Conv2D(
        filters,
        size,
        activation=None if style.batch_norm else "relu",
        use_bias=style.bias_with_batch_norm or not style.batch_norm,
        kernel_initializer=fresh(style.initializer),
        name=name,
        **({"padding": "same"} | geometry),
    )(x)
    if not style.batch_norm:
        return x
    # PyTorch's momentum. Keras's 0.99 leaves the statistics stale in short runs.
    x = layers.BatchNormalization(momentum=0.9, epsilon=style.epsilon, name=f"{name}_bn")(x)
    return layers.ReLU(name=f"{name}_relu")(x)


def dense_relu(x: Any, units: int, style: ConvStyle, name: str) -> Any:
    return layers.Dense(units, "relu", kernel_initializer=fresh(style.initializer), name=name)(x)


def dropout(x: Any, rate: float | None, name: str) -> Any:
    """Adds no layer for a rate of zero, so that layer counts match Keras's."""
    return layers.Dropout(rate, name=name)(x) if rate else x


def classifier(x: Any, top: Top, style: ConvStyle, name: str = CLASSIFIER_NAME) -> Any:
    return layers.Dense(
        top.classes,
        top.activation,
        kernel_initializer=fresh(style.initializer),
        # Under mixed precision, a float16 softmax would round small probabilities to zero.
        dtype=keras.config.dtype_policy().variable_dtype,
        name=name,
    )(x)
