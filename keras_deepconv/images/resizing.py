"""Sizes and windows of images, and resizing only the window that is needed."""

import numpy as np
from PIL import Image

Size = tuple[int, int]  # Width, height.
Window = tuple[int, int, int, int]  # Left, top, width, height.


def with_short_side(size: Size, short_side: int) -> Size:
    """`size` scaled with its aspect ratio kept. The long side rounds down, as in torchvision.

    It uses only integer arithmetic, so the served graph runs it on tensors.
    """
    width, height = size
    shortest = (width + height - abs(width - height)) // 2
    return width * short_side // shortest, height * short_side // shortest


def resized_window(
    image: Image.Image, size: Size, window: Window, method: int = Image.Resampling.BILINEAR
) -> np.ndarray:
    """One window of `image` as it would be if resized to `size`, computing no other pixel."""
    left, top, width, height = window
    if size == image.size:
        return np.asarray(image.crop((left, top, left + width, top + height)))
    return np.asarray(image.resize((width, height), method, source_box(image, size, window)))


def source_box(image: Image.Image, size: Size, window: Window) -> tuple[float, float, float, float]:
    """The left, top, right and bottom in `image` of a window that is given at `size`."""
    left, top, width, height = window
    return (
        left * image.width / size[0],
        top * image.height / size[1],
        (left + width) * image.width / size[0],
        (top + height) * image.height / size[1],
    )
