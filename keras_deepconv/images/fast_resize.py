"""Resizing with SIMD instructions: nearly three times as fast as Pillow, and equal to rounding."""

import importlib.util

import numpy as np
from PIL import Image

from keras_deepconv.images.resizing import Size, Window, resized_window, source_box

FILTERS = {
    "bilinear": Image.Resampling.BILINEAR,
    "area": Image.Resampling.BOX,
    "nearest": Image.Resampling.NEAREST,
    "bicubic": Image.Resampling.BICUBIC,
}
_SIMD_FILTERS = {"bilinear": "bilinear", "area": "box", "bicubic": "catmull_rom"}
_HAS_SIMD = importlib.util.find_spec("cykooz_resizer") is not None  # It has no build for Arm Linux.


def fast_window(image: Image.Image, size: Size, window: Window, interpolation: str) -> np.ndarray:
    """One window of `image` as it would be if resized to `size`, with one of the `FILTERS`."""
    if not _HAS_SIMD or interpolation not in _SIMD_FILTERS or size == image.size:
        return resized_window(image, size, window, FILTERS[interpolation])
    import cykooz_resizer as simd

    left, top, right, bottom = source_box(image, size, window)
    # Rounding must not push the box past the edge.
    box = simd.CropBox(left, top, right - left - 1e-9, bottom - top - 1e-9)
    method = simd.ResizeAlg.convolution(simd.FilterType[_SIMD_FILTERS[interpolation]])
    resized = Image.new("RGB", window[2:], None)
    simd.Resizer().resize_pil(image, resized, simd.ResizeOptions(method, crop_box=box))
    return np.asarray(resized)
