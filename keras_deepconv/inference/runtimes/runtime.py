"""What the scorer needs of a model, whichever library computes it. Imports no TensorFlow."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_deepconv.errors import UsageError
from keras_deepconv.labels import Classes
from keras_deepconv.protocols import Protocol, Scale

PRECISIONS = ("float32", "bfloat16")
LIBRARIES = ("auto", "tensorflow", "openvino")
ACTIVATION_BUDGET = 2 * 2**30


class Runtime(abc.ABC):
    """One model, ready to run on `uint8` RGB.

    Attributes:
        side: The side of its crops.
        scale: The short side (the VGG paper's S) that it was trained at for a 224 crop, or "whole".
        batch_size: The number of crops at which it is fastest.
        largest_batch: The most crops whose activations fit ACTIVATION_BUDGET.
        own_protocol: For a model that is trained on particular views, those views.
    """

    name: str
    library: str
    classes: Classes
    provenance: dict[str, Any]
    side: int
    scale: Scale
    batch_size: int
    largest_batch: int
    own_protocol: Protocol | None = None

    @abc.abstractmethod
    def digest(self) -> str:
        """Identifies the model by its content."""

    @abc.abstractmethod
    def run_crops(self, crops: np.ndarray) -> np.ndarray:
        """The model's output for each crop: probabilities, or features if it ends in those."""

    def require_protocol(self, protocol: Protocol) -> None:
        """Refuses a protocol that this runtime cannot follow."""
        if protocol.dense:
            raise UsageError(
                f"{self.name} takes only crops; a dense protocol needs the Keras model."
            )

    def run_dense(self, scales: Sequence[np.ndarray]) -> np.ndarray:
        """One photo's answer, from a batch of its uncropped views at each scale."""
        raise UsageError(f"{self.name} takes only crops.")
