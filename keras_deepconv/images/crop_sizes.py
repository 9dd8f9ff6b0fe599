"""The geometry of a random crop, which the host and the device share.

Each paper's crop is the same two steps: resize the photo to a random size, then take a square
anywhere in it. Only the random size differs.
"""

import math
from typing import Any

from keras_deepconv.images.augmentation import PAPER_SIDE, Augmentation

_ATTEMPTS = 10
SIZE_DRAWS = 2 * _ATTEMPTS


def random_size(
    augmentation: Augmentation, xp: Any, width: int, height: int, side: int, draws: Any
) -> Any:
    """The width and height to resize a photo to before a `side` crop, as whole floats.

    Args:
        xp: `numpy` on the host, `keras.ops` on the device.
        draws: Uniform numbers in [0, 1), of shape (..., SIZE_DRAWS).
    """
    if augmentation.crop == "scale":
        low, high = augmentation.scales
        scale = low + xp.floor(draws[..., 0] * (high - low + 1))
        x_zoom = y_zoom = scale * (side / PAPER_SIDE / min(width, height))
    elif augmentation.crop == "stretch":
        share_of_width, share_of_height = _random_box(augmentation, xp, 1, 1, draws)
        x_zoom, y_zoom = side / (share_of_width * width), side / (share_of_height * height)
    else:
        crop_width, crop_height = _random_box(augmentation, xp, width, height, draws)
        x_zoom, y_zoom = side / crop_width, side / crop_height
    return tuple(xp.maximum(xp.round(n), side) for n in (width * x_zoom, height * y_zoom))


def _random_box(augmentation: Augmentation, xp: Any, width: int, height: int, draws: Any) -> Any:
    """The first of ten boxes that fits; failing that, the largest box of an allowed shape."""
    (least, most), (narrow, wide) = augmentation.area, augmentation.aspect
    area = (least + draws[..., :_ATTEMPTS] * (most - least)) * (width * height)
    aspect = narrow * xp.exp(draws[..., _ATTEMPTS:SIZE_DRAWS] * math.log(wide / narrow))
    widths = xp.sqrt(area * aspect)
    heights = area / widths
    fits = xp.where((widths <= width) & (heights <= height), 1.0, 0.0)
    first = xp.where(xp.cumsum(fits, -1) == 1, fits, 0.0)
    missed = 1 - xp.sum(first, -1)
    return (
        xp.sum(first * widths, -1) + missed * min(width, height * wide),
        xp.sum(first * heights, -1) + missed * min(height, width / narrow),
    )


def greatest_zoom(augmentation: Augmentation, width: int, height: int, side: int) -> float:
    """The most that any crop magnifies a photo. Below 1, a smaller copy loses nothing."""
    if augmentation.crop == "scale":
        return augmentation.scales[1] * side / PAPER_SIDE / min(width, height)
    squeeze = min(augmentation.aspect[0], 1 / augmentation.aspect[1])
    if augmentation.crop == "stretch":
        return side / (math.sqrt(augmentation.area[0] * squeeze) * min(width, height))
    smallest = math.sqrt(augmentation.area[0] * width * height * squeeze)
    return side / min(smallest, width, height)


def takes_whole_photo(augmentation: Augmentation) -> bool:
    """Whether every crop is the whole photo, which leaves nothing to draw or to cut."""
    return augmentation.crop == "stretch" and {*augmentation.area, *augmentation.aspect} == {1}
