"""The papers' test protocols as data, and the crops that each takes. Imports no TensorFlow."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image

from keras_deepconv.errors import ImageError, UsageError, require_choice, require_count
from keras_deepconv.images.augmentation import PAPER_SIDE
from keras_deepconv.images.reading import Photo
from keras_deepconv.images.resizing import Size, Window, resized_window, with_short_side

DEFAULT_SCALE = 256
MAX_SCALE = 2048
MAX_DENSE_PIXELS = 50_000_000  # After resizing: a panorama of 190 to 1 at a short side of 512.
# A large JPEG is decoded at a reduced size, but at no less than twice the size that is needed.
# Below that, its pixels would differ visibly from those of a full decode.
OVERSAMPLING = 2

# How a model saw photos in training: with this short side (the VGG paper's S), or stretched whole.
Scale = int | Literal["whole"]


@dataclass(frozen=True)
class Protocol:
    """How one photo becomes the views whose probabilities are averaged.

    Attributes:
        crops: The layout at each scale: "center", "corners", "squares", "grid", or None.
            "whole" is one crop: the whole photo, stretched to a square.
        dense: Whether the network also runs over the whole photo. With crops, each counts half.
        scales: Each Q, the short side in pixels, for a model that takes 224. Models of another
            size keep the proportion.
        mirror: Whether every view is also seen mirrored.
    """

    name: str
    crops: str | None
    dense: bool
    scales: tuple[int, ...]
    mirror: bool = True

    @property
    def crop_count(self) -> int:
        per_scale = {None: 0, "center": 1, "whole": 1, "corners": 5, "squares": 18, "grid": 25}
        return per_scale[self.crops] * len(self.scales) * self._mirrorings

    @property
    def view_count(self) -> int:
        dense_views = len(self.scales) * self._mirrorings if self.dense else 0
        return self.crop_count + dense_views

    @property
    def _mirrorings(self) -> int:
        return 2 if self.mirror else 1

    def for_scale(self, trained_scale: Scale) -> "Protocol":
        """The scales for a model trained at one S other than 256 (VGG paper, section 4.2).

        A model that was trained on whole photos sees those in place of the centre crop.
        """
        if trained_scale == "whole":
            return WHOLE if self is CENTER else self
        if trained_scale == DEFAULT_SCALE or self is WHOLE or self is not PROTOCOLS[self.name]:
            return self
        offsets = {1: (0,), 3: (-32, 0, 32), 4: (0, 32, 64, 96)}[len(self.scales)]
        scales = tuple(max(trained_scale + offset, PAPER_SIDE) for offset in offsets)
        return dataclasses.replace(self, scales=scales)

    def short_sides(self, side: int) -> list[int]:
        """The scales in pixels, for a model whose input is `side` by `side`."""
        return [round(scale * side / PAPER_SIDE) for scale in self.scales]


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("center", "center", False, (256,), mirror=False),
        Protocol("whole", "whole", False, (PAPER_SIDE,), mirror=False),
        Protocol("crops10", "corners", False, (256,)),
        Protocol("crops144", "squares", False, (256, 288, 320, 352)),
        Protocol("crops150", "grid", False, (256, 384, 512)),
        Protocol("dense", None, True, (256,)),
        Protocol("dense_multiscale", None, True, (256, 384, 512)),
        Protocol("dense_and_crops", "grid", True, (256, 384, 512)),
    )
}
CENTER, WHOLE = PROTOCOLS["center"], PROTOCOLS["whole"]


def find_protocol(name: str, scales: Sequence[int] | None = None) -> Protocol:
    """The protocol called `name`, with `scales` in place of its own if they are given."""
    require_choice("protocol", name, PROTOCOLS)
    if scales is None:
        return PROTOCOLS[name]
    if name == WHOLE.name:
        raise UsageError("`scales` has no effect with the protocol 'whole'; drop one of them.")
    if not isinstance(scales, Iterable):
        raise UsageError(f"`scales` must be a list, such as [256, 384]; received {scales!r}.")
    scales = tuple(scales)
    for scale in scales:
        require_count("scales", scale, PAPER_SIDE)
    if not scales or max(scales) > MAX_SCALE:
        raise UsageError(
            f"`scales` needs values from {PAPER_SIDE} to {MAX_SCALE}; got {list(scales)}."
        )
    return dataclasses.replace(PROTOCOLS[name], scales=scales)


def protocol_for(model: str, own: Protocol | None, scale: Scale, asked: Protocol) -> Protocol:
    """What `asked` means for a model that was trained at `scale`, or on views of its `own`."""
    if own is not None and asked not in (CENTER, own):
        raise UsageError(
            f"{model} is an SVM that always uses the scales it was trained at; drop `protocol` "
            "and `scales`."
        )
    return own or asked.for_scale(scale)


def reported_protocol(used: Sequence[Protocol], asked: Protocol) -> Protocol:
    """The protocol to name in a report: `asked`, unless every model used another in its place."""
    return used[0] if all(one.name != asked.name for one in used) else asked


def crop_windows(layout: str, size: Size, side: int) -> list[Window]:
    """Where the crops lie in a photo resized to `size`. A larger window is shrunk to `side`.

    It uses only integer arithmetic, so the serving graph runs it on tensors.
    """
    width, height = size

    def spread(room: int, count: int) -> list[int]:
        return [room * index // (count - 1) for index in range(count)]

    def corners_and_center(left: int, top: int, width: int, height: int) -> list[Window]:
        xs, ys = spread(width - side, 3), spread(height - side, 3)
        places = ((0, 0), (2, 0), (0, 2), (2, 2), (1, 1))
        return [(left + xs[x], top + ys[y], side, side) for x, y in places]

    if layout in ("center", "whole"):
        return corners_and_center(0, 0, width, height)[-1:]
    if layout == "corners":
        return corners_and_center(0, 0, width, height)
    if layout == "grid":
        xs, ys = spread(width - side, 5), spread(height - side, 5)
        return [(x, y, side, side) for y in ys for x in xs]
    short = (width + height - abs(width - height)) // 2  # `min`, which does not take tensors.
    windows = []
    for left, top in zip(spread(width - short, 3), spread(height - short, 3), strict=True):
        windows += [*corners_and_center(left, top, short, short), (left, top, short, short)]
    return windows


def decode_for(photo: Photo, short_side: int) -> Image.Image:
    """Decodes `photo` no larger than views with this short side need."""
    return photo.decode(OVERSAMPLING * short_side / min(photo.size))


def take_crops(image: Image.Image, size: Size, protocol: Protocol, side: int) -> list[np.ndarray]:
    """The protocol's crops of a photo whose full size is `size`, each followed by its mirror."""
    crops = []
    for short_side in protocol.short_sides(side) if protocol.crops else ():
        resized = (side, side) if protocol.crops == "whole" else with_short_side(size, short_side)
        windows = crop_windows(str(protocol.crops), resized, side)
        source = image
        # Overlapping crops share one resize. In a panorama, only the cropped parts are resized.
        if resized[0] * resized[1] < len(windows) * side * side:
            source = image.resize(resized, Image.Resampling.BILINEAR)
        for window in windows:
            crop = resized_window(source, resized, window)
            if window[2] != side:
                crop = resized_window(Image.fromarray(crop), (side, side), (0, 0, side, side))
            crops += [crop, crop[:, ::-1]] if protocol.mirror else [crop]
    return crops


def center_crop(photo: Photo, side: int, scale: Scale = DEFAULT_SCALE) -> np.ndarray:
    """The one view that a model of this `side` and `scale` sees by default."""
    protocol = CENTER.for_scale(scale)
    image = decode_for(photo, protocol.short_sides(side)[0])
    return take_crops(image, photo.size, protocol, side)[0]


def take_whole(image: Image.Image, photo: Photo, protocol: Protocol, side: int) -> list[np.ndarray]:
    """For each scale of a dense protocol, the uncropped photo and its mirror as one batch."""
    batches = []
    for short_side in protocol.short_sides(side) if protocol.dense else ():
        size = with_short_side(photo.size, short_side)
        if size[0] * size[1] > MAX_DENSE_PIXELS:
            raise ImageError(
                photo.name,
                f"too long for dense evaluation: at {size[0]}x{size[1]} it is past the limit of "
                f"{MAX_DENSE_PIXELS // 10**6} megapixels",
            )
        pixels = resized_window(image, size, (0, 0, *size))
        batches.append(np.stack([pixels, pixels[:, ::-1]] if protocol.mirror else [pixels]))
    return batches
