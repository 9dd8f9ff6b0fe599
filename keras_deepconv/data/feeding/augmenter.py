"""The device's half of augmentation: crop, flip and colour, as a pure function of the batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from keras import ops

from keras_deepconv.images.augmentation import IMAGENET_COMPONENTS, Augmentation
from keras_deepconv.images.crop_sizes import takes_whole_photo
from keras_deepconv.layers import PCAColorShift, PhotometricDistortion, RandomCrop
from keras_deepconv.layers.random_layer import PerImageRandomLayer


class ColorAugmenter:
    """Changes the colours of a batch of RGB images, from a training feed's `draws`."""

    def __init__(
        self, augmentation: Augmentation, components: Sequence[Sequence[float]] | None = None
    ) -> None:
        self._layers: list[PerImageRandomLayer] = []
        if augmentation.color == "photometric":
            self._layers.append(PhotometricDistortion())
        if augmentation.color != "none":
            self._layers.append(PCAColorShift(components or IMAGENET_COMPONENTS))

    def __call__(self, images: Any, draws: Any) -> Any:
        used = RandomCrop.draw_count
        for layer in self._layers:
            images = layer.transform(images, draws[:, used : used + layer.draw_count])
            used += layer.draw_count
        return ops.cast(images, "float32")


class Augmenter:
    """Turns a classifier's training batch into float RGB crops."""

    def __init__(
        self,
        augmentation: Augmentation,
        side: int,
        components: Sequence[Sequence[float]] | None = None,
    ) -> None:
        self._crop = RandomCrop(side, flip=augmentation.flip)
        self._is_uncut = takes_whole_photo(augmentation) and not augmentation.flip
        self._colors = ColorAugmenter(augmentation, components)

    def __call__(self, batch: Mapping[str, Any]) -> Any:
        draws, side = batch["draws"], self._crop.size
        if self._is_uncut:
            return self._colors(ops.cast(batch["images"][:, :side, :side], "float32"), draws)
        crops = self._crop.transform(
            batch["images"], draws[:, : RandomCrop.draw_count], batch["extents"]
        )
        return self._colors(crops, draws)
