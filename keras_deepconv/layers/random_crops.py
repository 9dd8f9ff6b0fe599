"""Crops and flips that differ from image to image, and compile under XLA."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_deepconv.images.augmentation import INTERPOLATIONS, PAPER_SIDE, SIZE_DRAWS, Augmentation
from keras_deepconv.images.resizing import with_short_side
from keras_deepconv.layers.random_layer import PerImageRandomLayer
from keras_deepconv.layers.resampling import resampling_matrix

_register = keras.saving.register_keras_serializable(package="keras_deepconv")


def _offsets(draws: Any, lengths: Any, size: int) -> Any:
    """Whole numbers spread evenly over 0 to `lengths - size`, both ends included."""
    return ops.minimum(ops.floor(draws * (lengths - size + 1)), lengths - size)


@_register
class RandomFlip(PerImageRandomLayer):
    """Mirrors each image left to right with probability one half."""

    draw_count = 1

    def transform(self, images: Any, draws: Any) -> Any:
        return ops.where(draws[:, :, None, None] < 0.5, ops.flip(images, 2), images)


@_register
class RandomCrop(PerImageRandomLayer):
    """Takes a `size` square from anywhere in each image; for inference, from the centre.

    Args:
        flip: Also mirror half of the crops, which costs nothing more.
    """

    draw_count = 3
    config_names = ("size", "flip")

    def __init__(self, size: int = PAPER_SIDE, flip: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self.flip = size, flip

    def build(self, input_shape: tuple) -> None:
        if any(side is not None and side < self.size for side in input_shape[1:3]):
            raise ValueError(f"Cannot crop {self.size}x{self.size} from shape {input_shape}.")

    def transform(self, images: Any, draws: Any, extents: Any = None) -> Any:
        """`extents` holds the height and width that each picture fills, where less than all."""
        count, height, width, channels = ops.shape(images)
        lengths = ops.cast(ops.array([height, width]) if extents is None else extents, "float32")
        corners = ops.cast(_offsets(draws[:, :2], lengths, self.size), "int32")
        steps = ops.arange(self.size, dtype="int32")
        across = ops.where(draws[:, 2:] < 0.5, ops.flip(steps, 0), steps) if self.flip else steps
        rows = ops.arange(count, dtype="int32")[:, None] * height + corners[:, :1] + steps
        pixels = (rows * width)[:, :, None] + (corners[:, 1:] + across)[:, None, :]
        return ops.take(ops.reshape(images, (-1, channels)), pixels, axis=0)

    def for_inference(self, images: Any) -> Any:
        top, left = ((length - self.size) // 2 for length in ops.shape(images)[1:3])
        return images[:, top : top + self.size, left : left + self.size]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.size, self.size, input_shape[3]


class _ResizeAndCrop(PerImageRandomLayer):
    """Resizes each image to a random size and crops it, as one pair of matrix products."""

    draw_count = SIZE_DRAWS + 3

    def __init__(self, size: int, augmentation: Augmentation, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size, self._augmentation = size, augmentation

    def build(self, input_shape: tuple) -> None:
        if None in input_shape[1:3]:
            raise ValueError(f"{self.name} needs a fixed image size; received {input_shape}.")

    def transform(self, images: Any, draws: Any) -> Any:
        height, width = images.shape[1:3]
        sizes = self._augmentation.random_size(ops, width, height, self.size, draws)
        corner = [_offsets(draws[:, SIZE_DRAWS + i], n, self.size) for i, n in enumerate(sizes)]
        methods = None
        if self._augmentation.random_interpolation:
            methods = ops.cast(draws[:, -1] * len(INTERPOLATIONS), "int32")
        return self._resample(images, sizes, corner, methods)

    def for_inference(self, images: Any) -> Any:
        scale = round(self.size * sum(self._augmentation.scales) / 2 / PAPER_SIDE)
        sizes = with_short_side((images.shape[2], images.shape[1]), scale)
        ones = ops.ones(ops.shape(images)[:1], "float32")
        corner = [ones * ((length - self.size) // 2) for length in sizes]
        return self._resample(images, [ones * length for length in sizes], corner, None)

    def _resample(self, images: Any, sizes: Any, corner: Any, methods: Any) -> Any:
        def weights(length: int, resized: Any, start: Any) -> Any:
            step = (length / resized)[:, None]
            centres = (start[:, None] + ops.arange(self.size, dtype="float32") + 0.5) * step
            return resampling_matrix(length, centres, step, methods)

        across = weights(images.shape[2], sizes[0], corner[0])
        down = weights(images.shape[1], sizes[1], corner[1])
        rows = ops.einsum("nyh,nhwc->nywc", down, ops.cast(images, "float32"))
        return ops.clip(ops.einsum("nxw,nywc->nyxc", across, rows), 0.0, 255.0)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], self.size, self.size, input_shape[3]


@_register
class RandomScaleCrop(_ResizeAndCrop):
    """VGG's crop: resize the short side to a random S in `scales`, then crop anywhere.

    `scales` are for a 224 crop and keep their proportion to `size`. Inference takes the centre at
    the middle scale, as the paper does.
    """

    config_names = ("size", "scales")

    def __init__(
        self, size: int = PAPER_SIDE, scales: Sequence[int] = (256, 512), **kwargs: Any
    ) -> None:
        pair = (scales[0], scales[-1])
        super().__init__(size, Augmentation("scale", scales=pair), **kwargs)
        self.scales = pair


@_register
class RandomResizedCrop(_ResizeAndCrop):
    """GoogLeNet's crop: 8-100% of the area, an aspect from 3/4 to 4/3, a random interpolation.

    Inference takes the centre at a short side of 256 for a `size` of 224.
    """

    config_names = ("size", "area", "aspect", "random_interpolation")

    def __init__(
        self,
        size: int = PAPER_SIDE,
        area: Sequence[float] = Augmentation.area,
        aspect: Sequence[float] = Augmentation.aspect,
        random_interpolation: bool = True,
        **kwargs: Any,
    ) -> None:
        settings = Augmentation(
            "area",
            area=(area[0], area[-1]),
            aspect=(aspect[0], aspect[-1]),
            random_interpolation=random_interpolation,
        )
        super().__init__(size, settings, **kwargs)
        self.area, self.aspect = settings.area, settings.aspect
        self.random_interpolation = random_interpolation
