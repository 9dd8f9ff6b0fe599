"""VGG A to E (Simonyan & Zisserman 2014), with the layer names of `keras.applications`."""

from typing import Any

from keras import layers

from keras_deepconv.layers import LocalResponseNormalization
from keras_deepconv.networks.blocks import (
    ConvStyle,
    Top,
    classifier,
    conv_relu,
    dense_relu,
    dropout,
)
from keras_deepconv.networks.family import Family
from keras_deepconv.records import Architecture

WIDTHS = (64, 128, 256, 512, 512)
COLUMNS = {  # Table 1: the kernel size of each convolution, block by block.
    "A": ((3,), (3,), (3, 3), (3, 3), (3, 3)),
    "A-LRN": ((3,), (3,), (3, 3), (3, 3), (3, 3)),
    "B": ((3, 3), (3, 3), (3, 3), (3, 3), (3, 3)),
    "C": ((3, 3), (3, 3), (3, 3, 1), (3, 3, 1), (3, 3, 1)),
    "D": ((3, 3), (3, 3), (3, 3, 3), (3, 3, 3), (3, 3, 3)),
    "E": ((3, 3), (3, 3), (3, 3, 3, 3), (3, 3, 3, 3), (3, 3, 3, 3)),
}
_LRN_NAME = "block1_lrn"
_HIDDEN_LAYERS = ("fc1", "fc2")


def vgg(x: Any, architecture: Architecture, top: Top | None, initializer: Any) -> Any:
    style = ConvStyle(
        architecture.batch_norm, epsilon=1e-5, bias_with_batch_norm=True, initializer=initializer
    )
    blocks = zip(WIDTHS, COLUMNS[architecture.variant], strict=True)
    for block, (width, sizes) in enumerate(blocks, start=1):
        for position, size in enumerate(sizes, start=1):
            x = conv_relu(x, width, size, style, f"block{block}_conv{position}")
        if block == 1 and architecture.variant == "A-LRN":  # With AlexNet's constants.
            x = LocalResponseNormalization(bias=2.0, alpha=1e-4, name=_LRN_NAME)(x)
        x = layers.MaxPooling2D(2, strides=2, name=f"block{block}_pool")(x)
    if top is None:
        return x
    x = layers.Flatten(name="flatten")(x)
    for name in _HIDDEN_LAYERS:
        x = dropout(dense_relu(x, 4096, style, name), top.dropout, f"{name}_dropout")
    return classifier(x, top, style)


FAMILY = Family(
    graph=vgg,
    recipe="vgg",
    first_convolution="block1_conv1",
    upper_layers=("block5",),
    last_pool="block5_pool",
    top_start="flatten",
    hidden_layers=_HIDDEN_LAYERS,
    distinguishing_layers=(_LRN_NAME,),  # A and A-LRN have the same tensors.
    copied_when_deepening={  # Section 3.1: the first four convolutions, and the dense layers.
        "A": (
            *("block1_conv1", "block2_conv1", "block3_conv1", "block3_conv2"),
            *("fc1", "fc2", "predictions"),
        )
    },
)
