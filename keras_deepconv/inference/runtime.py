"""What the scorer needs of a model, whichever library computes it. Imports no TensorFlow."""

import abc

import numpy as np

from keras_deepconv.errors import UsageError
from keras_deepconv.labels import Classes

ACTIVATION_BUDGET = 2 * 2**30


class Runtime(abc.ABC):
    """One model, ready to run on `uint8` RGB.

    Attributes:
        side: The side of its crops.
        scale: The S that it was trained at, for a 224 crop.
        batch_size: The number of crops that it takes best at once.
        largest_batch: The most crops whose activations fit ACTIVATION_BUDGET.
    """

    name: str
    classes: Classes
    side: int
    scale: int
    batch_size: int
    largest_batch: int

    @abc.abstractmethod
    def probabilities(self, crops: np.ndarray) -> np.ndarray:
        """Shape (crops, classes)."""

    def score_maps(self, images: np.ndarray) -> np.ndarray:
        """The logits of each window of uncropped images: (images, rows, columns, classes)."""
        raise UsageError(f"{self.name} takes only crops; a dense protocol needs the Keras model.")

    def activate(self, logits: np.ndarray) -> np.ndarray:
        exponentials = np.exp(logits - logits.max(-1, keepdims=True))
        return exponentials / exponentials.sum(-1, keepdims=True)
