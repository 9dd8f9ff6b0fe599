"""The result that a localiser or a detector returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Box:
    """One object that was found in a photo.

    Attributes:
        label: The name of its class.
        score: The model's confidence, from 0 to 1.
        box: Its xmin, ymin, xmax and ymax, in pixels of the upright photo.

    Example:
        >>> (found,) = keras_deepconv.Detector("runs/objects").predict("photo.jpg")
        >>> xmin, ymin, xmax, ymax = found[0].box
    """

    label: str
    score: float
    box: tuple[float, float, float, float]
