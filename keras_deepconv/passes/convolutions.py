"""Reading a convolution's arrays, and making a new one from arrays."""

from typing import Any

import numpy as np
from keras import layers


def is_ordinary_conv(layer: Any) -> bool:
    """Whether `layer` is a channels-last Conv2D with no groups, dilation or LoRA weights."""
    if type(layer) is not layers.Conv2D or layer.lora_enabled:
        return False
    return (layer.groups, layer.dilation_rate, layer.data_format) == (1, (1, 1), "channels_last")


def arrays_of(conv: Any) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and the bias, which is zeros if the layer has none."""
    kernel, *bias = conv.get_weights()
    return kernel, bias[0] if bias else np.zeros(kernel.shape[-1], kernel.dtype)


def conv_like(conv: layers.Conv2D, kernel: np.ndarray, bias: np.ndarray, **changes: Any) -> Any:
    """A convolution with the config of `conv`, apart from `changes`, and with these arrays."""
    settings = {"filters": len(bias), "use_bias": True, "kernel_initializer": "zeros"}
    made = layers.Conv2D.from_config(conv.get_config() | settings | changes)
    made.build((None, None, None, kernel.shape[2]))
    made.set_weights([kernel, bias])
    return made
