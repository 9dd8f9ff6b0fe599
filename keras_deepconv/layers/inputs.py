"""The layer that moves pixels from our input convention to a checkpoint's."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_deepconv.layers.preprocessing import GREY_MEAN
from keras_deepconv.records import KERAS_INPUT, Normalization

ADAPTER_NAME = "input_adapter"


@keras.saving.register_keras_serializable(package="keras_deepconv")
class InputAdapter(keras.layers.Layer):
    """Turns the output of `preprocess_input` into what a checkpoint was trained on.

    One grey channel becomes three equal ones. The layer has no weights.

    Args:
        order: The checkpoint's channel order, "rgb" or "bgr".
        mean: What it subtracts from each channel, in 0-255 units and in that order.
        std: What it then divides each channel by.
        kwargs: Those of any Keras layer, such as `name`.
    """

    def __init__(
        self, order: str, mean: Sequence[float], std: Sequence[float], **kwargs: Any
    ) -> None:
        super().__init__(**({"dtype": "float32"} | kwargs))
        self.normalization = _normalization(order == "rgb", mean, std)

    def call(self, x: Any) -> Any:
        target = self.normalization
        subtracted = np.array([GREY_MEAN] if x.shape[-1] == 1 else KERAS_INPUT.mean)
        if target.order == "rgb":
            x, subtracted = ops.flip(x, -1), subtracted[::-1]
        x = x + ops.convert_to_tensor(subtracted - target.mean, x.dtype)
        if target.std == KERAS_INPUT.std:
            return x
        return x * ops.convert_to_tensor(1 / np.array(target.std), x.dtype)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:-1], 3)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | vars(self.normalization)

    def save_own_variables(self, store: Any) -> None:
        # A weights file has no config, and its kernels are wrong without their convention.
        target = self.normalization
        store["0"] = np.array([target.order == "rgb", *target.mean, *target.std])

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()) and self.read_saved(np.array(store["0"])) != self.normalization:
            raise ValueError("These weights were trained on another input convention.")

    @staticmethod
    def read_saved(values: np.ndarray) -> Normalization:
        """The convention that `save_own_variables` wrote."""
        return _normalization(bool(values[0]), list(values[1:4]), list(values[4:7]))


def _normalization(is_rgb: bool, mean: Sequence[float], std: Sequence[float]) -> Normalization:
    return Normalization(
        "rgb" if is_rgb else "bgr",
        (float(mean[0]), float(mean[1]), float(mean[2])),
        (float(std[0]), float(std[1]), float(std[2])),
    )
