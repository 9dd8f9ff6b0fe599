"""Frozen plain data shared by every level. Each record survives JSON."""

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


@dataclass(frozen=True)
class Architecture:
    """One network. `variant` is a VGG column, or "paper" or "torchvision" for GoogLeNet."""

    family: Literal["googlenet", "vgg"]
    variant: str
    batch_norm: bool = False


@dataclass(frozen=True)
class Prediction:
    """One answer. `id` is the WordNet id for ImageNet classes, and otherwise the class name."""

    index: int
    id: str
    label: str
    probability: float


@dataclass(frozen=True)
class MultiLabelPrediction(Prediction):
    """One class in the answer of a model that can give a photo several labels.

    Attributes:
        present: Whether `probability` reaches the model's threshold for this class.
    """

    present: bool
