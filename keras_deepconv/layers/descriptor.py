"""The layer that forms the VGG paper's image descriptor (appendix B)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops


@keras.saving.register_keras_serializable(package="keras_deepconv")
class DenseDescriptor(keras.layers.Layer):
    """Marks a feature vector that should come from the whole photo, and not from one crop.

    `Classifier` and exported models run the layers before this one over the whole photo and its
    mirror image at each of `scales`, and pass each scale's mean vector to `combine`. When Keras
    calls the model on a single crop, that crop's vector is used for every scale.
    """

    def __init__(self, scales: Sequence[int], stack: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scales, self.stack = tuple(scales), stack

    def combine(self, per_scale: Sequence[Any]) -> Any:
        """Joins the scales' vectors end to end if `stack` is true, and otherwise averages them."""
        if self.stack:
            return ops.concatenate(list(per_scale), -1)
        return ops.mean(ops.stack(list(per_scale)), 0)

    def call(self, vectors: Any) -> Any:
        return self.combine([vectors] * len(self.scales))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], input_shape[1] * (len(self.scales) if self.stack else 1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"scales": list(self.scales), "stack": self.stack}
