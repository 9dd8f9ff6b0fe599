"""Both papers' augmentation as plain data. Imports no TensorFlow."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

from keras_deepconv.errors import UsageError, require_choice

PAPER_SIDE = 224
INTERPOLATIONS = ("bilinear", "area", "nearest", "bicubic")

# ImageNet's RGB principal components (rows), each times its eigenvalue, in 0-255 units.
IMAGENET_COMPONENTS = tuple(
    tuple(255 * value * weight for weight in vector)
    for value, vector in (
        (0.2175, (-0.5675, -0.5808, -0.5836)),
        (0.0188, (0.7192, -0.0045, -0.6948)),
        (0.0045, (0.4009, -0.8140, 0.4203)),
    )
)


@dataclass(frozen=True)
class Augmentation:
    """How training photos are varied.

    Attributes:
        crop: "scale" resizes the short side to a value drawn from `scales` (VGG). "area" takes a
            share of the photo drawn from `area`, with a shape drawn from `aspect` (GoogLeNet).
            "stretch" does the same after stretching the photo to a square, so a crop can hold all
            of a wide photo. A model that is trained with it is also shown whole photos afterwards.
        scales: The least and greatest S, for a 224 crop. Other crop sizes keep the proportion.
        area: The least and greatest share of the photo's area that a crop covers.
        aspect: The least and greatest ratio of a crop's width to its height.
        random_interpolation: Whether each crop is resized with a random one of bilinear, area,
            nearest and bicubic interpolation. Otherwise it is always bilinear.
        flip: Whether half of the crops are mirrored from left to right.
        color: "none" leaves colours alone. "pca" adds AlexNet's colour shift. "photometric" first
            scales brightness, contrast and saturation by factors in [0.5, 1.5].
        color_statistics: Whose mean and principal components to use: "imagenet" or "data".

    Raises:
        UsageError: If a value is out of its range.

    Example:
        >>> mild = keras_deepconv.Augmentation("area", area=(0.8, 1.0), flip=False)
        >>> keras_deepconv.finetune("googlenet", "photos", "runs/mild", augmentation=mild)
    """

    crop: str = "scale"
    scales: tuple[int, int] = (256, 256)
    area: tuple[float, float] = (0.08, 1.0)
    aspect: tuple[float, float] = (3 / 4, 4 / 3)
    random_interpolation: bool = False
    flip: bool = True
    color: str = "none"
    color_statistics: str = "imagenet"

    def __post_init__(self) -> None:
        require_choice("crop", self.crop, ("scale", "area", "stretch"))
        require_choice("color", self.color, ("none", "pca", "photometric"))
        require_choice("color_statistics", self.color_statistics, ("imagenet", "data"))
        limits = {"scales": (PAPER_SIDE, 4096), "area": (0.001, 1), "aspect": (0.1, 10)}
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            is_pair = isinstance(value, Sequence) and len(value) == 2
            is_numbers = is_pair and all(isinstance(one, numbers.Real) for one in value)
            if not is_numbers or not least <= value[0] <= value[1] <= most:
                raise UsageError(
                    f"`{name}` must be a low and a high value from {least} to {most}; "
                    f"received {value!r}."
                )


AUGMENTATIONS = {
    "googlenet": Augmentation("area", random_interpolation=True, color="photometric"),
    "vgg": Augmentation(color="pca"),
    "vgg-384": Augmentation(scales=(384, 384), color="pca"),
    "vgg-jitter": Augmentation(scales=(256, 512), color="pca"),
    "light": Augmentation("area", area=(0.35, 1.0)),
    "finetune": Augmentation("area", area=(0.5, 1.0)),
    "whole": Augmentation("stretch", area=(0.8, 1.0)),
    "none": Augmentation("stretch", area=(1.0, 1.0), aspect=(1.0, 1.0), flip=False),
}
