"""What a localiser or a detector answers with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Box:
    """One object that was found: (xmin, ymin, xmax, ymax) in pixels of the upright photo."""

    label: str
    score: float
    box: tuple[float, float, float, float]
