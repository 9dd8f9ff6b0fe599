"""Puts a network's boxes, which are fractions of a window, where they belong in the photo.

`xp` is `numpy` for arrays and `keras.ops` for tensors, so `Localizer`, `Detector` and their
SavedModels run the same code. An answer is (centre x, centre y, width, height, score).
"""

from typing import Any

import numpy as np

from keras_deepconv.detection import boxes, regions


def in_window(answers: Any, windows: Any, xp: Any = np) -> Any:
    """The box of each answer, in the pixels in which its window is given."""
    return boxes.from_window(boxes.cornered(answers[..., :4], xp), windows, xp)


def in_photo(answers: Any, windows: Any, photo: Any, xp: Any = np) -> Any:
    """The box of each answer in pixels, cut off at the edges of `photo`, which is a box too."""
    return boxes.intersection(in_window(answers, windows, xp), photo, xp)


def of_proposals(answers: Any, proposals: Any, photo: Any, xp: Any = np) -> Any:
    """A detector's box for each proposal and class: shape (proposals, classes, 4)."""
    return in_photo(answers, regions.with_context(proposals, xp)[:, None], photo, xp)


def reframed(found: Any, frame: Any, new_frame: Any, xp: Any = np) -> Any:
    """The boxes `found` after their picture is stretched from one frame to another."""
    return boxes.from_window(boxes.to_window(found, frame, xp), new_frame, xp)
