"""The picture of a Grad-CAM heat map over its crop."""

import numpy as np
from PIL import Image

from keras_deepconv.images import pictures

_SIDE = 448
_CAPTION_SIZE = 17
_CAPTION_HEIGHT = 30
_MARGIN = 6


def heat_overlay(crop: np.ndarray, heat: np.ndarray, caption: str) -> Image.Image:
    """Enlarges `crop`, dims it where `heat` is 0 and lights it where it is 1, above a caption."""
    from matplotlib import colormaps

    photo = _enlarged(crop)
    colors = colormaps["inferno"](_enlarged(heat).clip(0, 1))[..., :3]
    blended = 0.55 * photo + 0.45 * 255 * colors
    overlay = Image.new("RGB", (_SIDE, _SIDE + _CAPTION_HEIGHT), "white")
    overlay.paste(Image.fromarray(blended.astype(np.uint8)))
    text = pictures.fitted_text_image(caption, _CAPTION_SIZE, _SIDE - 2 * _MARGIN)
    overlay.paste(text, (_MARGIN, _SIDE + (_CAPTION_HEIGHT - text.height) // 2))
    return overlay


def _enlarged(values: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
