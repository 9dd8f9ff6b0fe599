"""The picture of a Grad-CAM heat map over its crop."""

import numpy as np
from PIL import Image

from keras_deepconv.images import pictures

_SIDE = 448
_CAPTION_SIZE = 17
_CAPTION_HEIGHT = 30
_MARGIN = 6


def heat_overlay(crop: np.ndarray, heat: np.ndarray, caption: str) -> Image.Image:
    """Shows `crop` beside its heat map, above a caption.

    The heat is drawn on a grey copy, since a photo's own colours could pass for heat.
    """
    from matplotlib import colormaps

    photo = _enlarged(crop)
    grey = np.asarray(Image.fromarray(photo).convert("L"))[..., None]
    colors = colormaps["inferno"](_enlarged(heat).clip(0, 1))[..., :3]
    blended = (0.45 * grey + 0.55 * 255 * colors).astype(np.uint8)
    overlay = Image.new("RGB", (2 * _SIDE, _SIDE + _CAPTION_HEIGHT), "white")
    overlay.paste(Image.fromarray(np.hstack([photo, blended])))
    text = pictures.fitted_text_image(caption, _CAPTION_SIZE, overlay.width - 2 * _MARGIN)
    overlay.paste(text, (_MARGIN, _SIDE + (_CAPTION_HEIGHT - text.height) // 2))
    return overlay


def _enlarged(values: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(values).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
