"""The layer that keeps a model's class names with it."""

import json
from collections.abc import Sequence
from typing import Any

import keras

from keras_deepconv._util.format_versions import require_known_version
from keras_deepconv.errors import WeightsError

FORMAT_VERSION = 1


@keras.saving.register_keras_serializable(package="keras_deepconv")
class ModelInfo(keras.layers.Layer):
    """Passes probabilities through, and records what they mean.

    Being a layer, it survives `keras.saving.load_model` followed by `model.save`.

    Args:
        class_names: One name or WordNet id for each output.
        provenance: JSON text: the network, its first weights, their licence, measured accuracy.
        format_version: That of a stored layer. A newer one than this release knows is refused.
        kwargs: Those of any Keras layer, such as `name`.
    """

    def __init__(
        self,
        class_names: Sequence[str],
        provenance: str = "{}",
        format_version: int = FORMAT_VERSION,
        **kwargs: Any,
    ) -> None:
        require_known_version(format_version, FORMAT_VERSION, "This model", WeightsError)
        super().__init__(**({"dtype": "float32", "name": "model_info"} | kwargs))
        # Keras would wrap a list and walk it on every save.
        self._class_names = json.dumps(list(class_names))
        self.provenance = provenance

    @property
    def class_names(self) -> list[str]:
        return json.loads(self._class_names)

    def call(self, probabilities: Any) -> Any:
        return probabilities

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "class_names": self.class_names,
            "provenance": self.provenance,
            "format_version": FORMAT_VERSION,
        }
