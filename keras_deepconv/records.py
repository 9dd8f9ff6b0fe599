"""Immutable records that the whole package shares. Each can be written as JSON."""

from dataclasses import dataclass
from typing import Literal

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Normalization:
    """What a checkpoint expects: `(pixels in this channel order - mean) / std`, in 0-255 units."""

    order: Literal["rgb", "bgr"]
    mean: Triple
    std: Triple = (1.0, 1.0, 1.0)


KERAS_INPUT = Normalization("bgr", (103.939, 116.779, 123.68))
BVLC_INPUT = Normalization("bgr", (104.0, 117.0, 123.0))
TORCHVISION_INPUT = Normalization("rgb", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
# torchvision's GoogLeNet undoes the usual normalisation and applies this one.
SYMMETRIC_INPUT = Normalization("rgb", (127.5, 127.5, 127.5), (127.5, 127.5, 127.5))
# The values of `preprocessing`. The last three are the modes of Keras's `preprocess_input`.
CONVENTIONS = {
    "rgb": Normalization("rgb", (0.0, 0.0, 0.0)),
    "unit": Normalization("rgb", (0.0, 0.0, 0.0), (255.0, 255.0, 255.0)),
    "caffe": KERAS_INPUT,
    "tf": SYMMETRIC_INPUT,
    "torch": TORCHVISION_INPUT,
}


@dataclass(frozen=True)
class Architecture:
    """One network. `variant` is a VGG column, or "paper" or "torchvision" for GoogLeNet."""

    family: str
    variant: str
    batch_norm: bool = False


@dataclass(frozen=True)
class Prediction:
    """One class in a model's answer for a photo.

    Attributes:
        index: The class's position among the model's outputs.
        id: The WordNet id for an ImageNet class, and otherwise the class name.
        label: The class's name for people.
        probability: From 0 to 1.

    Example:
        >>> (answers,) = keras_deepconv.Classifier("googlenet").predict("dog.jpg")
        >>> answers[0].label, answers[0].probability
    """

    index: int
    id: str
    label: str
    probability: float


@dataclass(frozen=True)
class MultiLabelPrediction(Prediction):
    """One class in the answer of a model that can give a photo several labels.

    Attributes:
        present: Whether `probability` reaches the model's threshold for this class.

    Example:
        >>> (answers,) = keras_deepconv.Classifier("runs/tags").predict("garden.jpg")
        >>> [answer.label for answer in answers if answer.present]
    """

    present: bool
