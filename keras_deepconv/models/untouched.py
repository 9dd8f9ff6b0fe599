"""A user's Keras model as it is: the answers that every rewritten graph of it must give."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from keras_deepconv.errors import UsageError, first_line
from keras_deepconv.models.conventions import Convention, convert
from keras_deepconv.passes.graph import INPUT, Graph, Step, main_output
from keras_deepconv.passes.probing import as_array

_CROPS_AT_ONCE = 8  # An eager call keeps every layer's output in memory.


@dataclass(frozen=True)
class Untouched:
    """Runs the step that `model.predict` runs, eagerly, with NumPy before and after it.

    Attributes:
        activation: What turns the model's outputs into probabilities: "softmax", "sigmoid", or
            None if they already are.
    """

    model: keras.Model
    convention: Convention
    channels: int
    activation: str | None = None

    def outputs(self, crops: np.ndarray) -> np.ndarray:
        """What `model.predict` returns for `uint8` RGB crops."""
        starts = range(0, len(crops), _CROPS_AT_ONCE)
        return np.concatenate([self._predict(crops[n : n + _CROPS_AT_ONCE]) for n in starts])

    def _predict(self, crops: np.ndarray) -> np.ndarray:
        x = convert(crops, self.convention, self.channels)
        try:
            outputs = self.model.predict_step((keras.ops.convert_to_tensor(x),))
        except Exception as error:  # A user's layer can fail in any way.
            raise UsageError(
                f"{self.model.name} cannot run on images of shape {x.shape[1:]}: "
                f"{first_line(error)}."
            ) from error
        return as_array(main_output(outputs, self.model.name))

    def probabilities(self, crops: np.ndarray) -> np.ndarray:
        """One column for each class. A binary model's one output belongs to the second class."""
        scores = self.outputs(crops).reshape(len(crops), -1)
        if self.activation is not None:
            scores = keras.ops.convert_to_numpy(keras.activations.get(self.activation)(scores))
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores

    def require_steady_answers(self, crops: np.ndarray, name: str) -> None:
        """Refuses a model that has no one answer for a photo."""
        together = self.outputs(crops)
        if not same_answers(self.outputs(crops), together):
            raise UsageError(
                f"{name} answers differently each time, even in `model.predict`. Remove "
                "`training=True` from its calls, and layers that are random during inference."
            )
        if not same_answers(self.outputs(crops[:1]), together[:1]):
            raise UsageError(
                f"The answer of {name} for a photo depends on the other photos in its batch. "
                "Remove `training=True` from its calls, and any mean over the batch."
            )


def same_answers(found: np.ndarray, expected: np.ndarray) -> bool:
    """Whether two sets of scores differ by no more than float32's rounding can explain."""
    if found.shape != expected.shape:
        return False
    gaps, largest = np.abs(found - expected), np.abs(expected).max()
    # A confident model's probabilities are near 0 or 1, so the small ones are compared by ratio.
    allowed = 1e-3 * max(largest, 1)
    if expected.min() >= 0 and largest <= 1:
        allowed = np.minimum(allowed, 1e-6 + 0.05 * expected)
    return bool(np.all(gaps <= allowed))


class WholeModel(keras.Layer):
    """A model as one layer, for those whose layers cannot be run one by one."""

    def __init__(self, model: keras.Model, answer_shape: tuple) -> None:
        super().__init__(name=model.name, dtype="float32")
        self.model, self.answer_shape = model, answer_shape
        self.built = True

    def call(self, x: Any) -> Any:
        return keras.ops.cast(main_output(self.model.predict_step((x,)), self.name), "float32")

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], *self.answer_shape


def whole_model_graph(model: keras.Model, input_shape: tuple, answer_shape: tuple) -> Graph:
    step = Step(WholeModel(model, answer_shape), (INPUT,))
    return Graph((step,), step.output, input_shape)


def input_shape_of(model: keras.Model, name: str) -> tuple:
    """The shape of one input of `model`. A subclassed model records it when it is first called."""
    if inputs := getattr(model, "inputs", None):
        if len(inputs) != 1:
            raise UsageError(f"{name} must take one batch of images, and nothing else.")
        return tuple(inputs[0].shape[1:])
    shape = (model.get_build_config() or {}).get("input_shape")
    if shape is None or not all(size is None or isinstance(size, int) for size in shape):
        raise UsageError(
            f"{name} does not say what size of image it takes. Wrap it, as in "
            "keras.Sequential([keras.Input((224, 224, 3)), model])."
        )
    return tuple(shape[1:])
