"""The host's half of a training crop: decode, resize, and cut a window a little larger than it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from keras_deepconv.data.source import Encoded, Example
from keras_deepconv.images.augmentation import INTERPOLATIONS, Augmentation
from keras_deepconv.images.crop_sizes import (
    SIZE_DRAWS,
    greatest_zoom,
    random_size,
    takes_whole_photo,
)
from keras_deepconv.images.fast_resize import FILTERS, fast_window
from keras_deepconv.images.reading import Photo

HOST_DRAWS = SIZE_DRAWS + 3
CACHE_GB = 4.0
_BYTES_PER_PIXEL = 4  # Pillow pads RGB.
_BYTES_PER_IMAGE = 1024


def canvas_side(side: int) -> int:
    """The static side of a window. The margin is the device's room to move the crop."""
    return side + max(side // 28, 1)


def window_along(length: int, side: int, draw: float) -> tuple[int, int]:
    """The start and length of a window on one axis.

    The possible crop offsets are cut into runs that fit the canvas, and a run is chosen in
    proportion to its length. An even choice within it, on the device, is then an even choice among
    all offsets. Two even draws added together would reach the photo's edges too rarely.
    """
    offsets, run = length - side + 1, canvas_side(side) - side + 1
    start = int(draw * offsets) // run * run
    return start, min(run, offsets - start) + side - 1


class WindowCutter:
    """Cuts training windows, keeping decoded photos in memory as far as `cache_bytes` allows.

    A kept photo has the resolution that the recipe's smallest crop needs. Which photos are kept
    follows from their sizes alone, so a resumed run sees the pixels that an unbroken one would.
    """

    def __init__(
        self, examples: Sequence[Example], augmentation: Augmentation, side: int, cache_bytes: float
    ) -> None:
        self._augmentation, self._side = augmentation, side
        self._takes_whole_photo = takes_whole_photo(augmentation)
        # At one fixed scale the kept photo is final. Otherwise it is resampled a second time,
        # and a sharper filter and some spare resolution make up for that.
        is_final = augmentation.crop == "scale" and len(set(augmentation.scales)) == 1
        self._keeping_filter = FILTERS["bilinear" if is_final else "bicubic"]
        self._headroom = 1.0 if is_final else 1.25
        self._cache: dict[str, Image.Image | None] = {}
        for example in examples:
            width, height = self._kept_size(example)
            cache_bytes -= width * height * _BYTES_PER_PIXEL + _BYTES_PER_IMAGE
            if cache_bytes < 0:
                break
            self._cache[example.name] = None

    def cut(self, example: Example, encoded: Encoded, draws: np.ndarray) -> np.ndarray:
        """A window of at most `canvas_side` each way, from HOST_DRAWS random numbers."""
        width = height = self._side
        if not self._takes_whole_photo:
            size = random_size(self._augmentation, np, example.width, example.height, width, draws)
            width, height = map(int, size)
        left, window_width = window_along(width, self._side, draws[-3])
        top, window_height = window_along(height, self._side, draws[-2])
        interpolation = "bilinear"
        if self._augmentation.random_interpolation:
            interpolation = INTERPOLATIONS[int(draws[-1] * len(INTERPOLATIONS))]
        image = self._decoded(example, encoded, max(width / example.width, height / example.height))
        window = (left, top, window_width, window_height)
        return fast_window(image, (width, height), window, interpolation)

    def _decoded(self, example: Example, encoded: Encoded, zoom: float) -> Image.Image:
        if example.name not in self._cache:
            return Photo(encoded, example.name).decode(zoom)
        image = self._cache[example.name]
        if image is None:
            size = self._kept_size(example)
            image = Photo(encoded, example.name).decode(size[0] / example.width)
            if image.size != size:
                image = image.resize(size, self._keeping_filter)
            elif image.format not in (None, "JPEG"):  # These would hold on to their encoded file.
                image = image.copy()
            self._cache[example.name] = image
        return image

    def _kept_size(self, example: Example) -> tuple[int, int]:
        needed = greatest_zoom(self._augmentation, example.width, example.height, self._side)
        zoom = min(needed * self._headroom, 1)
        return max(round(example.width * zoom), 1), max(round(example.height * zoom), 1)
