"""The one input convention that every builder takes: Keras's for VGG (BGR, mean subtracted)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_deepconv.errors import UsageError, require_choice
from keras_deepconv.records import KERAS_INPUT

# The grey level of the mean colour (ITU-R 601 weights, in BGR order).
GREY_MEAN = float(np.dot(KERAS_INPUT.mean, (0.114, 0.587, 0.299)))


@keras.saving.register_keras_serializable(package="keras_deepconv")
def preprocess_input(x: Any, data_format: str | None = None) -> Any:
    """Turns RGB pixels in 0-255 into what the builders take, leaving `x` unchanged.

    The numbers are those of `keras.applications.vgg16.preprocess_input`. One grey channel is
    accepted too, for models built with `input_shape=(height, width, 1)`.

    Args:
        x: An image or a batch, as a NumPy array, a tensor or a Keras symbolic tensor.
        data_format: "channels_last" or "channels_first"; by default, Keras's setting.

    Returns:
        Floats of the same shape and kind, in BGR order with ImageNet's mean colour subtracted.

    Raises:
        UsageError: If `x` has neither three channels nor one.

    Example:
        >>> model = applications.VGG16()
        >>> probabilities = model.predict(applications.preprocess_input(rgb_batch))
    """
    data_format = data_format or keras.config.image_data_format()
    require_choice("data_format", data_format, ("channels_last", "channels_first"))
    if not hasattr(x, "shape"):
        x = np.asarray(x)
    axis = -1 if data_format == "channels_last" else -3
    if len(x.shape) < -axis or x.shape[axis] not in (1, 3, None):
        raise UsageError(
            f"`preprocess_input` needs RGB or grey pixels, {data_format}; "
            f"received shape {tuple(x.shape)}."
        )
    if keras.backend.is_keras_tensor(x) and axis == -1:
        # As one layer it is saved with the model, and can be folded into the first kernel.
        return PreprocessInput()(x)
    mean = np.array([GREY_MEAN] if x.shape[axis] == 1 else KERAS_INPUT.mean)
    mean = mean if axis == -1 else mean[:, None, None]
    is_float = keras.backend.is_float_dtype(x.dtype)
    dtype = keras.backend.standardize_dtype(x.dtype) if is_float else keras.config.floatx()
    if isinstance(x, np.ndarray):
        return np.flip(x, axis).astype(dtype) - mean.astype(dtype)
    return ops.add(ops.flip(ops.cast(x, dtype), axis), (-mean).astype(dtype))


@keras.saving.register_keras_serializable(package="keras_deepconv")
class PreprocessInput(keras.layers.Layer):
    """`preprocess_input` as a layer, for models that take RGB pixels in 0-255.

    Args:
        kwargs: Those of any Keras layer, such as `name`.

    Example:
        >>> model = keras.Sequential([PreprocessInput(), applications.VGG16()])
    """

    def __init__(self, **kwargs: Any) -> None:
        # bfloat16 cannot hold the mean, so this layer ignores a mixed-precision policy.
        super().__init__(**({"dtype": "float32"} | kwargs))

    def call(self, pixels: Any) -> Any:
        return preprocess_input(pixels, "channels_last")

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape
