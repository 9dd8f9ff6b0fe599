"""What a localiser or a detector sees of a photo. Imports no TensorFlow."""

import math
from typing import Any

import numpy as np
from PIL import Image

from keras_deepconv.detection import boxes
from keras_deepconv.images.resizing import Size, with_short_side
from keras_deepconv.protocols import CENTER, crop_windows

FILL = (124, 117, 104)  # ImageNet's mean colour, where a window overhangs the photo.
MARGIN = 16 / 224  # R-CNN's context on each side, as a share of the window.
OVERHANG = MARGIN / (1 - 2 * MARGIN)  # The same as a share of the region.
LEAST_SIDE = 32
WARP_SOURCE_SIDE = 448  # Regions are warped from a photo with at least twice this short side.
MOST_PROPOSALS = 20_000  # For one photo. R-CNN takes 2,000.


def with_context(regions: Any, xp: Any = np) -> Any:
    """The windows that leave MARGIN around each region."""
    fractions = np.array([-OVERHANG, -OVERHANG, 1 + OVERHANG, 1 + OVERHANG], np.float32)
    return boxes.from_window(fractions, regions, xp)


def center_window(size: Size, side: int, scale: int) -> np.ndarray:
    """Where the `center` protocol's crop lies in a photo of `size`."""
    resized = with_short_side(size, CENTER.for_scale(scale).short_sides(side)[0])
    ((left, top, _, _),) = crop_windows("center", resized, side)
    return rescaled(np.array([left, top, left + side, top + side], np.float32), resized, size)


def with_long_side(size: Size, long_side: int) -> Size:
    width, height = (max(n * long_side // max(size), LEAST_SIDE) for n in size)
    return width, height


def rescaled(found: np.ndarray, size: Size, new_size: Size) -> np.ndarray:
    """Boxes on a photo of `size`, after the photo is resized."""
    return found * np.tile(np.divide(new_size, size, dtype=np.float32), 2)


def warp(image: Image.Image, size: Size, window: np.ndarray, output: Size) -> np.ndarray:
    """`window`, in pixels of the photo's full `size`, stretched to `output`."""
    left, top, right, bottom = rescaled(window.astype(float), size, image.size).tolist()
    if min(left, top, image.width - right, image.height - bottom) < -0.01:
        x, y = math.floor(left) - 1, math.floor(top) - 1
        filled = Image.new("RGB", (math.ceil(right) + 1 - x, math.ceil(bottom) + 1 - y), FILL)
        filled.paste(image, (-x, -y))
        image, left, top, right, bottom = filled, left - x, top - y, right - x, bottom - y
    box = (max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height))
    return np.asarray(image.resize(output, Image.Resampling.BILINEAR, box))


def warp_each(image: Image.Image, size: Size, windows: np.ndarray, side: int) -> np.ndarray:
    warped = [warp(image, size, window, (side, side)) for window in windows]
    return np.array(warped, np.uint8).reshape(-1, side, side, 3)
