"""Boxes drawn on their photo."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from keras_deepconv.detection import regions
from keras_deepconv.detection.records import Box
from keras_deepconv.images.pictures import font_of_size, shortened
from keras_deepconv.images.reading import Photo

_BOX_COLORS = ("#00e5ff", "#ffea00", "#76ff03", "#ff6ec7", "#ff9100", "#b388ff", "#ffffff")


def with_boxes(photo: Photo, found: Sequence[Box], labels: Sequence[str], side: int) -> Image.Image:
    """`photo` at a long side of `side`, with each box in the colour of its place in `labels`."""
    size = regions.with_long_side(photo.size, side)
    image = photo.decode(side / max(photo.size)).resize(size, Image.Resampling.BICUBIC)
    draw, font = ImageDraw.Draw(image), font_of_size(max(side // 60, 11))
    places = {label: index for index, label in enumerate(labels)}
    for one in reversed(found):  # The best goes on top.
        color = _BOX_COLORS[places.get(one.label, -1) % len(_BOX_COLORS)]
        left, top, right, bottom = regions.rescaled(np.array(one.box), photo.size, size).tolist()
        draw.rectangle((left, top, right, bottom), outline=color, width=max(side // 320, 2))
        if not one.label:
            continue
        caption = f"{shortened(one.label)} {one.score:.2f}"
        _, _, width, height = font.getbbox(caption)
        x, y = max(min(left, size[0] - width - 4), 0), max(top - height - 2, 0)
        draw.rectangle((x, y, x + width + 4, y + height + 2), color)
        draw.text((x + 2, y), caption, "black", font)
    return image
