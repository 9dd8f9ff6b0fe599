"""Crops and flips that differ from image to image, and compile under XLA."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_deepconv.images.augmentation import INTERPOLATIONS, PAPER_SIDE, Augmentation
from keras_deepconv.images.crop_sizes import SIZE_DRAWS, random_size
from keras_deepconv.images.resizing import with_short_side
from keras_deepconv.layers.random_layer import PerImageRandomLayer
from keras_deepconv.layers.resampling import resampling_matrix

_register = keras.saving.register_keras_serializable(package="keras_deepconv")


def _offsets(draws: Any, lengths: Any, size: int) -> Any:
    """Turns uniform `draws` into whole offsets from 0 to `lengths - size`, both included."""
    return ops.minimum(ops.floor(draws * (lengths - size + 1)), lengths - size)


@_register
class RandomFlip(PerImageRandomLayer):
    """Mirrors each image from left to right with probability one half, during training.

    Args:
        seed: The seed of the layer's random numbers.
        **kwargs: The arguments of every Keras layer, such as `name`.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import layers
        >>> layer = layers.RandomFlip(seed=0)
        >>> tuple(layer(np.ones((8, 256, 256, 3)), training=True).shape)
        (8, 256, 256, 3)
    """

    draw_count = 1

    def transform(self, images: Any, draws: Any) -> Any:
        return ops.where(draws[:, :, None, None] < 0.5, ops.flip(images, 2), images)


@_register
class RandomCrop(PerImageRandomLayer):
    """Takes a `size` square from a random place in each image, or from the centre at inference.

    Unlike Keras's `RandomCrop`, it draws a different place for each image of a batch.

    Args:
        size: The side of the crop in pixels.
        flip: Whether to mirror half of the crops too, which takes no extra time.
        seed: The seed of the layer's random numbers.
        **kwargs: The arguments of every Keras layer, such as `name`.

    Raises:
        ValueError: If it is called on images that are smaller than the crop.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import layers
        >>> layer = layers.RandomCrop(224, flip=True)
        >>> tuple(layer(np.ones((8, 256, 256, 3)), training=True).shape)
        (8, 224, 224, 3)
    """

    draw_count = 3
    config_names = ("size", "flip")

    def __init__(
        self, size: int = PAPER_SIDE, flip: bool = False, *, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(seed, **kwargs)
        self.size, self.flip = size, flip

    def build(self, input_shape: tuple) -> None:
        if any(side is not None and side < self.size for side in input_shape[1:3]):
            raise ValueError(f"Cannot crop {self.size}x{self.size} from shape {input_shape}.")

    def transform(self, images: Any, draws: Any, extents: Any = None) -> Any:
        """Crops a batch at the places that the given random numbers choose.

        Args:
            images: A tensor of shape `(images, height, width, channels)`.
            draws: Uniform random numbers in [0, 1), of shape `(images, 3)`. They choose the top
                edge, the left edge and the mirroring.
            extents: For images that are padded at the bottom and right, the height and width of
                each one without its padding, of shape `(images, 2)`.

        Returns:
            The crops, of shape `(images, size, size, channels)`.

        Example:
            >>> import keras
            >>> from keras_deepconv import layers
            >>> images, draws = keras.ops.ones((8, 32, 32, 3)), keras.ops.zeros((8, 3))
            >>> top_left = layers.RandomCrop(24).transform(images, draws)
        """
        count, height, width, channels = ops.shape(images)
        lengths = ops.cast(ops.array([height, width]) if extents is None else extents, "float32")
        corners = ops.cast(_offsets(draws[:, :2], lengths, self.size), "int32")
        steps = ops.arange(self.size, dtype="int32")
        across = ops.where(draws[:, 2:] < 0.5, ops.flip(steps, 0), steps) if self.flip else steps
        # One gather from the batch's pixels, numbered row by row, takes every crop at once.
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
        sizes = random_size(self._augmentation, ops, width, height, self.size, draws)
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
    """VGG's crop: resizes each image's short side to a random length, then crops it anywhere.

    At inference it takes the centre crop at the middle of the range, as the paper does.

    Args:
        size: The side of the crop in pixels.
        scales: The least and greatest length of the short side, which the paper calls S. They
            apply to a `size` of 224, and are scaled in proportion for any other `size`.
        seed: The seed of the layer's random numbers.
        **kwargs: The arguments of every Keras layer, such as `name`.

    Raises:
        UsageError: If a range is not a low and a high value within its limits.
        ValueError: If it is called on images whose height or width is not fixed.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import layers
        >>> layer = layers.RandomScaleCrop(224, scales=(256, 384))
        >>> tuple(layer(np.ones((8, 256, 256, 3)), training=True).shape)
        (8, 224, 224, 3)
    """

    config_names = ("size", "scales")

    def __init__(
        self,
        size: int = PAPER_SIDE,
        scales: Sequence[int] = (256, 512),
        *,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        pair = (scales[0], scales[-1])
        super().__init__(size, Augmentation("scale", scales=pair), seed=seed, **kwargs)
        self.scales = pair


@_register
class RandomResizedCrop(_ResizeAndCrop):
    """GoogLeNet's crop: takes a box of random area and shape from each image, and resizes it.

    At inference it takes the centre crop, after resizing the short side to `size * 256 / 224`.

    Args:
        size: The side of the output in pixels.
        area: The least and greatest share of the image that the box covers.
        aspect: The least and greatest ratio of the box's width to its height.
        random_interpolation: Whether to choose bilinear, area, nearest or bicubic resizing at
            random for each image. Otherwise it is always bilinear.
        seed: The seed of the layer's random numbers.
        **kwargs: The arguments of every Keras layer, such as `name`.

    Raises:
        UsageError: If a range is not a low and a high value within its limits.
        ValueError: If it is called on images whose height or width is not fixed.

    Example:
        >>> import numpy as np
        >>> from keras_deepconv import layers
        >>> layer = layers.RandomResizedCrop(128, area=(0.35, 1.0))
        >>> tuple(layer(np.ones((8, 256, 256, 3)), training=True).shape)
        (8, 128, 128, 3)
    """

    config_names = ("size", "area", "aspect", "random_interpolation")

    def __init__(
        self,
        size: int = PAPER_SIDE,
        area: Sequence[float] = Augmentation.area,
        aspect: Sequence[float] = Augmentation.aspect,
        random_interpolation: bool = True,
        *,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        settings = Augmentation(
            "area",
            area=(area[0], area[-1]),
            aspect=(aspect[0], aspect[-1]),
            random_interpolation=random_interpolation,
        )
        super().__init__(size, settings, seed=seed, **kwargs)
        self.area, self.aspect = settings.area, settings.aspect
        self.random_interpolation = random_interpolation
