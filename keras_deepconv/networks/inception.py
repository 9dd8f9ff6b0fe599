"""The two Inception modules of Szegedy et al. 2014, Figure 2."""

from typing import Any

import keras
from keras import layers

from keras_deepconv.networks.blocks import ConvStyle, conv_relu


def inception_module(
    x: keras.KerasTensor,
    n1x1: int,
    reduce3: int,
    n3x3: int,
    reduce5: int,
    n5x5: int,
    pool_proj: int,
    *,
    name: str,
    batch_norm: bool = False,
    wide_kernel: int = 5,
    initializer: str | keras.Initializer = "glorot_uniform",
) -> keras.KerasTensor:
    """Appends the module with dimension reductions (Figure 2b) to the Keras tensor `x`.

    The widths come in the order of the paper's Table 1.

    Args:
        x: A batch of feature maps.
        n1x1: The filters of the 1x1 branch.
        reduce3: The filters of the 1x1 convolution before the 3x3 one.
        n3x3: The filters of the 3x3 convolution.
        reduce5: The filters of the 1x1 convolution before the 5x5 one.
        n5x5: The filters of the 5x5 convolution.
        pool_proj: The filters of the 1x1 convolution after the max pool.
        name: What the layers' names begin with. They end as in Caffe, such as `_3x3_reduce`.
        batch_norm: Whether to put batch normalisation before each ReLU.
        wide_kernel: The size of the 5x5 branch's kernel. torchvision's GoogLeNet has 3.
        initializer: The Keras initializer of the kernels.

    Returns:
        Feature maps of the same size, with `n1x1 + n3x3 + n5x5 + pool_proj` channels.

    Example:
        >>> maps = keras.Input((28, 28, 192))
        >>> applications.inception_module(maps, 64, 96, 128, 16, 32, 32, name="3a").shape
        (None, 28, 28, 256)
    """
    style = ConvStyle(batch_norm, initializer=initializer)

    def conv(x: Any, filters: int, size: int, suffix: str) -> Any:
        return conv_relu(x, filters, size, style, f"{name}_{suffix}")

    branches = [
        conv(x, n1x1, 1, "1x1"),
        conv(conv(x, reduce3, 1, "3x3_reduce"), n3x3, 3, "3x3"),
        conv(conv(x, reduce5, 1, "5x5_reduce"), n5x5, wide_kernel, "5x5"),
        conv(_pool(x, name), pool_proj, 1, "pool_proj"),
    ]
    return layers.Concatenate(name=f"{name}_output")(branches)


def naive_inception_module(
    x: keras.KerasTensor,
    n1x1: int,
    n3x3: int,
    n5x5: int,
    *,
    name: str,
    batch_norm: bool = False,
    initializer: str | keras.Initializer = "glorot_uniform",
) -> keras.KerasTensor:
    """Appends the naive module (Figure 2a) to the Keras tensor `x`.

    Args:
        x: A batch of feature maps.
        n1x1: The filters of the 1x1 branch.
        n3x3: The filters of the 3x3 branch.
        n5x5: The filters of the 5x5 branch.
        name: What the layers' names begin with. They end as in Caffe, such as `_3x3`.
        batch_norm: Whether to put batch normalisation before each ReLU.
        initializer: The Keras initializer of the kernels.

    Returns:
        Feature maps of the same size. The pool passes every input channel on, so they have
        `n1x1 + n3x3 + n5x5` more channels than `x`.

    Example:
        >>> maps = keras.Input((28, 28, 192))
        >>> applications.naive_inception_module(maps, 64, 128, 32, name="3a").shape
        (None, 28, 28, 416)
    """
    style = ConvStyle(batch_norm, initializer=initializer)
    branches = [
        conv_relu(x, filters, size, style, f"{name}_{size}x{size}")
        for filters, size in ((n1x1, 1), (n3x3, 3), (n5x5, 5))
    ]
    return layers.Concatenate(name=f"{name}_output")([*branches, _pool(x, name)])


def _pool(x: Any, name: str) -> Any:
    return layers.MaxPooling2D(3, strides=1, padding="same", name=f"{name}_pool")(x)
