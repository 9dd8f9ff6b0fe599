"""The two Inception modules of Szegedy et al. 2014, Figure 2."""

from typing import Any

from keras import layers

from keras_deepconv.networks.blocks import ConvStyle, conv_relu


def inception_module(
    x: Any,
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
    initializer: Any = "glorot_uniform",
) -> Any:
    """Appends the module with dimension reductions (Figure 2b) to the Keras tensor `x`.

    The widths come in the order of the paper's Table 1. The result has
    `n1x1 + n3x3 + n5x5 + pool_proj` channels. Layers have Caffe's names after `name`.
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
    x: Any,
    n1x1: int,
    n3x3: int,
    n5x5: int,
    *,
    name: str,
    batch_norm: bool = False,
    initializer: Any = "glorot_uniform",
) -> Any:
    """Appends the naive module (Figure 2a) to the Keras tensor `x`.

    Its pool passes every input channel on, so the result has `n1x1 + n3x3 + n5x5` more than `x`.
    """
    style = ConvStyle(batch_norm, initializer=initializer)
    branches = [
        conv_relu(x, filters, size, style, f"{name}_{size}x{size}")
        for filters, size in ((n1x1, 1), (n3x3, 3), (n5x5, 5))
    ]
    return layers.Concatenate(name=f"{name}_output")([*branches, _pool(x, name)])


def _pool(x: Any, name: str) -> Any:
    return layers.MaxPooling2D(3, strides=1, padding="same", name=f"{name}_pool")(x)
