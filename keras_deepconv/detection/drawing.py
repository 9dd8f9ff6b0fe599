"""Draws boxes on their photo."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from keras_deepconv.detection import regions
from keras_deepconv.detection.records import Box
from keras_deepconv.images.pictures import drawable, font_for, shortened
from keras_deepconv.images.reading import Photo

_BOX_COLORS = ("#00e5ff", "#ffea00", "#76ff03", "#ff6ec7", "#ff9100", "#b388ff", "#ffffff")


def with_boxes(
    photo: Photo, found: Sequence[Box], labels: Sequence[str], side: int, scores: bool = True
) -> Image.Image:
    """A picture of `photo` with a frame and a caption for each box.

    Args:
        photo: The photo.
        found: Its boxes, best first.
        labels: All classes. A class's position among them decides its colour.
        side: The long side of the picture.
        scores: Whether a caption gives the score after the label.
    """
    size = regions.with_long_side(photo.size, side)
    image = photo.decode(side / max(photo.size)).resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    positions = {label: index for index, label in enumerate(labels)}
    for one in reversed(found):  # The best box is drawn last, so that nothing covers it.
        color = _BOX_COLORS[positions.get(one.label, -1) % len(_BOX_COLORS)]
        left, top, right, bottom = regions.rescaled(np.array(one.box), photo.size, size).tolist()
        draw.rectangle((left, top, right, bottom), outline=color, width=max(side // 320, 2))
        if not one.label:
            continue
        caption = shortened(drawable(one.label))
        if scores:
            caption += f" {one.score:.2f}"
        font = font_for(caption, max(side // 60, 11))
        _, _, width, height = font.getbbox(caption)
        x, y = max(min(left, size[0] - width - 4), 0), max(top - height - 2, 0)
        draw.rectangle((x, y, x + width + 4, y + height + 2), color)
        draw.text((x + 2, y), caption, "black", font)
    return image
