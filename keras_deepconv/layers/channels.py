"""A layer that takes a range of channels."""

from typing import Any

import keras


@keras.saving.register_keras_serializable(package="keras_deepconv")
class ChannelSlice(keras.layers.Layer):
    """Keeps the channels from `start` up to, but not including, `stop`."""

    def __init__(self, start: int, stop: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start, self.stop = start, stop

    def call(self, x: Any) -> Any:
        return x[..., self.start : self.stop]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:-1], self.stop - self.start)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"start": self.start, "stop": self.stop}
